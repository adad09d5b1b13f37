package ha

import "terraform.local/pve/proxmox/internal/pvesim/core"

// result is what a node's agent reports to the manager about a service's state.
type result uint8

const (
	noResult result = iota
	finished        // the stop or the move is over
	broken          // an admin is needed
)

// runAgents lets each node take one step for each of its services.
func (s *stack) runAgents() {
	for _, res := range s.managed() {
		if step := s.work(res); step != nil {
			step()
		}
	}
}

// work returns what the agent would do now for a resource, or nil.
func (s *stack) work(res *resource) func() {
	g, svc := res.guest, s.services[res.sid()]
	if svc == nil || svc.result != noResult || !s.cluster.FindNode(svc.node).IsMember() {
		return nil
	}
	driver, worker := s.cluster.Hooks.Drivers[g.Type], s.cluster.Worker(svc.node, core.Root)
	moves, stops := svc.target != "", svc.state == requestStop || svc.state == stopped
	switch {
	case svc.task != nil:
		return func() { svc.collect(res) }
	case g.Node != svc.node && (moves || svc.state == started || svc.state == requestStop):
		return func() { svc.result = broken }
	case g.Node != svc.node:
	case g.Running && (stops || moves && g.Type == core.LXC):
		return func() { svc.task = driver.Stop(worker, g) }
	case moves:
		return func() { svc.task = driver.Migrate(worker, g, svc.target) }
	case svc.state == requestStop:
		return func() { svc.result = finished }
	case svc.state == started && !g.Running:
		return func() { svc.task = driver.Start(worker, g) }
	}
	return nil
}

// collect notes how the last task ended. A failed migration leaves the guest where it is, and a start is tried again.
func (svc *service) collect(res *resource) {
	task := svc.task
	if task.Running() {
		return
	}
	if svc.task = nil; task.Err == nil {
		res.failures = 0
	} else {
		res.failures++
	}
	switch {
	case svc.target != "" && (task.Err != nil || res.guest.Node == svc.target):
		svc.result = finished
	case task.Err != nil && (svc.state != started || res.failures > res.options.IntOr("max_restart", 1)):
		svc.result = broken
	}
}
