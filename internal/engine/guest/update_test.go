package guest_test

import (
	"fmt"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/internal/area/vm"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func TestAnApplyTakesNoActionThatItsPlanDidNotList(t *testing.T) {
	sim := pvesim.InProcess(t, pvesim.Options{TimeScale: 0.0002})
	r := engine.New(t, sim, vm.Kind{}, `
		running = false
		disks   = { scsi0 = { storage = "local-lvm", size = "1G" }, scsi1 = { storage = "local-lvm", size = "1G" } }`)
	r.Converge()
	plan := r.Set("disks.scsi0.storage", `"data"`).Plan()

	// The plan moves scsi0. Now scsi1 would have to move too.
	g := r.Server()
	sim.MustCall(t, "POST", fmt.Sprintf("/nodes/%s/qemu/%d/move_disk", g.Node, g.ID), pvesim.Params{"disk": "scsi1", "storage": "data", "delete": "1"})
	sim.WaitForTasks()
	sim.ClearRequests()

	err := r.TryApply(t.Context(), plan)
	if err == nil || !strings.Contains(err.Error(), "has changed since the plan") || !strings.Contains(err.Error(), "Move scsi1") || strings.Contains(err.Error(), "Move scsi0") {
		t.Errorf("want a refusal of scsi1's move, got %v", err)
	}
	if writes := sim.Writes(); len(writes) > 0 {
		t.Errorf("the apply wrote %v", writes)
	}
	r.Converge()
}
