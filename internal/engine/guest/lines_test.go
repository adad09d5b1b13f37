package guest_test

import (
	"testing"

	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func TestALineWithTheValueThatTheGuestHasIsRecorded(t *testing.T) {
	r := newVM(t).Set("running", "false")
	r.Converge()
	byHand(t, r, "PUT", "config", pvesim.Params{"cores": "4"})
	r.Sim.ClearRequests()
	if plan := r.Set("cores", "4").Converge(); !plan.Says("Record the edit of cores") || len(r.Sim.Writes()) > 0 {
		t.Fatalf("the plan was %q, and wrote %v", plan.Actions(), r.Sim.Writes())
	}
	r.Set("cores", "null").Converge()
	if cores := r.Server().Config["cores"]; cores != "" {
		t.Fatalf("cores is still %s", cores)
	}

	// The same holds for a line that is deleted once somebody has reset its value.
	r.Set("cores", "4").Converge()
	byHand(t, r, "PUT", "config", pvesim.Params{"delete": "cores"})
	r.Set("cores", "null").Converge()
	byHand(t, r, "PUT", "config", pvesim.Params{"cores": "2"})
	if plan := r.Plan(); plan.Action != engine.None {
		t.Errorf("an option that is no longer written planned %s", engine.Show(plan.State.Get("cores")))
	}
}
