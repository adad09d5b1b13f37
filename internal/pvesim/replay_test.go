package pvesim_test

import (
	"cmp"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim"
)

// step is one recorded request with its reply. testdata/README.md has the format.
type step struct {
	Note, As, Method, Path string
	Params                 map[string]any
	Encoding               string
	Chunked, NoWait        bool
	Parallel               int
	// Via is the node whose endpoint was called, if it was not the first.
	Via    string
	File   *recordedFile
	Before recordedWait
	outcome

	index      int
	paramOrder []string
}

type outcome struct {
	Status int
	Reason string
	Body   any
	Task   *struct{ ExitStatus string }
}

type recordedFile struct {
	Filename, Content, Position string
	Size                        int
}

type recordedWait struct {
	Sleep         float64
	GuestBooted   any  `json:"guest_booted"`
	TasksFinished bool `json:"tasks_finished"`
	StatusLoop    bool `json:"status_loop_just_ran"`
	StopCleanup   bool `json:"stop_cleanup_finished"`
	// Nodes are put in these states before the wait.
	Nodes map[string]pvesim.NodeState
}

// TestRepliesMatchRecordings replays each recording on a fresh simulator, in
// virtual time. PVESIM_RECORDINGS names another folder of recordings to try.
func TestRepliesMatchRecordings(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(cmp.Or(os.Getenv("PVESIM_RECORDINGS"), "testdata"), "*.json"))
	if err != nil || len(files) == 0 {
		t.Fatalf("found no recordings: %v", err)
	}
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".json")
		t.Run(name, func(t *testing.T) {
			recorded := readRecording(t, file)
			synctest.Test(t, func(t *testing.T) {
				r := newReplay(t, name, recorded.Nodes)
				r.setUp(recorded.Setup)
				for _, problem := range r.run(recorded.Steps) {
					t.Error(problem)
				}
			})
		})
	}
}

func TestReplayNoticesAnAlteredRecording(t *testing.T) {
	alterations := map[string]func(*step){
		"status":    func(s *step) { s.Status = 404 },
		"reason":    func(s *step) { s.Reason = "Fine" },
		"value":     func(s *step) { s.Body = map[string]any{"data": "101"} },
		"JSON type": func(s *step) { s.Body = map[string]any{"data": 100.0} },
		"extra key": func(s *step) { s.Body = map[string]any{"data": "100", "total": 1.0} },
	}
	for name, alter := range alterations {
		synctest.Test(t, func(t *testing.T) {
			s := &step{As: "user-token", Method: "GET", Path: "/cluster/nextid", outcome: outcome{Status: 200, Reason: "OK", Body: map[string]any{"data": "100"}}}
			if problems := newReplay(t, name, 1).run([]*step{s}); len(problems) > 0 {
				t.Fatalf("the unaltered step differs: %v", problems)
			}
			alter(s)
			if len(newReplay(t, name, 1).run([]*step{s})) == 0 {
				t.Errorf("a different %s went unnoticed", name)
			}
		})
	}
}

type recording struct {
	// Nodes is the size of the cluster, if it had several.
	Nodes int
	// Setup makes what the cluster had before the recording began. It has no replies.
	Setup []*step
	Steps []*step
}

func readRecording(t *testing.T, file string) (recorded recording) {
	t.Helper()
	text, err := os.ReadFile(filepath.Clean(file))
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(text, &recorded); err != nil {
		t.Fatal(err)
	}
	for i, s := range recorded.Steps {
		s.index = i
	}
	return recorded
}

type replay struct {
	t       *testing.T
	name    string
	sim     *pvesim.Sim
	started time.Time
	// bound maps each random value of the recording to the simulator's.
	bound map[string]string
	// newToken is the first token that the scenario created.
	newToken string
	// listInStep is set once the scenario has waited for the status loop. Until
	// then it is luck what the cluster list knows of a guest.
	listInStep bool
}

func newReplay(t *testing.T, name string, nodes int) *replay {
	t.Helper()
	opts := pvesim.RealTime()
	opts.Nodes = nodes
	sim := pvesim.InProcess(t, opts)
	for _, node := range sim.Nodes() {
		sim.SetNICs(node) // The recording nodes had no physical NICs.
	}
	return &replay{t: t, name: name, sim: sim, started: time.Now(), bound: map[string]string{}}
}

func (r *replay) setUp(steps []*step) {
	for _, s := range steps {
		got := r.sendTogether([]*step{s})[0]
		if r.awaitTask(got); got.Status != http.StatusOK || got.Task != nil && got.Task.ExitStatus != "OK" {
			r.t.Fatalf("setting up, %s %s: %s %v", s.Method, s.Path, got.Reason, got.Task)
		}
	}
}

func (r *replay) run(steps []*step) (problems []string) {
	var unfinished []func()
	for len(steps) > 0 {
		size := 1
		for steps[0].Parallel != 0 && size < len(steps) && steps[size].Parallel == steps[0].Parallel {
			size++
		}
		group := steps[:size]
		steps = steps[size:]
		outcomes := r.sendTogether(group)
		finish := func() {
			for _, got := range outcomes {
				r.awaitTask(got)
			}
			problems = append(problems, r.compareGroup(group, outcomes)...)
		}
		if slices.ContainsFunc(group, func(s *step) bool { return s.NoWait }) {
			unfinished = append(unfinished, finish)
		} else {
			finish()
		}
	}
	for _, finish := range unfinished {
		finish()
	}
	return problems
}

func (r *replay) sendTogether(group []*step) []*outcome {
	outcomes := make([]*outcome, len(group))
	var requests sync.WaitGroup
	for _, s := range group {
		r.wait(s.Before)
	}
	for i, s := range group {
		req := r.request(s)
		requests.Go(func() { outcomes[i] = r.send(req) })
		// Requests arrive in the recorded order, so that a race has one result.
		synctest.Wait()
	}
	requests.Wait()
	for i, s := range group {
		r.remember(s, outcomes[i])
	}
	return outcomes
}

func (r *replay) wait(before recordedWait) {
	const statusLoop, boot, cleanup = 10 * time.Second, time.Minute, 35 * time.Second
	for node, state := range before.Nodes {
		if err := r.sim.SetNodeState(node, state); err != nil {
			r.t.Fatal(err)
		}
	}
	time.Sleep(time.Duration(before.Sleep * float64(time.Second)))
	if before.GuestBooted != nil {
		time.Sleep(boot)
	}
	if before.StopCleanup {
		time.Sleep(cleanup)
	}
	if before.TasksFinished || before.StopCleanup {
		r.sim.WaitForTasks()
	}
	if before.StatusLoop {
		time.Sleep(statusLoop - time.Since(r.started)%statusLoop + time.Millisecond)
		r.listInStep = true
	}
}

// remember keeps what later requests quote: a task's id, a lock token, a new API token.
func (r *replay) remember(s *step, got *outcome) {
	recorded, isText := dataOf(s.Body).(string)
	if actual, ok := dataOf(got.Body).(string); ok && isText && randomText.MatchString(recorded) {
		r.bound[recorded] = actual
	}
	if token, ok := dataOf(got.Body).(map[string]any); ok && token["full-tokenid"] != nil && r.newToken == "" {
		id, _ := token["full-tokenid"].(string)
		secret, _ := token["value"].(string)
		r.newToken = id + "=" + secret
	}
}

func dataOf(body any) any {
	object, _ := body.(map[string]any)
	return object["data"]
}

func (r *replay) awaitTask(got *outcome) {
	for {
		tasks := r.sim.Tasks()
		i := slices.IndexFunc(tasks, func(task pvesim.Task) bool { return dataOf(got.Body) == any(task.UPID) })
		if i < 0 {
			return
		}
		if tasks[i].ExitStatus != "" {
			got.Task = &struct{ ExitStatus string }{tasks[i].ExitStatus}
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// compareGroup lets equal requests that were sent together win in any order.
func (r *replay) compareGroup(group []*step, outcomes []*outcome) (problems []string) {
	for i, s := range group {
		for j := i; len(group) > 1 && j < len(group); j++ {
			if len(r.trial().compare(s, outcomes[j])) == 0 {
				outcomes[i], outcomes[j] = outcomes[j], outcomes[i]
				break
			}
		}
		problems = append(problems, r.compare(s, outcomes[i])...)
	}
	return problems
}
