package pve_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"terraform.local/pve/proxmox/internal/pve"
)

var distrust = answer{status: 596, reason: "596 tls_process_server_certificate: certificate verify failed"}

// failingFor gives one answer until the time has passed, and then succeeds.
func failingFor(d time.Duration, failure answer) *fake {
	end := time.Now().Add(d)
	return &fake{respond: func(*http.Request) answer {
		if time.Now().Before(end) {
			return failure
		}
		return data("null")
	}}
}

func TestAWriteWaitsUntilTheEndpointHasLearntANodesNewCertificate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		must(t, failingFor(65*time.Second, distrust).client(t).Post(t.Context(), "/nodes/pve2/qemu", nil, nil))
	})
}

func TestANodeThatStaysDistrustedIsWaitedForOnceAndAgainAfterAChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := failingFor(150*time.Second, distrust)
		c := f.client(t)
		get := func() error { return c.Get(t.Context(), "/nodes/pve2/status", nil, nil) }
		wantError(t, get(), pve.ErrOffline, "certificate verify failed", "systemctl restart pveproxy")
		sent := f.count("")
		wantError(t, get(), pve.ErrUnreachable)
		equal(t, f.count(""), sent+1)
		must(t, c.ChangingCertificate(func() error { return nil }))
		must(t, get())
	})
}

func TestOnlyAChangeOfCertificateMakesOtherRequestsWaitForTheEndpoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := failingFor(20*time.Second, refusedConnection).client(t)
		post := func() error { return c.Post(t.Context(), "/pools", nil, nil) }
		wantError(t, post(), pve.ErrUnreachable)
		go func() { _ = c.ChangingCertificate(func() error { time.Sleep(time.Second); return nil }) }()
		synctest.Wait()
		must(t, post())
	})
}

func TestAWriteThatMayHaveRunIsNotSentAgainDuringAChangeOfCertificate(t *testing.T) {
	f := script(droppedConnection)
	c := f.client(t)
	wantError(t, c.ChangingCertificate(func() error { return c.Post(t.Context(), "/pools", nil, nil) }), pve.ErrOutcomeUnknown)
	equal(t, f.count(""), 1)
}
