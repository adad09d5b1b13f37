package pvesim

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/httpd"
)

// FaultKind is what goes wrong with a request.
type FaultKind string

// The kinds of fault. "After" means that the request takes effect all the same.
const (
	// NoFault leaves the request alone, for a Fault that only has a Do.
	NoFault FaultKind = ""
	// FailBefore answers 595, or the Fault's own status, and does nothing.
	FailBefore FaultKind = "fail-before"
	// FailAfter answers 596, or the Fault's own status.
	FailAfter FaultKind = "fail-after"
	// DropBefore closes the connection and does nothing.
	DropBefore FaultKind = "drop-before"
	// DropAfter closes the connection instead of answering.
	DropAfter FaultKind = "drop-after"
	// HangBefore keeps the caller waiting, then answers 596, and does nothing.
	HangBefore FaultKind = "hang-before"
	// HangAfter keeps the caller waiting, then answers 596.
	HangAfter FaultKind = "hang-after"
)

// FaultKinds lists every way in which a request can go wrong.
func FaultKinds() []FaultKind {
	return []FaultKind{FailBefore, FailAfter, DropBefore, DropAfter, HangBefore, HangAfter}
}

// Always is the Times of a fault that lasts until it is removed.
const Always = -1

// Fault says which requests go wrong, and how. Empty conditions match all.
type Fault struct {
	Kind FaultKind

	Method string
	// Path must be a part of the request's path.
	Path  string
	Match func(Request) bool
	// Skip lets that many matching requests pass first.
	Skip int
	// Times is the number of requests that it hits. The default is one.
	Times int

	// Status and Message replace those of the failure. One without the other
	// gives a 500 with that message, or that status with the default text.
	Status  int
	Message string
	// For is how long a hang lasts. By default it lasts until the fault is
	// removed or the simulator closes.
	For time.Duration
	// Do runs before the request is handled. It may call the simulator, to
	// change something behind the caller's back at just that moment.
	Do func()
}

// Injection is a fault that has been armed.
type Injection struct {
	fault   Fault
	matches atomic.Int64
	hits    atomic.Int64
	removed chan struct{}
	// Remove disarms the fault and ends its hangs.
	Remove func()
}

// Hits is the number of requests that the fault has hit.
func (i *Injection) Hits() int { return int(i.hits.Load()) }

// Inject arms a fault. A request is hit by at most one, the oldest that applies.
func (s *Sim) Inject(fault Fault) *Injection {
	injection := &Injection{fault: fault, removed: make(chan struct{})}
	injection.Remove = sync.OnceFunc(func() { close(injection.removed) })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, injection)
	return injection
}

// ClearFaults removes every fault, those of tasks too.
func (s *Sim) ClearFaults() {
	s.cluster.Do(func() { s.cluster.Hooks.TaskFault = nil })
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, injection := range s.faults {
		injection.Remove()
	}
	s.faults = nil
}

func (i *Injection) triggeredBy(r Request) bool {
	select {
	case <-i.removed:
		return false
	default:
	}
	f := i.fault
	if cmp.Or(f.Method, r.Method) != r.Method || !strings.Contains(r.Path, f.Path) || f.Match != nil && !f.Match(r) {
		return false
	}
	nth := int(i.matches.Add(1)) - f.Skip
	if nth < 1 || f.Times != Always && nth > max(f.Times, 1) {
		return false
	}
	i.hits.Add(1)
	return true
}

func (s *Sim) withFault(ctx context.Context, injection *Injection, execute func() *httpd.Reply) (*httpd.Reply, error) {
	if injection == nil {
		return execute(), nil
	}
	f := injection.fault
	if f.Do != nil {
		f.Do()
	}
	if f.Kind == FailAfter || f.Kind == DropAfter || f.Kind == HangAfter {
		execute()
	}
	failure := &api.Error{Status: core.StatusBrokenHop, Message: "Connection timed out"}
	switch f.Kind {
	case NoFault:
		return execute(), nil
	case DropBefore, DropAfter:
		return nil, errDropped
	case HangBefore, HangAfter:
		if err := s.hang(ctx, injection); err != nil {
			return nil, err
		}
	case FailBefore:
		failure = &api.Error{Status: core.StatusNoRoute, Message: "Connection refused"}
	case FailAfter:
	}
	if f.Message != "" {
		failure = &api.Error{Message: f.Message + "\n"}
	}
	failure.Status = cmp.Or(f.Status, failure.Status)
	return httpd.Failure(failure), nil
}

func (s *Sim) hang(ctx context.Context, injection *Injection) error {
	select {
	case <-injection.removed:
	case <-time.After(cmp.Or(injection.fault.For, 24*time.Hour)):
	case <-ctx.Done():
		return ctx.Err() //nolint:wrapcheck // As net/http does.
	case <-s.cluster.Closed():
		return errClosed
	}
	return nil
}

// FailTask makes the next task of a type, such as "qmstart", end with that
// status before it has done or undone anything, as if its worker had died.
func (s *Sim) FailTask(taskType, status string) {
	s.cluster.Do(func() {
		earlier, armed := s.cluster.Hooks.TaskFault, true
		s.cluster.Hooks.TaskFault = func(task *core.Task) error {
			if earlier != nil {
				if err := earlier(task); err != nil {
					return err
				}
			}
			if !armed || task.Type != taskType {
				return nil
			}
			armed = false
			return api.Failf("%s", status)
		}
	})
}

// HoldGuestLock takes a guest's lock file, as a slow task does, until release is called.
func (s *Sim) HoldGuestLock(id int) (release func(), err error) {
	g, ok := s.Guest(id)
	if !ok {
		return nil, api.Failf("there is no guest %d", id)
	}
	return s.hold(g.Node, func(w *core.Worker) (func(), error) {
		return w.Flock(core.GuestLockFile(core.GuestType(g.Type), id), core.Exclusive, core.LockTimeout)
	})
}

// HoldStorageLock keeps volumes from being allocated or freed on a node's storage until release is called.
func (s *Sim) HoldStorageLock(node, storage string) (release func(), err error) {
	return s.hold(node, func(w *core.Worker) (func(), error) {
		found, err := w.Storage(storage)
		if err != nil {
			return nil, err
		}
		return w.StorageLock(found)
	})
}

// HoldClusterLock takes a cluster-wide lock, such as "file-user_cfg" or "domain-ha", until release is called.
func (s *Sim) HoldClusterLock(name string) (release func(), err error) {
	return s.hold(FirstNode, func(w *core.Worker) (func(), error) { return w.ClusterLock(name) })
}

func (s *Sim) hold(node string, take func(*core.Worker) (func(), error)) (release func(), err error) {
	var unlock func()
	s.cluster.Do(func() { unlock, err = take(s.cluster.Worker(node, core.Root)) })
	if err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() { s.cluster.Do(unlock) }), nil
}
