package guest_test

import (
	"sync"
	"testing"
	"time"

	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/internal/area/vm"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func TestSilentAgentsDoNotHideTheNewAddressOfAHealthyGuest(t *testing.T) {
	t.Parallel()
	sim := quickSim(t)
	healthy := engine.New(t, sim, vm.Kind{}, liveGuests["vm"].config).Set("nics.net0.mac", `"BC:24:11:00:00:09"`)
	healthy.Converge()
	silent := make([]*engine.Resource, 6)
	for i := range silent {
		silent[i] = engine.New(t, sim, vm.Kind{}, liveGuests["vm"].config).Set("wait_for", `"none"`)
		silent[i].Converge()
	}
	sim.SetBehaviour(healthy.ID(), pvesim.Behaviour{Interfaces: []pvesim.Interface{{Name: "eth0", MAC: "bc:24:11:00:00:09", Addresses: []string{"192.0.2.82/24"}}}})
	hang := sim.Inject(pvesim.Fault{Kind: pvesim.HangBefore, Path: "/agent/", Times: len(silent), For: 10 * time.Second})

	run := healthy.NewRun(0)
	var refreshes sync.WaitGroup
	for _, r := range silent {
		r.Import(r.ID()) // It has then never answered.
		refreshes.Go(func() { r.Refresh(run) })
	}
	refreshes.Wait()
	healthy.Refresh(run)
	if got := healthy.State.Get("ipv4_address").Text(); got != "192.0.2.82" || hang.Hits() != len(silent) {
		t.Errorf("the address is %s after %d silent agents", got, hang.Hits())
	}
}
