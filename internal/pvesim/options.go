package pvesim

import (
	"cmp"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// Options configure a simulator. The zero value is one PVE 9 node that is as
// fast as it can be while keeping PVE's order of events.
type Options struct {
	// Nodes is the size of the cluster: pve, pve2, pve3 and so on. Several nodes
	// share the storage "shared".
	Nodes int
	// Version is 8 or 9, the default.
	Version int
	// CPUs is each node's number of processors, and so the most that a running
	// VM can have. The default is 64.
	CPUs int
	// Latency is added to every request.
	Latency time.Duration
	// TimeScale multiplies PVE's own waits: lock timeouts, the delay of a 401,
	// boots, shutdowns, bandwidth limits. The default is 0.01.
	TimeScale float64
	// TaskDuration passes before a task begins its work.
	TaskDuration time.Duration
	// CopyDuration is how long a clone, import or move of one disk takes. The
	// guest is locked meanwhile.
	CopyDuration time.Duration
	// AllocationDuration is how long allocating or freeing a volume holds the
	// storage's lock.
	AllocationDuration time.Duration
	// CleanupDelay is how long after a VM's hard stop its node cleans up. A VM
	// that runs again by then is locked for 30 s, scaled. Zero turns that off.
	CleanupDelay time.Duration
	// ListLag is how often /cluster/resources learns guests' names and states.
	// The default is PVE's 10 s, unscaled. NoLag keeps the list current.
	ListLag time.Duration
	// HADelay is how long the HA manager takes to react. The default is 10 s, scaled.
	HADelay time.Duration
	// TicketLifetime defaults to two hours.
	TicketLifetime time.Duration
	// SnippetDir is a real directory that stands for local:snippets on the first
	// node. The fixture's snippets are written to it.
	SnippetDir string
}

// NoLag is the ListLag of a list that is always current.
const NoLag time.Duration = -1

// RealTime returns the options under which the simulator matches the node of
// the recordings, waits included.
func RealTime() Options {
	return Options{CPUs: 2, TimeScale: 1, TaskDuration: 40 * time.Millisecond, CleanupDelay: time.Second}
}

func (o Options) timing() core.Timing {
	const loop = 10 * time.Second
	scale := cmp.Or(o.TimeScale, 0.01)
	return core.Timing{
		Scale: scale, Task: o.TaskDuration, Copy: o.CopyDuration, Storage: o.AllocationDuration, Cleanup: o.CleanupDelay,
		ListLag: cmp.Or(o.ListLag, loop), HA: cmp.Or(o.HADelay, time.Duration(float64(loop)*scale)),
		Ticket: cmp.Or(o.TicketLifetime, 2*time.Hour),
	}
}
