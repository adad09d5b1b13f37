package core

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
)

// GuestType tells a VM from a container.
type GuestType string

// The two kinds of guest, named as in API paths.
const (
	QEMU GuestType = "qemu"
	LXC  GuestType = "lxc"
)

// Guest is what the whole cluster knows of a VM or container.
type Guest struct {
	ID   int
	Type GuestType
	Node string
	// Config is the current configuration, without pending changes.
	Config  api.Params
	Running bool
	Started time.Time
	// Detail is the rest, and belongs to the guest's driver.
	Detail any
}

// GuestStats is what the status loop reports of a guest.
type GuestStats struct {
	Name      string
	CPUs      float64
	MaxMemory int64
	MaxDisk   int64
}

// Driver is how the rest of the cluster acts on guests of one type. The worker
// is root@pam on the guest's node. Start, Stop and Migrate fork the guest's
// usual task and ignore that HA manages it.
type Driver interface {
	Stats(g *Guest) GuestStats
	Start(w *Worker, g *Guest) *Task
	Stop(w *Worker, g *Guest) *Task
	Migrate(w *Worker, g *Guest, target string) *Task
	// PowerLost drops a guest's runtime state at once, as when its node dies.
	PowerLost(c *Cluster, g *Guest)
}

// HA is how guests consult the HA stack.
type HA interface {
	// State returns a resource's configured state, "ignored" included, or "".
	State(id int) string
	// Managed reports whether start, stop and migrate must go through HA.
	Managed(id int) bool
	// Status is the "ha" object of a guest's current status.
	Status(id int) api.Object
	// Add makes the guest a resource with the given state.
	Add(g *Guest, state string) error
	// Request asks for "started" or "stopped". The manager acts later.
	Request(id int, state string) error
	// Migrate asks for a move to target. The manager acts later.
	Migrate(id int, target string) error
	// NodeState is what the manager thinks of a node, or "" if there is no manager.
	NodeState(name string) string
}

// Hooks connect areas of the API that do not import each other. Each is set
// by an area's Setup.
type Hooks struct {
	Drivers map[GuestType]Driver
	HA      HA
	// GuestRemoved runs when a guest is destroyed. With purge, jobs and HA forget it.
	GuestRemoved []func(g *Guest, purge bool)
	// GuestCloned runs when a clone has been made.
	GuestCloned []func(source, clone *Guest)
	// Bridge finds a bridge or an SDN vnet that is active on a node. The zone of
	// a plain or unknown bridge is "localnetwork".
	Bridge func(node, name string) (zone string, exists bool)
	// BridgeMTU is the MTU of such a bridge.
	BridgeMTU func(node, name string) int
	// Resources add rows, such as SDN zones, to /cluster/resources.
	Resources []func(r *Request) []api.Object
	// NodeChanged runs after a node was put in another state.
	NodeChanged []func(node *Node)
	// TaskFault may fail a task before it does anything.
	TaskFault func(task *Task) error
}

func defaultHooks() Hooks {
	return Hooks{
		Drivers:   map[GuestType]Driver{},
		BridgeMTU: func(_, _ string) int { return 1500 },
		Bridge: func(_, name string) (string, bool) {
			return "localnetwork", name == "vmbr0" || name == "vmbr1" || name == "vmbr42"
		},
	}
}

// GuestPath is a guest's path in the ACL tree.
func GuestPath(id int) string { return "/vms/" + strconv.Itoa(id) }

// SortedGuests returns all guests by id.
func (c *Cluster) SortedGuests() []*Guest {
	return slices.SortedFunc(maps.Values(c.Guests), func(a, b *Guest) int { return a.ID - b.ID })
}

// Guest finds a guest of the given type on the worker's node.
func (w *Worker) Guest(kind GuestType, id int) (*Guest, error) {
	if g := w.Guests[id]; g != nil && g.Type == kind && g.Node == w.Node {
		return g, nil
	}
	folder := "qemu-server"
	if kind == LXC {
		folder = "lxc"
	}
	return nil, api.Failf("Configuration file 'nodes/%s/%s/%d.conf' does not exist", w.Node, folder, id)
}

// CheckUnusedID fails if any guest of the cluster has the id.
func (c *Cluster) CheckUnusedID(id int) error {
	g := c.Guests[id]
	if g == nil {
		return nil
	}
	noun := "VM"
	if g.Type == LXC {
		noun = "CT"
	}
	return api.Failf("%s %d already exists on node '%s'", noun, id, g.Node)
}

// RemoveGuest forgets a destroyed guest, with its ACLs and pool membership.
// Its volumes are the caller's business.
func (c *Cluster) RemoveGuest(g *Guest, purge bool) {
	for _, hook := range c.Hooks.GuestRemoved {
		hook(g, purge)
	}
	delete(c.Guests, g.ID)
	delete(c.Access.GuestPools, g.ID)
	c.Access.RemoveACL(func(e ACLEntry) bool { return e.Path == GuestPath(g.ID) })
}

// GuestCloned tells the other areas, such as the firewall, about a new clone.
func (c *Cluster) GuestCloned(source, clone *Guest) {
	for _, hook := range c.Hooks.GuestCloned {
		hook(source, clone)
	}
}

// JoinPool makes a new guest a member of pool, if that is not "".
func (w *Worker) JoinPool(id int, pool string) error {
	if pool == "" {
		return nil
	}
	err := w.WithClusterLock("file-user_cfg", func() error {
		if w.Access.Pools[pool] != nil {
			w.Access.GuestPools[id] = pool
		}
		return nil
	})
	if err != nil {
		return api.Failf("can't add VM %d to pool '%s': %v", id, pool, err)
	}
	return nil
}

// SetOnline takes a node down, which kills its guests and tasks, or brings it back.
func (c *Cluster) SetOnline(node *Node, online bool) {
	if node.Online == online {
		return
	}
	node.Online, node.Booted = online, time.Now()
	if !online {
		for _, task := range c.Tasks {
			if task.Node == node.Name {
				task.Interrupt()
			}
		}
		for _, g := range c.Guests {
			if g.Node == node.Name && g.Running {
				c.Hooks.Drivers[g.Type].PowerLost(c, g)
				g.Running = false
			}
		}
	}
	for _, hook := range c.Hooks.NodeChanged {
		hook(node)
	}
}
