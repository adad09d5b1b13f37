package access_test

import (
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func TestAPoolInUseIsNeitherRenamedNorDestroyed(t *testing.T) {
	t.Parallel()
	for user, call := range map[string]string{
		"guest 100": areatest.MakeVM + " pool=web", "pool web/inner": "POST /pools poolid=web/inner",
		"backup job nightly": "POST /cluster/backup id=nightly pool=web schedule=daily storage=local",
	} {
		t.Run(user, func(t *testing.T) {
			r := areatest.Simple(t)
			pool := r.Resource("pool")
			pool.Converge(config(`{"name": "web", "storages": ["local"]}`))
			r.Admin(call)
			r.Says(pool.PlanRun(config(`{"name": "shop"}`)).Diags, "ERROR: Pool web is still in use", user)
			r.WroteNothing(func() { r.Says(pool.Destroy(), "ERROR: Pool web is still in use", user) })
		})
	}
}

func TestARoleThatOthersUseIsNeitherRenamedNorDestroyed(t *testing.T) {
	r := areatest.Simple(t)
	role, renamed := r.Resource("role"), config(`{"name": "Viewer", "privileges": ["VM.Audit"]}`)
	role.Converge(config(`{"name": "Watcher", "privileges": ["VM.Audit"]}`))
	r.Admin("POST /access/groups groupid=ops", "PUT /access/acl path=/vms roles=Watcher groups=ops")
	r.WroteNothing(func() {
		r.Says(role.Destroy(), "ERROR: Role Watcher is still in use", "the ACL entry of ops on /vms")
		r.Says(role.Apply(renamed), "ERROR", "the ACL entry of ops on /vms", "Nothing was changed")
	})
	r.Admin("DELETE /access/groups/ops", "POST /access/roles roleid=Viewer")
	r.Says(role.Plan(renamed).Diags, "ERROR", "the name is taken")
	r.Admin("DELETE /access/roles/Viewer")
	role.Converge(renamed)
	if got := r.Look("/access/roles/Viewer & /access/roles/Watcher"); got != `{"VM.Audit":1}`+"\n"+`"absent"` {
		t.Fatalf("the roles are %s", got)
	}
}

func TestAnEntryStaysWithItsGuest(t *testing.T) {
	r := areatest.Simple(t)
	r.Admin("POST /access/groups groupid=ops")
	entry, text := r.Resource("acl"), config(`{"path": "/vms/100", "role": "PVEVMUser", "group": "ops"}`)
	run(t, entry, entry.PlanRun(text))
	r.Admin(areatest.MakeVM)
	r.Quiet(entry.PlanRun(text).Diags)

	r.Admin("DELETE /nodes/pve/qemu/100", areatest.MakeVM)
	r.WroteNothing(func() {
		r.Says(entry.ApplyRun(t.Context(), entry.PlanRun(text)), "WARNING", "another guest has the id 100")
	})
	r.Admin("PUT /access/acl path=/vms/100 roles=PVEVMUser groups=ops")
	run(t, entry, entry.PlanRun(option.Null()))
	if got := r.Look("/access/acl"); !strings.Contains(got, "/vms/100") {
		t.Fatalf("the new guest's entry is gone: %s", got)
	}
}

func TestARenameOfARoleThatFailsHalfwayIsFinished(t *testing.T) {
	r := areatest.Simple(t)
	role, renamed := r.Resource("role"), config(`{"name": "Viewer", "privileges": ["VM.Audit"]}`)
	role.Converge(config(`{"name": "Watcher", "privileges": []}`))
	r.Sim.Inject(pvesim.Fault{Kind: pvesim.FailBefore, Method: "DELETE", Message: "broken"})
	r.Says(role.ApplyRun(t.Context(), role.PlanRun(renamed)), "ERROR", "broken")
	run(t, role, role.PlanRun(renamed))
	r.Holds("/access/roles/Viewer & /access/roles/Watcher", `{"VM.Audit":1}`, "absent")
}
