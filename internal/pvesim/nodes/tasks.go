package nodes

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

const (
	pageSize = 50
	// stopGrace is how long a stopped task gets to clean up.
	stopGrace = 5 * time.Second
)

var upidPattern = regexp.MustCompile(`^UPID:[a-zA-Z0-9-]+:[0-9A-Fa-f]{8}:[0-9A-Fa-f]{8,9}:[0-9A-Fa-f]{8}:[^:\s/]+:[^:\s/]*:[^:\s/]+:$`)

func taskRoutes(rt *core.Router) {
	const path = "/nodes/{node}/tasks/{upid}"
	page := api.Schema{"start": api.Int().Min(0), "limit": api.Int().Min(0)}
	rt.Get("/nodes/{node}/tasks", core.Anyone, page.With(api.Schema{
		"userfilter": api.String(), "typefilter": api.String(), "vmid": api.VMID(), "errors": api.Bool(),
		"source": api.Enum("archive", "active", "all"), "since": api.Int(), "until": api.Int(),
		"statusfilter": api.String().List(api.Matching(`(?i)ok|error|warning|unknown`, "invalid status '%s'")),
	}), listTasks)
	rt.Get(path, core.Anyone, nil, func(*core.Request) (any, error) { return []api.Object{{"name": "log"}, {"name": "status"}}, nil })
	rt.Get(path+"/status", core.Anyone, nil, withTask("Sys.Audit", taskStatus))
	rt.Get(path+"/log", core.Anyone, page.With(api.Schema{"download": api.Bool()}), withTask("Sys.Audit", taskLog))
	rt.Delete(path, core.Anyone, nil, withTask("Sys.Modify", func(r *core.Request, task *core.Task) any {
		task.Interrupt()
		_, _ = r.Await(task.Done(), stopGrace)
		return nil
	}))
	rt.Get("/cluster/tasks", core.Anyone, nil, func(r *core.Request) (any, error) {
		rows := []api.Object{}
		for _, task := range slices.Backward(r.Tasks) {
			if len(rows) < pageSize && (owns(r, task) || r.Can("/", "Sys.Audit")) {
				row := endedTask(task)
				delete(row, "pid")
				delete(row, "pstart")
				row["saved"] = map[bool]string{true: "0", false: "1"}[task.Running()]
				rows = append(rows, row)
			}
		}
		return rows, nil
	})
}

func owns(r *core.Request, task *core.Task) bool {
	return task.User == r.User || strings.HasPrefix(task.User, r.User+"!")
}

// withTask finds the task, which needs the privilege unless it is the caller's own.
func withTask(privilege string, handle func(*core.Request, *core.Task) any) core.Handler {
	return func(r *core.Request) (any, error) {
		upid := r.Params["upid"]
		if !upidPattern.MatchString(upid) {
			return nil, api.BadParamf("upid", "unable to parse worker upid")
		}
		for _, task := range slices.Backward(r.Tasks) {
			if task.UPID != upid || task.Node != r.Node {
				continue
			}
			if !owns(r, task) {
				if err := r.Check("/nodes/"+r.Node, privilege); err != nil {
					return nil, err
				}
			}
			return handle(r, task), nil
		}
		return nil, api.BadParamf("upid", "no such task")
	}
}

func describeTask(task *core.Task) api.Object {
	row := api.Object{
		"upid": task.UPID, "node": task.Node, "type": task.Type, "id": task.ID, "user": task.User,
		"pid": task.PID, "pstart": task.PStart, "starttime": task.Started.Unix(),
	}
	if user, token, ok := strings.Cut(task.User, "!"); ok {
		row["user"], row["tokenid"] = user, token
	}
	return row
}

func endedTask(task *core.Task) api.Object {
	row := describeTask(task)
	if !task.Running() {
		row["status"], row["endtime"] = task.ExitStatus, task.Ended.Unix()
	}
	return row
}

func taskStatus(_ *core.Request, task *core.Task) any {
	row := describeTask(task)
	if row["status"] = "running"; !task.Running() {
		row["status"], row["exitstatus"] = "stopped", task.ExitStatus
	}
	return row
}

func taskLog(r *core.Request, task *core.Task) any {
	log := task.Log
	if len(log) == 0 {
		log = []string{"no content"}
	}
	lines, limit := []api.Object{}, r.Params.IntOr("limit", pageSize)
	for i := r.Params.Int("start"); i < len(log) && (limit == 0 || len(lines) < limit); i++ {
		lines = append(lines, api.Object{"n": i + 1, "t": log[i]})
	}
	r.Extra["total"] = len(log)
	return lines
}

func listTasks(r *core.Request) (any, error) {
	rows, total := []api.Object{}, 0
	for _, task := range inListOrder(r) {
		if total++; total <= r.Params.Int("start") || len(rows) >= r.Params.IntOr("limit", pageSize) {
			continue
		}
		row := endedTask(task)
		if task.Running() {
			// PVE does not split the token off the user of a running task.
			row["status"], row["saved"], row["user"] = "RUNNING", "0", task.User
			delete(row, "tokenid")
		}
		rows = append(rows, row)
	}
	r.Extra["total"] = total
	return rows, nil
}

// inListOrder returns the tasks that are asked for: the running ones as they began, then the others from the last to end.
func inListOrder(r *core.Request) []*core.Task {
	var running, ended []*core.Task
	for _, task := range r.Tasks {
		switch {
		case task.Node != r.Node || !wanted(r, task):
		case task.Running():
			running = append(running, task)
		default:
			ended = append(ended, task)
		}
	}
	slices.SortStableFunc(ended, func(a, b *core.Task) int { return a.Ended.Compare(b.Ended) })
	slices.Reverse(ended)
	return append(running, ended...)
}

func wanted(r *core.Request, task *core.Task) bool {
	p, started, outcome := r.Params, int(task.Started.Unix()), outcomeOf(task)
	if source := p.Or("source", "archive"); source != "all" && (source == "active") != task.Running() {
		return false
	}
	if p.Bool("errors") && outcome == "ok" || !p.Bool("errors") && !strings.Contains(strings.ToLower(p.Or("statusfilter", outcome)), outcome) {
		return false
	}
	return (owns(r, task) || r.Can("/nodes/"+r.Node, "Sys.Audit")) &&
		strings.Contains(strings.ToLower(task.User), strings.ToLower(p["userfilter"])) &&
		p.Or("typefilter", task.Type) == task.Type && p.Or("vmid", task.ID) == task.ID &&
		started >= p.Int("since") && started <= p.IntOr("until", started)
}

func outcomeOf(task *core.Task) string {
	switch {
	case task.Running():
		return "unknown"
	case task.Err != nil:
		return "error"
	case task.ExitStatus == "OK":
		return "ok"
	}
	return "warning"
}
