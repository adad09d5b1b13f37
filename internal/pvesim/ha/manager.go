package ha

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// The states that only the manager gives a service, beside started and stopped.
const (
	requestStart = "request_start"
	requestStop  = "request_stop"
	migrate      = "migrate"
	relocate     = "relocate"
	fence        = "fence"
	recovery     = "recovery"
	failed       = "error"
)

// How many rounds a node must have been lost before it is fenced, and before its guests are taken over.
const (
	fenceRounds    = 6
	recoveryRounds = 12
)

// command asks for a move to target, or for a stop if that is empty.
type command struct{ sid, target string }

// service is the manager's record of a resource.
type service struct {
	state, node, target string
	// fallback is the node in maintenance that it returns to.
	fallback string
	// command waits for the state to be started or stopped, but does not outlive a change of state.
	command *command

	task   *core.Task
	result result
}

func (svc *service) change(state, target string) {
	*svc = service{state: state, node: svc.node, target: target, fallback: svc.fallback}
}

// wake starts the manager's rounds.
func (s *stack) wake() {
	if !s.looping {
		s.looping = true
		s.cluster.After(s.cluster.Timing.HA, s.round)
	}
}

// round lets the manager decide, and the nodes act on that half a round later. It goes on while there are resources.
func (s *stack) round() {
	if s.looping = len(s.resources)+len(s.services) > 0; !s.looping {
		return
	}
	if s.cluster.Quorate() {
		s.active = true
		s.followConfiguration()
		s.readCommands()
		for _, res := range s.managed() {
			for decision := s.decide(res); decision != nil; decision = s.decide(res) {
				decision()
			}
		}
		s.cluster.After(s.cluster.Timing.HA/2, s.runAgents)
	}
	s.cluster.After(s.cluster.Timing.HA, s.round)
}

// Busy reports whether the manager has anything left to do.
func Busy(c *core.Cluster) bool {
	s := stackOf(c)
	return c.Quorate() && s.looping && (len(s.queue) > 0 || len(s.services) != len(s.managed()) || slices.ContainsFunc(s.managed(), func(res *resource) bool {
		svc := s.services[res.sid()]
		return svc == nil || s.decide(res) != nil || s.work(res) != nil || s.isLost(svc.node, 0) && res.wanted() != disabled && svc.state != recovery && svc.state != failed
	}))
}

func (s *stack) managed() []*resource {
	return slices.DeleteFunc(s.sorted(), func(res *resource) bool { return res.wanted() == ignored })
}

func (s *stack) followConfiguration() {
	known := maps.Clone(s.services)
	clear(s.services)
	for _, res := range s.managed() {
		state := requestStop
		if res.wanted() == started {
			state = requestStart
		}
		s.services[res.sid()] = cmp.Or(known[res.sid()], &service{state: state, node: res.guest.Node})
	}
}

// readCommands hands each command to its service, and a move also to those that stay together with it. A later one replaces an earlier.
func (s *stack) readCommands() {
	for _, cmd := range s.queue {
		svc, res := s.services[cmd.sid], s.find(cmd.sid)
		switch {
		case svc == nil:
		case cmd.target == "":
			svc.command = &cmd
		case s.isAvailable(cmd.target) && cmd.target != svc.node && s.blockers(res, cmd.target) == nil:
			svc.command = &cmd
			for _, other := range s.partners(res, "positive") {
				if s.headingFor(other) != cmd.target {
					s.services[other.sid()].command = &cmd
				}
			}
		}
	}
	s.queue = nil
}

func (s *stack) isLost(node string, rounds int) bool {
	since, lost := s.lostAt[node]
	return lost && time.Since(since) >= time.Duration(rounds)*s.cluster.Timing.HA
}

// decide returns the manager's next change to a resource's service, or nil.
func (s *stack) decide(res *resource) func() {
	svc, wanted := s.services[res.sid()], res.wanted()
	become := func(state string) func() { return func() { svc.change(state, "") } }
	switch state := svc.state; {
	case state == requestStart:
		return become(started)
	case state == failed && wanted == disabled:
		return become(stopped)
	case state == failed:
		return nil
	case state == fence || state == recovery:
		return s.recover(res, svc)
	case svc.result == broken:
		return become(failed)
	case svc.result == finished && state == requestStop:
		return become(stopped)
	case svc.result == finished: // Its move is over, whether or not it has arrived.
		return func() {
			svc.node = res.guest.Node
			svc.change(activeState(wanted), "")
		}
	case s.isLost(svc.node, fenceRounds) && (state != stopped || wanted != disabled):
		return become(fence)
	case state == stopped:
		return s.decideStopped(res, svc)
	case state == started && !s.isLost(svc.node, 0):
		return s.decideStarted(res, svc)
	}
	return nil
}

// activeState is the state from which a service gets to the wanted one.
func activeState(wanted string) string {
	if wanted == started {
		return started
	}
	return requestStop
}

func (s *stack) decideStopped(res *resource, svc *service) func() {
	switch {
	case svc.node != res.guest.Node:
		return func() { svc.node = res.guest.Node }
	case svc.command != nil:
		return func() { s.obey(res, svc) }
	case res.wanted() == started:
		return func() { svc.change(requestStart, "") }
	}
	return nil
}

func (s *stack) decideStarted(res *resource, svc *service) func() {
	switch target := s.place(res); {
	case s.cluster.FindNode(svc.node).Maintenance && svc.fallback != svc.node:
		return func() { svc.fallback = svc.node }
	case res.wanted() != started:
		return func() { svc.change(requestStop, "") }
	case svc.command != nil:
		return func() { s.obey(res, svc) }
	case target != "" && target != svc.node && res.failures == 0: // PVE would try a move that fails for ever.
		return func() {
			if svc.node != svc.fallback {
				svc.fallback = ""
			}
			svc.change(map[core.GuestType]string{core.QEMU: migrate, core.LXC: relocate}[res.guest.Type], target)
		}
	}
	return nil
}

// obey carries out a command, or drops it. No node affinity is asked.
func (s *stack) obey(res *resource, svc *service) {
	target := svc.command.target
	switch svc.command = nil; {
	case target == "" && svc.state == started:
		res.options["state"] = stopped
		svc.change(requestStop, "")
	case target != "" && target != svc.node && s.isAvailable(target):
		svc.change(migrate, target)
	}
}

// recover takes over a guest whose node is lost, and whose watchdog has reset it.
// Only its configuration moves, so it will not start if it had local disks.
func (s *stack) recover(res *resource, svc *service) func() {
	switch g, target := res.guest, s.place(res); {
	case g.Running:
		return func() {
			s.cluster.Hooks.Drivers[g.Type].PowerLost(s.cluster, g)
			g.Running = false
		}
	case svc.state == fence && s.isLost(svc.node, 0) && !s.isLost(svc.node, recoveryRounds):
	case svc.state == fence:
		return func() { svc.change(recovery, "") }
	case target != "":
		return func() {
			g.Node, svc.node, res.failures = target, target, 0
			svc.change(activeState(res.wanted()), "")
		}
	case res.wanted() == disabled:
		return func() { svc.change(stopped, "") }
	}
	return nil
}
