package pve_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"terraform.local/pve/proxmox/internal/pve"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func TestAGuestsPlaceOutlastsOnlyWritesThatMoveNoGuestAndNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &fake{respond: func(*http.Request) answer { return data(`[{"type":"qemu","vmid":100,"node":"pve"}]`) }}
		c, ctx := server.client(t), t.Context()
		fetchesAfter := func(paths ...string) int {
			for _, path := range paths {
				must(t, c.Post(ctx, path, nil, nil))
			}
			guest, err := c.LocateGuest(pve.Stale(ctx), 100)
			must(t, err)
			equal(t, guest.Path(), "/nodes/pve/qemu/100")
			return server.count("/cluster/resources")
		}
		equal(t, fetchesAfter(), 1)
		time.Sleep(time.Hour)
		equal(t, fetchesAfter(), 1)
		equal(t, fetchesAfter("/access/acl", "/cluster/ha/resources", "/cluster/ha/resources/vm:100", "/nodes/pve/qemu/100/firewall/rules"), 1)
		time.Sleep(11 * time.Second)
		equal(t, fetchesAfter(), 2)
		for i, path := range []string{"/nodes/pve/qemu/100", "/nodes/pve/qemu/100/migrate", "/nodes/pve/qemu/100/status/start", "/cluster/ha/resources/vm:100/migrate"} {
			equal(t, fetchesAfter(path), 3+i)
		}
		c.Forget()
		equal(t, fetchesAfter(), 7)
	})
}

func TestAGuestsIdentityIsReadWhereverOthersHaveLeftIt(t *testing.T) {
	sim := pvesim.Start(t, pvesim.Options{Nodes: 2})
	c := newClient(t, pve.Config{Endpoint: sim.Endpoint(), APIToken: pvesim.Token, CACertificate: sim.CACertificate()})
	sim.MustCall(t, "POST", "/nodes/pve/qemu", pvesim.Params{"vmid": "100"})
	before, err := c.GuestIdentity(t.Context(), 100)
	must(t, err)

	sim.MustCall(t, "POST", "/nodes/pve/qemu/100/migrate", pvesim.Params{"target": "pve2"})
	after, err := c.GuestIdentity(t.Context(), 100)
	must(t, err)
	equal(t, pve.SameGuest(after, before), true)

	sim.MustCall(t, "DELETE", "/nodes/pve2/qemu/100", nil)
	_, err = c.GuestIdentity(t.Context(), 100)
	wantError(t, err, pve.ErrGone, "no guest 100")
}
