package ha

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// The states that a resource can be asked for, and "error", which it can only get into.
const (
	started  = "started"
	stopped  = "stopped"
	disabled = "disabled"
	ignored  = "ignored"
	failed   = "error"
)

// resource is a guest under HA.
type resource struct {
	guest   *core.Guest
	options api.Params

	// state is the manager's own view, and "" until it has seen the resource.
	state string
	// target is where an admin asked the guest to move.
	target string
	// stopping is set while a request to stop waits for the manager.
	stopping bool
	// due is when the manager will have noticed the last request.
	due      time.Time
	task     *core.Task
	failures int
}

func (res *resource) sid() string {
	if res.guest.Type == core.LXC {
		return "ct:" + strconv.Itoa(res.guest.ID)
	}
	return "vm:" + strconv.Itoa(res.guest.ID)
}

func (res *resource) wanted() string {
	if state := res.options.Or("state", started); state != "enabled" {
		return state
	}
	return started
}

// stack is the HA configuration, and the manager that acts on it.
type stack struct {
	cluster   *core.Cluster
	resources map[int]*resource
	groups    map[string]api.Params
	rules     []*rule
	// active is set once the manager has woken up, which its first resource causes.
	active  bool
	looping bool
}

func stackOf(c *core.Cluster) *stack { return core.State[stack](c) }

func setup(c *core.Cluster) {
	s := stackOf(c)
	s.cluster, s.resources, s.groups = c, map[int]*resource{}, map[string]api.Params{}
	c.Hooks.HA = s
	c.Hooks.GuestRemoved = append(c.Hooks.GuestRemoved, func(g *core.Guest, _ bool) { s.remove(g.ID, true) })
	c.Hooks.NodeChanged = append(c.Hooks.NodeChanged, func(*core.Node) { s.changedAll() })
}

func (s *stack) sorted() []*resource {
	return slices.SortedFunc(maps.Values(s.resources), func(a, b *resource) int { return a.guest.ID - b.guest.ID })
}

// State returns a resource's configured state.
func (s *stack) State(id int) string {
	if res := s.resources[id]; res != nil {
		return res.wanted()
	}
	return ""
}

// Managed reports whether the manager is in charge of the guest.
func (s *stack) Managed(id int) bool { return s.State(id) != "" && s.State(id) != ignored }

// Status is the "ha" object of a guest's status.
func (s *stack) Status(id int) api.Object {
	if !s.Managed(id) {
		return api.Object{"managed": 0}
	}
	res := s.resources[id]
	status := api.Object{"managed": 1, "state": nil}
	if res.state != "" {
		status["state"] = res.state
	}
	if group := res.options["group"]; group != "" {
		status["group"] = group
	}
	return status
}

// NodeState is the manager's view of a node.
func (s *stack) NodeState(name string) string {
	switch {
	case !s.active:
		return ""
	case s.cluster.FindNode(name).Online:
		return "online"
	}
	return "unknown"
}

// Add makes a guest a resource.
func (s *stack) Add(g *core.Guest, state string) error {
	return s.add(g, api.Params{"state": state})
}

func (s *stack) add(g *core.Guest, options api.Params) error {
	res := &resource{guest: g, options: options}
	if s.resources[g.ID] != nil {
		return api.Failf("resource ID '%s' already defined", res.sid())
	}
	s.resources[g.ID] = res
	s.changed(res)
	return nil
}

// Request rewrites the resource's state: for a start at once, for a stop when
// the manager gets to it.
func (s *stack) Request(id int, state string) error {
	res, err := s.commandable(id)
	if err == nil {
		if res.stopping = state == stopped; !res.stopping {
			res.options["state"] = state
		}
		s.changed(res)
	}
	return err
}

// Migrate queues a move.
func (s *stack) Migrate(id int, target string) error {
	res, err := s.commandable(id)
	if err == nil {
		res.target = target
		s.changed(res)
	}
	return err
}

func (s *stack) commandable(id int) (*resource, error) {
	res := s.resources[id]
	switch {
	case res == nil:
		return nil, api.Failf("no such resource 'vm:%d'", id)
	case res.state == failed:
		return nil, api.Failf("service '%s' in error state, must be disabled and fixed first", res.sid())
	}
	return res, nil
}

// changed makes the manager look at a resource once its delay has passed.
func (s *stack) changed(res *resource) {
	res.due = time.Now().Add(s.cluster.Timing.HA)
	if !s.looping {
		s.looping = true
		s.cluster.After(s.cluster.Timing.HA, s.round)
	}
}

func (s *stack) changedAll() {
	for _, res := range s.resources {
		s.changed(res)
	}
}

// round takes one step for each resource, and goes on while there are any.
func (s *stack) round() {
	if s.looping = len(s.resources) > 0; !s.looping {
		return
	}
	s.active = true
	for _, res := range s.sorted() {
		if s.cluster.Quorate() && !time.Now().Before(res.due) {
			if step := s.nextStep(res); step != nil {
				step()
			}
		}
	}
	s.cluster.After(s.cluster.Timing.HA/2, s.round)
}

// Busy reports whether the manager has anything left to do.
func Busy(c *core.Cluster) bool {
	s := stackOf(c)
	return c.Quorate() && slices.ContainsFunc(s.sorted(), func(res *resource) bool { return s.nextStep(res) != nil })
}

// nextStep returns what the manager would do now, or nil.
func (s *stack) nextStep(res *resource) func() {
	g, wanted := res.guest, res.wanted()
	driver, worker := s.cluster.Hooks.Drivers[g.Type], s.cluster.Worker(g.Node, core.Root)
	switch {
	case res.task != nil:
		return res.collect
	case res.stopping:
		return func() { res.stopping, res.options["state"] = false, stopped }
	case wanted == ignored, res.state == failed && wanted != disabled:
		return nil
	case !s.cluster.FindNode(g.Node).Online:
		return s.recovery(res)
	}
	target := res.target
	if target == "" && wanted == started && res.failures == 0 {
		target = s.place(res)
	}
	switch {
	case res.target != "" && (target == g.Node || !s.mayRunOn(res, target)):
		return func() { res.target = "" }
	case target != "" && target != g.Node:
		return func() { res.state, res.target, res.task = "migrate", "", driver.Migrate(worker, g, target) }
	case wanted == started && !g.Running:
		return func() { res.state, res.task = started, driver.Start(worker, g) }
	case wanted != started && g.Running:
		return func() { res.state, res.task = "request_stop", driver.Stop(worker, g) }
	case wanted == disabled:
		wanted = stopped
	}
	if res.state == wanted {
		return nil
	}
	return func() { res.state = wanted }
}

// collect notes how the last step ended. A failed migration leaves the guest
// where it is; a start or stop that keeps failing needs an admin.
func (res *resource) collect() {
	if res.task.Running() {
		return
	}
	if res.task.Err == nil {
		res.failures = 0
	} else if res.failures++; res.state != "migrate" && res.failures > res.options.IntOr("max_restart", 1) {
		res.state = failed
	}
	res.task = nil
}

// recovery takes over a guest whose node is dead. Only its configuration
// moves, so it will not start if it had local disks.
func (s *stack) recovery(res *resource) func() {
	if target := s.place(res); target != "" && res.wanted() != disabled {
		return func() { res.guest.Node, res.failures = target, 0 }
	}
	if res.state == "recovery" || res.wanted() == disabled {
		return nil
	}
	return func() { res.state = "recovery" }
}
