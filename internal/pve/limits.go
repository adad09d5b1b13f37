package pve

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	// workersPerNode is how many API workers a node has. A write or an agent
	// call holds one for as long as it waits for a lock or for the guest, so
	// further ones would only queue there and run into the proxy's timeout.
	workersPerNode = 3
	// defaultRequests only guards against a flood of cheap reads.
	defaultRequests = 32
)

// limits bounds the requests in flight.
type limits struct {
	all *semaphore.Weighted

	mu    sync.Mutex
	nodes map[string]*semaphore.Weighted // nil when the user set the limit
}

func newLimits(maxRequests int) *limits {
	l := &limits{all: semaphore.NewWeighted(int64(cmp.Or(maxRequests, defaultRequests)))}
	if maxRequests == 0 {
		l.nodes = map[string]*semaphore.Weighted{}
	}
	return l
}

func (l *limits) acquire(ctx context.Context, req request) (release func(), err error) {
	workers := l.workers(req)
	if workers == nil {
		return func() { l.all.Release(1) }, l.all.Acquire(ctx, 1)
	}
	if err := workers.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	if err := l.all.Acquire(ctx, 1); err != nil {
		workers.Release(1)
		return nil, err
	}
	return func() { l.all.Release(1); workers.Release(1) }, nil
}

// workers returns the limit of the node whose worker req can hold, if any.
// Uploads hold none: they are spooled between other requests.
func (l *limits) workers(req request) *semaphore.Weighted {
	cheap := req.repeatable && !strings.Contains(req.path, "/agent/")
	if l.nodes == nil || cheap || req.upload != nil {
		return nil
	}
	node := nodeIn(req.path)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.nodes[node] == nil {
		l.nodes[node] = semaphore.NewWeighted(workersPerNode)
	}
	return l.nodes[node]
}
