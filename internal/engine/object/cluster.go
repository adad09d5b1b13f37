package object

import (
	"context"
	"errors"
	"sync"
	"time"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/pve"
)

// Cluster is a client with what its objects' writes share. It is safe for concurrent use.
type Cluster struct {
	*pve.Client
	// Password is that of the client's own login. PVE asks for it again before it changes a password.
	Password string
	// Session is the plan or apply that the cluster is used for.
	Session *contract.Run

	// applying lets one transaction run at a time. An SDN apply takes every
	// node's staged edits with it, and nodes that reload together can lose quorum.
	applying sync.Mutex
	mu       sync.Mutex
	waiting  map[string][]*stagedWrite
}

// ClusterOf returns the run's one Cluster.
func ClusterOf(run *contract.Run) *Cluster {
	return contract.Shared(run, func() *Cluster { return &Cluster{Client: run.Client, Password: run.Password, Session: run} })
}

// Transaction is a part of PVE whose edits are staged, and take effect together.
type Transaction interface {
	// Begin makes sure that nothing else is staged.
	Begin(ctx context.Context) error
	// Commit puts what is staged into effect. If it fails, Abort follows.
	Commit(ctx context.Context) error
	// Abort drops what is still staged.
	Abort(ctx context.Context) error
}

// ErrHeld is what a write returns that has staged nothing, and leaves its edit to a later one. The transaction's fate is not its own.
var ErrHeld = errors.New("held for a later edit")

// commitError is a failure after the object's own write, which reading it back would not show.
type commitError struct{ error }

func (e commitError) Unwrap() error { return e.error }

type stagedWrite struct {
	write func() error
	done  chan error
}

// gatherTime is how long a transaction stays open after its last write.
// Terraform starts the changes that can go together at once, but does not say how many.
const gatherTime = 100 * time.Millisecond

// Stage runs write in a transaction, and returns when that has taken effect.
// Writes under one name that come together share the transaction of the first.
func (c *Cluster) Stage(ctx context.Context, name string, tx Transaction, write func() error) error {
	mine := &stagedWrite{write: write, done: make(chan error, 1)}
	c.mu.Lock()
	if c.waiting == nil {
		c.waiting = map[string][]*stagedWrite{}
	}
	_, open := c.waiting[name]
	c.waiting[name] = append(c.waiting[name], mine)
	c.mu.Unlock()
	if !open {
		c.transact(ctx, name, tx)
	}
	return <-mine.done
}

// take returns the writes that wait under a name. Finding none closes their transaction.
func (c *Cluster) take(name string) []*stagedWrite {
	c.mu.Lock()
	defer c.mu.Unlock()
	writes := c.waiting[name]
	if c.waiting[name] = nil; writes == nil {
		delete(c.waiting, name)
	}
	return writes
}

func (c *Cluster) transact(ctx context.Context, name string, tx Transaction) {
	c.applying.Lock()
	defer c.applying.Unlock()
	refusal, staged := tx.Begin(ctx), false
	results := map[*stagedWrite]error{}
	for writes := c.take(name); writes != nil; writes = c.take(name) {
		for _, w := range writes {
			if results[w] = refusal; refusal == nil {
				results[w] = w.write()
				staged = staged || results[w] == nil || errors.Is(results[w], pve.ErrOutcomeUnknown)
			}
		}
		if c.Session.IsAlone(gatherTime) {
			continue
		}
		select {
		case <-time.After(gatherTime):
		case <-ctx.Done():
		}
	}
	var failure error
	if staged {
		failure = tx.Commit(ctx)
	}
	if refusal == nil && (!staged || failure != nil) {
		cleanup, cancel := pve.CleanupContext(ctx)
		defer cancel()
		failure = errors.Join(failure, tx.Abort(cleanup))
	}
	for w, err := range results {
		switch {
		case failure == nil, errors.Is(err, ErrHeld):
		case errors.Is(failure, err):
			err = commitError{failure}
		default:
			err = commitError{errors.Join(err, failure)}
		}
		w.done <- err
	}
}
