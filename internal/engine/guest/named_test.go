package guest_test

import (
	"fmt"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/internal/area/container"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func expectDrive(t *testing.T, r *engine.Resource, key string, parts ...string) {
	t.Helper()
	g := r.Server()
	for _, part := range parts {
		if !strings.Contains(g.Config[key]+",", part+",") || len(g.Pending) > 0 {
			t.Fatalf("%s is %q with %v pending, want %s", key, g.Config[key], g.Pending, part)
		}
	}
}

func byHand(t *testing.T, r *engine.Resource, method, call string, params pvesim.Params) {
	t.Helper()
	r.Sim.MustCall(t, method, fmt.Sprintf("/nodes/pve/%s/%d/%s", r.Server().Type, r.ID(), call), params)
	r.Sim.WaitForTasks()
}

func TestAVolumeExchangedByHandIsPutBack(t *testing.T) {
	for _, running := range []string{"true", "false"} {
		r := newVM(t).Set("running", running)
		ours, theirs := foreignVolume(t, r.Sim, "ours"), foreignVolume(t, r.Sim, "theirs")
		r.Set("disks.scsi1", fmt.Sprintf("{ volume = %q }", ours)).Set("disks.scsi2", `{ size = "1G" }`).Converge()
		own := r.State.Get("disks", "scsi2", "volume_id").Text()
		r.Set("disks.scsi2", fmt.Sprintf("{ volume = %q }", own)).Converge()

		byHand(t, r, "POST", "config", pvesim.Params{"scsi1": theirs, "scsi2": "local-lvm:1"})
		if plan := r.Converge(); !plan.Says("Detach scsi1") || !plan.Says("Detach scsi2") {
			t.Errorf("the plan was %q", plan.Actions())
		}
		expectDrive(t, r, "scsi1", ours)
		expectDrive(t, r, "scsi2", own)

		// A move gives it another name, but it is the same disk.
		byHand(t, r, "POST", "move_disk", pvesim.Params{"disk": "scsi2", "storage": "data", "delete": "1"})
		if plan := r.Plan(); plan.Action != engine.None {
			t.Errorf("a move by hand planned %q", plan.Actions())
		}
	}
}

func TestAnotherVolumeKeepsTheOptionsOfItsSlot(t *testing.T) {
	r := newVM(t)
	one, other := foreignVolume(t, r.Sim, "one"), foreignVolume(t, r.Sim, "other")
	r.Set("disks.scsi1", fmt.Sprintf("{ volume = %q }", one)).Converge()
	byHand(t, r, "POST", "config", pvesim.Params{"scsi1": one + ",backup=0"})
	r.Set("disks.scsi1.volume", fmt.Sprintf("%q", other)).Converge()
	expectDrive(t, r, "scsi1", other, "backup=0")
}

func TestAnUnplugThatIsRefusedFailsWithItsReasonAndIsThenMadeWithTheGuestOff(t *testing.T) {
	r := newVM(t)
	one, other := foreignVolume(t, r.Sim, "one"), foreignVolume(t, r.Sim, "other")
	r.Set("disks.scsi1", fmt.Sprintf("{ volume = %q }", one)).Converge()
	r.Sim.SetBehaviour(r.ID(), pvesim.Behaviour{HoldsDevices: true})
	expectFailure(t, r.Set("disks.scsi1.volume", fmt.Sprintf("%q", other)), "still busy in guest", "apply again")
	if plan := r.Converge(); !plan.Says("Restart: ") {
		t.Errorf("the plan was %q", plan.Actions())
	}
	expectDrive(t, r, "scsi1", other)
}

// A container forgets such a change, where a VM keeps it pending.
func TestAHotPlugThatAContainerRefusesIsMadeWithItOff(t *testing.T) {
	r := engine.New(t, quickSim(t), container.Kind{}, liveGuests["container"].config)
	r.Converge()
	r.Sim.Inject(pvesim.Fault{Kind: pvesim.FailBefore, Method: "PUT", Path: "/config", Status: 400, Message: "unable to hotplug net0: the link is busy"})
	expectFailure(t, r.Set("nics.net0.mtu", "1400").Set("allow_restart", "false"), "the link is busy", "allow_restart is false")
	if plan := r.Set("allow_restart", "null").Converge(); !plan.Says("Restart: for changing net0") || r.Server().Boots != 2 {
		t.Errorf("%d boots after the plan %q", r.Server().Boots, plan.Actions())
	}
	expectDrive(t, r, "net0", "mtu=1400")
}
