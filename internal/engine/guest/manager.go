package guest

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// shared is what the guests of one run share. It is safe for concurrent use.
type shared struct {
	run    *contract.Run
	client *pve.Client
	plans  *contract.Plans
	// restarts is nil without a limit.
	restarts *semaphore.Weighted

	// leftOff names a guest that did not come back from a restart. With max_restarts, no other is restarted then.
	leftOff      atomic.Value
	firstRefresh sync.Once
	// created holds the creation token of each guest that this run has created, by id.
	created sync.Map
	// unread holds the id of each guest whose refresh has failed in this run.
	unread sync.Map
	// formerIDs holds, by name, the id of each replaced guest whose new id the plan did not know.
	formerIDs sync.Map
	// plannedIDs and triedIDs are the ids of Run.AutoIDs that plans and creations have come to. See idSearch.
	plannedIDs, triedIDs sync.Map

	mu sync.Mutex
	// placed is the memory in bytes that this run has put on each node.
	placed map[string]int64
	free   map[string]int64
	// attaching holds the token of the apply that is attaching each volume.
	attaching map[pve.VolumeID]string
	agents    map[string]*agentGate
	// namesakes holds, by type and name, the guests that may have been made for a new one. sources holds the configs of clone sources.
	namesakes map[string]func() []Observed
	sources   map[int]func() (pve.GuestConfig, error)
	haRules   sync.Mutex
}

func newShared(run *contract.Run) *shared {
	s := &shared{
		run: run, client: run.Client, plans: &run.Plans, placed: map[string]int64{}, free: map[string]int64{},
		attaching: map[pve.VolumeID]string{}, agents: map[string]*agentGate{}, namesakes: map[string]func() []Observed{},
		sources: map[int]func() (pve.GuestConfig, error){},
	}
	if run.MaxRestarts > 0 {
		s.restarts = semaphore.NewWeighted(int64(run.MaxRestarts))
	}
	return s
}

// getOrSet returns the entry of one of the run's maps, which becomes value if there is none yet.
func getOrSet[K comparable, V any](r *shared, m map[K]V, key K, value V) V {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, found := m[key]; !found {
		m[key] = value
	}
	return m[key]
}

// Manager reads, plans and changes the guests of one kind.
type Manager struct {
	*shared
	Kind Kind

	// predecessor is the id of the guest that the planned one replaces, or 0. beforeDestruction says that its apply is about to destroy it.
	predecessor       int
	beforeDestruction bool
	applying          bool
}

// NewManager returns the manager of a kind in a run.
func NewManager(run *contract.Run, kind Kind) Manager {
	return Manager{shared: contract.Shared(run, func() *shared { return newShared(run) }), Kind: kind}
}

// Result is what became of a guest. It is valid beside an error too.
type Result struct {
	// State is null if there is no guest.
	State    option.Value
	Record   Record
	Warnings contract.Problems
}

func (m Manager) handle(record *Record, label string) *Handle {
	return &Handle{Client: m.client, Traits: m.Kind.Traits(), Record: record, Sent: map[string]bool{}, run: m.run, label: label}
}
