package snapshot_test

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

const (
	makeVM   = "POST /nodes/pve/qemu vmid=100 scsi0=local-lvm:1"
	removeVM = "DELETE /nodes/pve/qemu/100"
	list     = "/nodes/pve/qemu/100/snapshot"
)

var clean = areatest.Value(`{"vm_id": 100, "name": "clean"}`)

func taken(t *testing.T) *areatest.Instance {
	r := areatest.Simple(t)
	r.Admin(makeVM)
	it := r.Resource("snapshot")
	it.Converge(clean)
	return it
}

func TestAPlanWarnsOfASnapshotThatGoes(t *testing.T) {
	it := taken(t)
	it.Says(it.PlanRun(option.Null()).Diags, "WARNING", "Snapshot clean of guest 100: it will be deleted")
	it.Tainted = true
	it.Says(it.PlanRun(clean).Diags, "WARNING", "it will be deleted")
}

func TestNoSnapshotIsTakenOfAnotherGuest(t *testing.T) {
	it := taken(t)
	it.Admin(removeVM, makeVM)
	it.WroteNothing(func() {
		it.Says(it.ApplyRun(t.Context(), it.PlanRun(clean)), "WARNING", "another guest has the id 100 now")
		it.Says(it.PlanReplacement(clean).Diags, "ERROR", "another guest")
		it.Says(it.PlanRun(clean.With(option.Of("other"), "name")).Diags, "ERROR", "another guest")
		if diags := it.Destroy(); areatest.Failed(diags) || !it.State.IsNull() {
			t.Fatal(areatest.Render(diags))
		}
	})
}

func TestAnotherGuestsSnapshotOfTheSameSecondIsNotDeleted(t *testing.T) {
	it := taken(t)
	plan, times := it.PlanRun(option.Null()), areatest.Must(it.Sim.SnapshotTimes(100))
	it.Admin(removeVM, makeVM, "POST "+list+" snapname=clean")
	areatest.Must(0, it.Sim.Backdate(100, times))
	it.WroteNothing(func() { it.Says(it.ApplyRun(t.Context(), plan), "left alone") })
}

func TestASnapshotIsDeletedAfterItsGuestsUUIDWasEdited(t *testing.T) {
	it := taken(t)
	it.Admin("PUT /nodes/pve/qemu/100/config smbios1=uuid=00000000-0000-4000-8000-00000000000a")
	if it.ApplyRun(t.Context(), it.PlanRun(option.Null())); strings.Contains(it.Look(list), "clean") {
		t.Fatal("it is still there")
	}
}

func TestAnUnknownGuestIDKeepsTheSnapshot(t *testing.T) {
	it := taken(t)
	if plan := it.PlanRun(clean.With(option.Unknown(), "vm_id")); plan.Replaces || areatest.Failed(plan.Diags) {
		t.Fatal(plan.Reply)
	}
	it.WroteNothing(func() { it.Converge(clean) })
}

func TestThePrivateStateOfTheFirstReleaseIsRead(t *testing.T) {
	it := taken(t)
	it.Converge(clean.With(option.Of("text"), "description"))
	it.Private = areatest.Must(json.Marshal(map[string][]byte{"described": []byte("true")}))
	if it.Converge(clean); strings.Contains(it.Look(list), "text") {
		t.Fatal("the description stayed")
	}
}

func TestAnInterruptedCreationDoesNotTakeAStrangersSnapshot(t *testing.T) {
	for name, killed := range map[string]bool{"interrupted": false, "killed": true} {
		t.Run(name, func(t *testing.T) {
			r := areatest.Simple(t)
			r.Admin(makeVM)
			it := r.Resource("snapshot")
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			r.Sim.Inject(pvesim.Fault{Kind: pvesim.DropBefore, Method: http.MethodPost, Do: cancel})
			r.Says(it.CarryOut(ctx, it.Plan(clean)), "ERROR")
			if it.Tainted = true; killed {
				it = r.Resource("snapshot")
			}
			r.Admin("POST " + list + " snapname=clean")
			r.WroteNothing(func() {
				r.Says(it.ApplyRun(t.Context(), it.PlanRun(clean)), "ERROR", "exists already")
				it.Destroy()
			})
		})
	}
}
