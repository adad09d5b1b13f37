package ha

import (
	"fmt"
	"slices"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

func statusRoutes(rt *core.Router) {
	rt.Get("/cluster/ha/status/current", mayRead, nil, currentStatus)
	rt.Get("/cluster/ha/status/manager_status", mayRead, nil, func(r *core.Request) (any, error) {
		s := stackOf(r.Cluster)
		nodes, services := api.Object{}, api.Object{}
		manager := api.Object{"node_status": nodes}
		if s.active {
			manager["master_node"], manager["timestamp"], manager["service_status"] = s.master(), time.Now().Unix(), services
			for _, node := range r.Nodes {
				nodes[node.Name] = s.NodeState(node.Name)
			}
		}
		for sid, svc := range s.services {
			services[sid] = api.Object{"node": svc.node, "state": svc.state}
		}
		return api.Object{"manager_status": manager, "quorum": api.Object{"node": r.Node, "quorate": api.Flag(r.Quorate())}}, nil
	})
}

func (s *stack) master() string {
	return s.cluster.Nodes[max(0, slices.IndexFunc(s.cluster.Nodes, (*core.Node).IsMember))].Name
}

// agentStates is how the status shows a node's agent, by the manager's view of the node.
var agentStates = map[string]string{"online": "active", "maintenance": "maintenance mode", "unknown": "old timestamp - dead?"}

func currentStatus(r *core.Request) (any, error) {
	s, now := stackOf(r.Cluster), time.Now()
	quorum := api.Object{"id": "quorum", "type": "quorum", "node": r.Node, "status": "OK", "quorate": api.Flag(r.Quorate())}
	if !r.Quorate() {
		quorum["status"] = "No quorum on node '" + r.Node + "'!"
	}
	rows := []api.Object{quorum}
	daemon := func(id, kind, node, state string) {
		status := fmt.Sprintf("%s (%s, %s)", node, state, now.Format(time.ANSIC))
		rows = append(rows, api.Object{"id": id, "type": kind, "node": node, "status": status, "timestamp": now.Unix()})
	}
	fencing := api.Object{"id": "fencing", "type": "fencing", "node": s.master(), "armed-state": "standby", "status": "standby (CRM watchdog standby)"}
	if s.active {
		fencing["armed-state"], fencing["status"] = "armed", "armed (CRM watchdog active)"
		daemon("master", "master", s.master(), "active")
		for _, node := range r.Nodes {
			daemon("lrm:"+node.Name, "lrm", node.Name, agentStates[s.NodeState(node.Name)])
		}
	}
	if r.Version >= core.PVE9 {
		rows = append(rows, fencing)
	}
	for _, res := range s.sorted() {
		rows = append(rows, s.serviceRow(res))
	}
	return rows, nil
}

func (s *stack) serviceRow(res *resource) api.Object {
	state := res.displayedState(s.stateOf(res))
	row := api.Object{
		"id": "service:" + res.sid(), "type": "service", "sid": res.sid(), "node": res.guest.Node, "request_state": res.wanted(),
		"state": state, "status": fmt.Sprintf("%s (%s, %s)", res.sid(), res.guest.Node, state),
		"max_restart": res.options.IntOr("max_restart", 1), "max_relocate": res.options.IntOr("max_relocate", 1),
	}
	if s.cluster.Version >= core.PVE9 {
		row["failback"] = res.options.IntOr("failback", 1)
	}
	if s.stateOf(res) != "" && res.wanted() != ignored {
		row["crm_state"] = s.stateOf(res)
	}
	for _, name := range []string{"group", "comment"} {
		if res.options.Has(name) {
			row[name] = res.options[name]
		}
	}
	return row
}

// displayedState combines what is wanted with what the manager has done so far.
func (res *resource) displayedState(state string) string {
	switch wanted := res.wanted(); {
	case wanted == ignored:
		return ignored
	case state == "":
		return "queued"
	case state == stopped && wanted == disabled:
		return disabled
	case wanted == started && !res.guest.Running && (state == stopped || state == started):
		return "starting"
	case state == requestStop, state == started && wanted != started:
		return "stopping"
	}
	return state
}
