package contract

import (
	"context"
	"sync"
	"time"
)

// activity counts the calls that the CLI has under way for a run's resources.
type activity struct {
	mu   sync.Mutex
	busy int
	// ended counts the calls that are over, and lastEnd is when the latest was.
	ended   int
	lastEnd time.Time
}

// enter marks the start of a call, and returns what marks its end.
func (a *activity) enter() (leave func()) {
	a.add(1)
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.busy, a.ended, a.lastEnd = a.busy-1, a.ended+1, time.Now()
	}
}

func (a *activity) add(calls int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.busy += calls
}

func (a *activity) look() (busy, ended int, lastEnd time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.busy, a.ended, a.lastEnd
}

// IsAlone reports whether the caller's is the only call that the CLI has had under way for that long.
func (r *Run) IsAlone(since time.Duration) bool {
	busy, _, lastEnd := r.activity.look()
	return busy <= 1 && time.Since(lastEnd) > since
}

const (
	// quietTime is how long the CLI must make no call before it is taken to have none that it could make.
	quietTime = time.Second
	lookEvery = 25 * time.Millisecond
)

// Await reports whether a condition holds, or comes to hold through the run's other resources. The CLI handles those
// that do not refer to each other in no set order. So Await asks again after each of their calls, and gives up when
// all that are left wait too. It cannot wait for a resource that depends on the caller's.
func (r *Run) Await(ctx context.Context, holds func() bool) bool {
	start, asked := time.Now(), -1
	for {
		switch busy, ended, lastEnd := r.activity.look(); {
		case ended != asked:
			if asked = ended; holds() {
				return true
			}
		case busy <= 1 && min(time.Since(start), time.Since(lastEnd)) > quietTime:
			return holds() // A call that waits too may have recorded it first.
		}
		r.activity.add(-1)
		select {
		case <-time.After(lookEvery):
		case <-ctx.Done():
		}
		if r.activity.add(1); ctx.Err() != nil {
			return false
		}
	}
}
