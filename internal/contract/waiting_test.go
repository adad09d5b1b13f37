package contract

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestAwaitOutlastsASlowCallAndGivesUpWhenAllWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var run Run
		var done atomic.Bool
		var all sync.WaitGroup
		call := func(do func()) {
			leave := run.activity.enter()
			all.Go(func() {
				defer leave()
				do()
			})
		}
		call(func() {
			time.Sleep(time.Hour)
			done.Store(true)
		})
		call(func() {
			if !run.Await(t.Context(), done.Load) {
				t.Error("it gave up while another call was under way")
			}
		})
		for range 2 {
			call(func() {
				if run.Await(t.Context(), func() bool { return false }) {
					t.Error("a condition that never holds held")
				}
			})
		}
		start := time.Now()
		if all.Wait(); time.Since(start) > time.Hour+5*quietTime {
			t.Errorf("they waited for %s", time.Since(start))
		}
	})
}

func TestAwaitSeesWhatAnotherWaitingCallHasRecorded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var run Run
		var recorded atomic.Bool
		var other sync.WaitGroup
		leave := run.activity.enter()
		other.Go(func() {
			defer run.activity.enter()()
			time.Sleep(quietTime / 2)
			recorded.Store(true)
			run.Await(t.Context(), func() bool { return false })
		})
		if !run.Await(t.Context(), recorded.Load) {
			t.Error("it gave up although the condition held")
		}
		leave()
		other.Wait()
	})
}
