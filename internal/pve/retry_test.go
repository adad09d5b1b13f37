package pve_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"terraform.local/pve/proxmox/internal/pve"
)

func TestOnlyWhatIsSafeIsSentAgain(t *testing.T) {
	for name, c := range map[string]struct {
		fault         answer
		reads, writes int // 2: sent again, and then successful
		kind          error
	}{
		"refused connection": {refusedConnection, 2, 2, nil},
		"rate limit":         {answer{status: 429}, 2, 2, nil},
		"dropped connection": {droppedConnection, 2, 1, pve.ErrOutcomeUnknown},
		"596":                {answer{status: 596, reason: "596 Connection timed out"}, 2, 1, pve.ErrOutcomeUnknown},
		"599":                {answer{status: 599}, 2, 1, pve.ErrOutcomeUnknown},
		"gateway":            {answer{status: 504, body: "<html>"}, 2, 1, pve.ErrOutcomeUnknown},
		"offline node":       {answer{status: 595, reason: "595 No route to host"}, 1, 1, pve.ErrUnreachable},
		"missing object":     {refusal(500, "pool 'a' does not exist"), 1, 1, pve.ErrNotFound},
		"volume just freed":  {refusal(500, "qemu-img: Could not open '/a/vm-1-disk-0.raw': No such file or directory"), 2, 1, nil},
		"wrong token":        {answer{status: 401}, 1, 1, pve.ErrUnauthenticated},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				for method, want := range map[string]int{http.MethodGet: c.reads, http.MethodPut: c.writes} {
					server := script(c.fault, data("null"))
					_, err := server.client(t).Do(t.Context(), method, "/x", nil)
					equal(t, server.count(""), want)
					if want == 2 {
						must(t, err)
					} else if c.kind == nil {
						equal(t, err != nil && !errors.Is(err, pve.ErrOutcomeUnknown), true)
					} else {
						wantError(t, err, c.kind)
					}
				}
			})
		})
	}
}

func TestAFallbackTakesOverAndStays(t *testing.T) {
	server := script(refusedConnection, data("null"))
	c := server.client(t, func(c *pve.Config) { c.FallbackEndpoints = []string{"b.test"} })
	must(t, c.Post(t.Context(), "/x", nil, nil))
	must(t, c.Get(t.Context(), "/x", nil, nil))
	equal(t, []int{server.count("a.test"), server.count("b.test")}, []int{1, 2})
}

func TestAURLWithoutPortAlsoTries8006(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := script(refusedConnection).client(t, func(c *pve.Config) { c.Endpoint = "https://a.test/" })
		wantError(t, c.Get(t.Context(), "/x", nil, nil), pve.ErrUnreachable, "https://a.test: ", "https://a.test:8006: ", "fallback_endpoints")
	})
}

func TestAHungRequestEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := (&fake{respond: func(r *http.Request) answer {
			<-r.Context().Done()
			return answer{err: r.Context().Err()}
		}}).client(t)
		err := c.Put(t.Context(), "/x", nil, nil)
		wantError(t, err, pve.ErrOutcomeUnknown)
		equal(t, errors.Is(err, context.DeadlineExceeded), false)

		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		err = c.Put(ctx, "/x", nil, nil)
		wantError(t, err, pve.ErrOutcomeUnknown)
		wantError(t, err, context.Canceled)
	})
}

func TestRequestsInFlightAreLimited(t *testing.T) {
	for _, c := range []struct {
		method, path       string
		nodes, limit, want int
	}{
		{http.MethodPut, "config", 1, 0, 3},
		{http.MethodPut, "config", 2, 0, 6},
		{http.MethodGet, "agent/info", 1, 0, 3},
		{http.MethodGet, "config", 1, 0, 20},
		{http.MethodGet, "config", 1, 2, 2},
		{http.MethodPut, "config", 1, 8, 8},
	} {
		synctest.Test(t, func(t *testing.T) {
			open := make(chan struct{})
			server := &fake{respond: func(*http.Request) answer { <-open; return data("null") }}
			client := server.client(t, func(cfg *pve.Config) { cfg.MaxRequests = c.limit })
			var done atomic.Int32
			var wg sync.WaitGroup
			for i := range 20 {
				wg.Go(func() {
					if _, err := client.Do(t.Context(), c.method, fmt.Sprintf("/nodes/n%d/qemu/100/%s", i%c.nodes, c.path), nil); err == nil {
						done.Add(1)
					}
				})
			}
			synctest.Wait()
			equal(t, server.count(""), c.want)
			close(open)
			wg.Wait()
			equal(t, done.Load(), 20)
		})
	}
}

func TestRetryOutlastsALockButNotItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		put := func(server *fake) error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			c := server.client(t)
			return pve.Retry(ctx, pve.Contended, func() error { return c.Put(ctx, "/x", nil, nil) })
		}
		backup := refusal(500, "VM is locked (backup)")
		must(t, put(script(backup, refusal(500, "cluster not ready - no quorum?"), data("null"))))

		forever := script(backup)
		err := put(forever)
		wantError(t, err, pve.ErrConfigLocked, "backup")
		wantError(t, err, context.DeadlineExceeded)
		if n := forever.count(""); n < 10 || n > 40 {
			t.Errorf("%d tries in a minute", n)
		}

		hibernated := script(refusal(500, "VM is locked (suspended)"))
		wantError(t, put(hibernated), pve.ErrConfigLocked, "Resume")
		equal(t, hibernated.count(""), 1)
	})
}
