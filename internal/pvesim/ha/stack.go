package ha

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// The states that a resource can be asked for.
const (
	started  = "started"
	stopped  = "stopped"
	disabled = "disabled"
	ignored  = "ignored"
)

// resource is a guest in HA's configuration.
type resource struct {
	guest    *core.Guest
	options  api.Params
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

	// services is the manager's view of the resources, by sid. It follows the configuration with each round.
	services map[string]*service
	// queue holds the commands that the manager has yet to read.
	queue []command
	// lostAt is when each node that is not a member left.
	lostAt map[string]time.Time
	// active is set once the manager has woken up, which its first resource causes.
	active  bool
	looping bool
}

func stackOf(c *core.Cluster) *stack { return core.State[stack](c) }

func setup(c *core.Cluster) {
	s := stackOf(c)
	s.cluster, s.resources, s.groups = c, map[int]*resource{}, map[string]api.Params{}
	s.services, s.lostAt = map[string]*service{}, map[string]time.Time{}
	c.Hooks.HA = s
	c.Hooks.GuestRemoved = append(c.Hooks.GuestRemoved, func(g *core.Guest, _ bool) { s.remove(g.ID, true) })
	c.Hooks.NodeChanged = append(c.Hooks.NodeChanged, func(node *core.Node) {
		if node.IsMember() {
			delete(s.lostAt, node.Name)
		} else if s.lostAt[node.Name].IsZero() {
			s.lostAt[node.Name] = time.Now()
		}
	})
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
	if state := s.stateOf(res); state != "" {
		status["state"] = state
	}
	if group := res.options["group"]; group != "" {
		status["group"] = group
	}
	return status
}

// NodeState is the manager's view of a node.
func (s *stack) NodeState(name string) string {
	switch node := s.cluster.FindNode(name); {
	case !s.active:
		return ""
	case !node.IsMember():
		return "unknown"
	case node.Maintenance:
		return "maintenance"
	}
	return "online"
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
	s.wake()
	return nil
}

// Request rewrites the resource's state for a start, and queues a command for a stop.
func (s *stack) Request(id int, state string) error {
	res, err := s.commandable(id)
	switch {
	case err != nil:
		return err
	case state == stopped:
		s.queue = append(s.queue, command{sid: res.sid()})
	default:
		res.options["state"] = state
	}
	return nil
}

// Migrate queues a move as ha-manager does, which reports a rule between guests that forbids it.
func (s *stack) Migrate(id int, target string) error {
	res, err := s.commandable(id)
	if err != nil {
		return err
	}
	s.queue = append(s.queue, command{res.sid(), target})
	var causes string
	for _, other := range s.blockers(res, target) {
		causes += fmt.Sprintf("\n- resource '%s' on target node '%s' in negative affinity with resource '%s'", other.sid(), target, res.sid())
	}
	if causes != "" {
		return api.Failf("cannot migrate resource '%s' to node '%s':\n%s", res.sid(), target, causes)
	}
	return nil
}

func (s *stack) commandable(id int) (*resource, error) {
	res := s.resources[id]
	switch {
	case res == nil:
		return nil, api.Failf("no such resource 'vm:%d'", id)
	case s.stateOf(res) == failed:
		return nil, api.Failf("service '%s' in error state, must be disabled and fixed first", res.sid())
	}
	return res, nil
}

// stateOf is the manager's view of a resource, and "" until it has seen it.
func (s *stack) stateOf(res *resource) string {
	if svc := s.services[res.sid()]; svc != nil {
		return svc.state
	}
	return ""
}
