package access_test

import (
	"fmt"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/option"
)

const manyEntries = 12

func entryOn(guest int) option.Value {
	return config(fmt.Sprintf(`{"path": "/vms/%d", "role": "PVEVMUser", "group": "ops"}`, 100+guest))
}

// grantMany creates an entry on each of many guests, in one run, for a group that the login is not in.
func grantMany(r *areatest.Rig) (entries []*areatest.Instance) {
	r.Admin("POST /access/groups groupid=ops")
	for i := range manyEntries {
		r.Admin(fmt.Sprint("POST /nodes/pve/qemu vmid=", 100+i))
	}
	for i := range manyEntries {
		entries = append(entries, r.Resource("acl"))
		r.Quiet(entries[i].Apply(entryOn(i)))
	}
	return entries
}

func TestARefreshReadsTheListOfEntriesOnce(t *testing.T) {
	r := areatest.Simple(t)
	entries := grantMany(r)
	r.Connect(areatest.AsToken)
	r.Sim.ClearRequests()
	for i, entry := range entries {
		entry.Settled(entryOn(i))
	}
	r.ReadAtMost(1, "/access/acl")
}

func TestAnEntryLeavesTheStateOnlyIfAFreshListLacksIt(t *testing.T) {
	r := areatest.Simple(t)
	entries := grantMany(r)
	r.Admin("PUT /access/acl path=/vms/101 roles=PVEVMUser groups=ops delete=1", "PUT /access/acl path=/vms/102 roles=PVEVMUser groups=ops delete=1")
	r.Connect(areatest.AsToken)
	entries[0].Settled(entryOn(0))
	r.Admin("PUT /access/acl path=/vms/101 roles=PVEVMUser groups=ops")
	entries[1].Settled(entryOn(1))
	if r.Quiet(entries[2].Refresh()); !entries[2].State.IsNull() {
		t.Error("a revoked entry is still in state")
	}
}

func TestEntriesOfAnotherGroupDoNotEachReadTheLoginsRights(t *testing.T) {
	r := areatest.Simple(t)
	entries := grantMany(r)
	r.ReadAtMost(1, "/access/roles")
	r.ReadAtMost(1+2*manyEntries, "/access/acl") // before and after each write
	r.Sim.ClearRequests()
	for _, entry := range entries {
		r.Quiet(entry.Destroy())
	}
	r.ReadAtMost(1, "/access/roles")
}

func TestJoiningTheGroupAfterThePlanStillStopsALockout(t *testing.T) {
	r := areatest.Simple(t)
	r.Admin("POST /access/groups groupid=ops")
	entry := r.Resource("acl")
	plan := entry.Plan(config(`{"path": "/access", "role": "NoAccess", "group": "ops"}`))
	r.Quiet(plan.Diags)
	r.Admin("PUT /access/users/terraform@pve groups=ops")
	r.WroteNothing(func() { r.Says(entry.CarryOut(t.Context(), plan), "ERROR", "could not undo") })
}
