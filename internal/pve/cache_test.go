package pve_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"terraform.local/pve/proxmox/internal/pve"
)

func TestEachListIsFetchedOnceUntilAWriteAffectsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &fake{respond: func(r *http.Request) answer {
			time.Sleep(time.Millisecond)
			if strings.Contains(r.URL.Path, "/tasks/") {
				return ended("OK")
			}
			return data("null")
		}}
		c, ctx := server.client(t), t.Context()
		fetches := func() []int {
			var wg sync.WaitGroup
			for range 100 {
				wg.Go(func() {
					_, _ = c.Version(ctx)
					_, _ = c.Resources(ctx)
					_, _ = c.Storages(ctx, "pve")
					_, _ = c.Bridges(ctx, "pve")
				})
			}
			wg.Wait()
			return []int{server.count("/version"), server.count("/resources"), server.count("format=1"), server.count("any_bridge")}
		}
		equal(t, fetches(), []int{1, 1, 1, 1})
		must(t, c.Post(ctx, "/nodes/pve/qemu/100/status/start", nil, nil))
		equal(t, fetches(), []int{1, 2, 1, 1})
		must(t, c.Post(ctx, "/nodes/pve/storage/local/download-url", nil, nil))
		equal(t, fetches(), []int{1, 2, 2, 1})
		must(t, c.Post(ctx, "/nodes/pve/qemu", nil, nil))
		equal(t, fetches(), []int{1, 3, 3, 1})
		task, _ := pve.ParseUPID(taskID)
		_, err := c.Wait(ctx, task)
		must(t, err)
		equal(t, fetches(), []int{1, 4, 4, 1})
		must(t, c.Put(ctx, "/cluster/sdn", nil, nil))
		equal(t, fetches(), []int{1, 5, 5, 2})
		c.Forget()
		equal(t, fetches(), []int{1, 6, 6, 3})
	})
}

func TestAReadAfterAWriteDoesNotJoinAnOlderFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &fake{}
		server.respond = func(*http.Request) answer {
			if server.count("") == 1 {
				time.Sleep(time.Second)
				return data("[]")
			}
			return data(`[{"poolid":"new"}]`)
		}
		c := server.client(t)
		go func() { _, _ = c.Pools(t.Context()) }()
		synctest.Wait()
		must(t, c.Post(t.Context(), "/pools", nil, nil))
		for range 2 {
			pools, err := c.Pools(t.Context())
			must(t, err)
			equal(t, pools, []string{"new"})
			time.Sleep(2 * time.Second)
		}
	})
}

func TestOneCallersCancellationDoesNotFailTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &fake{respond: func(r *http.Request) answer {
			time.Sleep(time.Second)
			return answer{status: 200, body: `{"data":[]}`, err: r.Context().Err()}
		}}
		c := server.client(t)
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, err := c.Pools(ctx)
		wantError(t, err, context.DeadlineExceeded)
		_, err = c.Pools(t.Context())
		must(t, err)
		equal(t, server.count(""), 1)
	})
}

func TestARefusalIsCachedButAFaultIsNot(t *testing.T) {
	server := script(answer{status: 595}, refusal(403, "Permission check failed"))
	c := server.client(t)
	for _, kind := range []error{pve.ErrUnreachable, pve.ErrForbidden, pve.ErrForbidden} {
		_, err := c.Storages(t.Context(), "pve")
		wantError(t, err, kind)
	}
	equal(t, server.count(""), 2)
}
