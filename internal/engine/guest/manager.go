package guest

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Run is what the guests of one run of the provider share. It is safe for concurrent use.
type Run struct {
	client *pve.Client
	// restarts is nil without a limit.
	restarts *semaphore.Weighted

	mu sync.Mutex
	// claimed holds the ids that this run has given out or planned, and inState those that it has refreshed.
	claimed, inState map[int]bool
	// fallen names a guest that a restart has left off, after which a limited run restarts no other.
	fallen string
	// born holds the birth token of each guest that this run has created.
	born map[int]string
	// placed is the memory in bytes that this run has put on each node.
	placed map[string]int64
	free   map[string]int64
	// attaching holds the token of the apply that is attaching each volume.
	attaching map[pve.VolumeID]string
	agents    map[string]*agentGate
	halfMade  map[string]func() []halfMade
}

// NewRun returns a Run. maxRestarts limits the guests that restart at once, unless it is 0.
func NewRun(client *pve.Client, maxRestarts int) *Run {
	run := &Run{
		client: client, claimed: map[int]bool{}, inState: map[int]bool{}, born: map[int]string{}, placed: map[string]int64{}, free: map[string]int64{},
		attaching: map[pve.VolumeID]string{},
		agents:    map[string]*agentGate{}, halfMade: map[string]func() []halfMade{},
	}
	if maxRestarts > 0 {
		run.restarts = semaphore.NewWeighted(int64(maxRestarts))
	}
	return run
}

// locked runs f, which must not wait, under the run's lock.
func locked[T any](r *Run, f func() T) T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return f()
}

func set[K comparable, V any](r *Run, m map[K]V, key K, value V) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m[key] = value
}

// NoteInState says that a guest belongs to a resource of this configuration.
func (r *Run) NoteInState(id int) { set(r, r.inState, id, true) }

// Manager reads, plans and changes the guests of one kind.
type Manager struct {
	*Run
	Kind Kind
}

// Result is what became of a guest. It is valid beside an error too.
type Result struct {
	// State is null if there is no guest.
	State    option.Value
	Record   Record
	Warnings Problems
}

var defaultTimeouts = map[string]time.Duration{
	"create": time.Hour, "read": 5 * time.Minute, "update": time.Hour, "delete": 20 * time.Minute, "wait": 3 * time.Minute,
}

func timeout(v option.Value, name string) time.Duration {
	return v.Get("timeouts", name).Duration(defaultTimeouts[name])
}

// afterwards gives a moment to save what exists, also once ctx has ended.
func afterwards(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
}

// isTransient reports whether the request may do better once the guest has been read again.
func isTransient(err error) bool {
	return errors.Is(err, pve.ErrOutcomeUnknown) || errors.Is(err, pve.ErrUnreachable) || errors.Is(err, pve.ErrGuestNotOnNode)
}

func isContended(err error) bool { return pve.Contended(err) || errors.Is(err, pve.ErrDigestMismatch) }

// transientTries is how often one apply bears a broken connection. Locks are waited for until its timeout.
const transientTries = 5

// Patience returns the test by which an apply decides to try again.
func Patience() func(error) bool {
	tries := 0
	return func(err error) bool {
		if isContended(err) {
			return true
		}
		tries++
		return isTransient(err) && tries <= transientTries
	}
}

func (m Manager) handle(record *Record, label string) *Handle {
	return &Handle{Client: m.client, Traits: m.Kind.Traits(), Record: record, Sent: map[string]bool{}, label: label}
}
