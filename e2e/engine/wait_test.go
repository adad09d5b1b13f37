package engine_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func TestWaitingForBothKindsOfAddress(t *testing.T) {
	t.Parallel()
	const ipv4, ipv6 = "192.0.2.7", "2001:db8::7"
	reporting := func(addresses ...string) pvesim.Behaviour {
		return pvesim.Behaviour{Interfaces: []pvesim.Interface{{Name: "eth0", MAC: "bc:24:11:00:00:01", Addresses: append(addresses, "fe80::1/64")}}}
	}
	for name, k := range kinds {
		for late, first := range map[string]string{"IPv6": ipv4 + "/24", "IPv4": ipv6 + "/64"} {
			t.Run(name+"/"+late, func(t *testing.T) {
				t.Parallel()
				sim := quick(t, 1)
				sim.SetBehaviour(pvesim.EveryGuest, reporting(first))
				question := map[string]string{"vm": "/network-get-interfaces", "container": "/interfaces"}[name]
				sim.Inject(pvesim.Fault{Path: question, Skip: 3, Do: sync.OnceFunc(func() { sim.SetBehaviour(pvesim.EveryGuest, reporting(ipv4+"/24", ipv6+"/64")) })})
				r := engine.New(t, sim, k.kind, k.base).Set("nics", `{ net0 = { bridge = "vmbr0", mac = "BC:24:11:00:00:01" } }`).Set("wait_for", `"IPv4_and_IPv6"`)
				if name == "vm" {
					r.Set("agent", "true")
				}
				applyAndExpectBoth := func(plan engine.Plan) {
					t.Helper()
					if err := r.TryApply(context.Background(), plan); err != nil || r.State.Get("ipv4_address").Text() != ipv4 || r.State.Get("ipv6_address").Text() != ipv6 {
						t.Fatalf("%v: the state is %s", err, engine.Show(r.State))
					}
				}
				applyAndExpectBoth(r.Plan())

				sim.SetBehaviour(pvesim.EveryGuest, reporting(first))
				r.Import(r.ID()) // It forgets the other address.
				r.Run = r.NewRun(1)
				edit := map[string][]string{"vm": {"os_type", `"l24"`, `"other"`}, "container": {"console_mode", `"shell"`, `"console"`}}[name]
				r.Set("timeouts", `{ wait = "300ms" }`).Set(edit[0], edit[1])
				if err := r.TryApply(context.Background(), r.Plan()); err == nil || !strings.Contains(err.Error(), "reported no "+late+" address") {
					t.Fatalf("a rolling restart without an %s address: %v", late, err)
				}

				// An address that comes only with a restart is in the result of that apply.
				r.Run = nil
				plan := r.Set(edit[0], edit[2]).Plan()
				r.PlanUnknown(plan, edit[0])
				r.PlanUnknown(plan, "wait_for")
				sim.SetBehaviour(pvesim.EveryGuest, reporting(ipv4+"/24", ipv6+"/64"))
				applyAndExpectBoth(plan)
			})
		}
	}
}
