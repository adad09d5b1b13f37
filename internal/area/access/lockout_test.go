package access_test

import (
	"strings"
	"sync"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

const (
	everything = "/access/acl & /access/roles & /access/groups & /access/users full=1 & /pools"
	dropAdmin  = "PUT /access/acl path=/ roles=Administrator users=terraform@pve delete=1"
	ownEntry   = "/,terraform@pve,Administrator"
)

// The ways in which the login can come by its rights.
var (
	viaRole = areatest.Calls("POST /access/roles roleid=Own privs=Sys.Modify,Sys.Audit,Permissions.Modify,User.Modify",
		"PUT /access/acl path=/ roles=Own users=terraform@pve", dropAdmin)
	viaGroup = areatest.Calls("POST /access/groups groupid=admins", "PUT /access/users/terraform@pve groups=admins",
		"PUT /access/acl path=/ roles=Administrator groups=admins", dropAdmin)
	separated = areatest.Calls("PUT /access/acl path=/ roles=Administrator tokens=terraform@pve!tf", "PUT /access/users/terraform@pve/token/tf privsep=1")
)

// imported returns a resource for an object that is there, or a new one if the id is "".
func imported(r *areatest.Rig, name, id string) *areatest.Instance {
	it := r.Resource(name)
	if id != "" {
		r.Quiet(it.Import(id))
	}
	return it
}

// config reads JSON. "" destroys.
func config(text string) option.Value {
	if text == "" {
		return option.Null()
	}
	return areatest.Value(text)
}

// run plans and applies, and expects success and an empty plan.
func run(t *testing.T, it *areatest.Instance, plan areatest.RunPlan) {
	t.Helper()
	if diags := it.ApplyRun(t.Context(), plan); areatest.Failed(diags) {
		t.Fatalf("the run fails:\n%s", areatest.Render(diags))
	}
	if next := it.PlanRun(plan.Config); !next.IsEmpty() {
		t.Fatalf("the next plan is not empty: %s", next.Reply)
	}
}

func TestAnEditThatCannotBeUndoneIsRefusedInThePlanAndAtTheApply(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		setup                  []string
		kind, id, config, says string
	}{
		"destroying the entry":   {nil, "acl", ownEntry, "", "Permissions.Modify on /,"},
		"a weaker role":          {nil, "acl", ownEntry, `{"path": "/", "role": "PVEAuditor", "user_id": "terraform@pve"}`, "Permissions.Modify on /,"},
		"a narrower path":        {nil, "acl", ownEntry, `{"path": "/vms", "role": "Administrator", "user_id": "terraform@pve"}`, "Permissions.Modify on /,"},
		"not propagating":        {nil, "acl", ownEntry, `{"path": "/", "role": "Administrator", "user_id": "terraform@pve", "propagate": false}`, "Permissions.Modify on /access"},
		"a deeper entry":         {nil, "acl", "", `{"path": "/vms/100", "role": "PVEAuditor", "user_id": "terraform@pve"}`, "Permissions.Modify on /vms/100"},
		"NoAccess beside it":     {nil, "acl", "", `{"path": "/", "role": "NoAccess", "user_id": "terraform@pve"}`, "Permissions.Modify on /,"},
		"hiding the group":       {viaGroup, "acl", "", `{"path": "/", "role": "PVEAuditor", "user_id": "terraform@pve"}`, "Permissions.Modify on /,"},
		"NoAccess for the group": {viaGroup, "acl", "", `{"path": "/storage", "role": "NoAccess", "group": "admins"}`, "Permissions.Modify on /storage"},
		"the token's entry":      {separated, "acl", "/,terraform@pve!tf,Administrator", "", "Permissions.Modify on /,"},
		"its user's entry":       {separated, "acl", ownEntry, "", "Permissions.Modify on /,"},
		"a privilege":            {viaRole, "role", "Own", `{"name": "Own", "privileges": ["Sys.Audit", "Permissions.Modify"]}`, "Sys.Modify on /access"},
		"destroying the group":   {viaGroup, "group", "admins", "", "Permissions.Modify on /"},
		"renaming the group":     {viaGroup, "group", "admins", `{"name": "other"}`, "Permissions.Modify on /"},
		"leaving the group":      {viaGroup, "user", "terraform@pve", `{"user_id": "terraform@pve", "groups": []}`, "User.Modify"},
		"disabling the user":     {nil, "user", "terraform@pve", `{"user_id": "terraform@pve", "enabled": false}`, "disabled"},
		"expiring the user":      {nil, "user", "terraform@pve", `{"user_id": "terraform@pve", "expires": "2001-01-01"}`, "expired"},
		"renaming the user":      {nil, "user", "terraform@pve", `{"user_id": "other@pve"}`, "user would be removed"},
		"destroying the user":    {nil, "user", "terraform@pve", "", "user would be removed"},
		"separating the token":   {nil, "user_token", "terraform@pve!tf", `{"user_id": "terraform@pve", "name": "tf", "privilege_separation": true}`, "User.Modify"},
		"expiring the token":     {nil, "user_token", "terraform@pve!tf", `{"user_id": "terraform@pve", "name": "tf", "expires": "2001-01-01"}`, "expired"},
		"renaming the token":     {nil, "user_token", "terraform@pve!tf", `{"user_id": "terraform@pve", "name": "other"}`, "token would be removed"},
	} {
		t.Run(name+"/plan", func(t *testing.T) {
			r := areatest.Simple(t)
			r.Admin(c.setup...)
			r.Says(imported(r, c.kind, c.id).PlanRun(config(c.config)).Diags, "ERROR", "would lock the provider out", c.says)
		})
		t.Run(name+"/apply", func(t *testing.T) {
			r := areatest.New(t, pvesim.Options{}, areatest.AsRoot)
			r.Admin(c.setup...)
			it := imported(r, c.kind, c.id)
			plan := it.PlanRun(config(c.config))
			if areatest.Failed(plan.Diags) {
				t.Fatalf("root is refused: %s", areatest.Render(plan.Diags))
			}
			r.Connect(areatest.AsToken)
			r.WroteNothing(func() { r.Says(it.ApplyRun(t.Context(), plan), "ERROR", c.says) })
		})
	}
}

func TestAnEditThatCanBeUndoneIsMade(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		setup                  []string
		kind, id, config, fact string
	}{
		"another role":    {viaRole, "acl", "/,terraform@pve,Own", `{"path": "/", "role": "Administrator", "user_id": "terraform@pve"}`, `[{"path":"/","propagate":1,"roleid":"Administrator","type":"user","ugid":"terraform@pve"}]`},
		"another subject": {viaGroup, "acl", "/,admins,Administrator", `{"path": "/", "role": "Administrator", "user_id": "terraform@pve"}`, `[{"path":"/","propagate":1,"roleid":"Administrator","type":"user","ugid":"terraform@pve"}]`},
		"a wider path": {areatest.Calls("PUT /access/acl path=/vms/100 roles=PVEVMAdmin users=terraform@pve"), "acl", "/vms/100,terraform@pve,PVEVMAdmin",
			`{"path": "/vms", "role": "Administrator", "user_id": "terraform@pve"}`, `"path":"/vms",`},
		"a deeper entry with VM.Allocate": {nil, "acl", "", `{"path": "/vms/100", "role": "PVEVMAdmin", "user_id": "terraform@pve"}`, "PVEVMAdmin\",\"type"},
		"a deeper entry in a pool": {areatest.Calls("POST /pools poolid=web", areatest.MakeVM+" pool=web"), "acl", "",
			`{"path": "/vms/100", "role": "PVEAuditor", "user_id": "terraform@pve"}`, "PVEAuditor\",\"type"},
		"NoAccess for a token that is not separated": {nil, "acl", "", `{"path": "/", "role": "NoAccess", "token_id": "terraform@pve!tf"}`, "NoAccess\",\"type"},
		"an entry over one that is not listed": {areatest.Calls("PUT /access/acl path=/vms roles=PVEVMAdmin users=terraform@pve", "PUT /access/acl path=/vms/100 roles=PVEVMAdmin users=terraform@pve", dropAdmin),
			"acl", "/vms/100,terraform@pve,PVEVMAdmin", "", `[{"path":"/vms","propagate":1,"roleid":"PVEVMAdmin","type":"user","ugid":"terraform@pve"}]`},
		"a privilege":     {viaRole, "role", "Own", `{"name": "Own", "privileges": ["Sys.Modify"]}`, `"privs":"Sys.Modify"`},
		"a later expiry":  {nil, "user", "terraform@pve", `{"user_id": "terraform@pve", "expires": "2100-01-01"}`, `"expire":4102444800`},
		"joining a token": {separated, "user_token", "terraform@pve!tf", `{"user_id": "terraform@pve", "name": "tf", "privilege_separation": false}`, `"privsep":0,"tokenid":"tf"}],"userid":"terraform@pve"`},
	} {
		t.Run(name, func(t *testing.T) {
			r := areatest.Simple(t)
			r.Admin(c.setup...)
			it := imported(r, c.kind, c.id)
			run(t, it, it.PlanRun(config(c.config)))
			r.Holds(everything, c.fact)
		})
	}
}

func TestTheOwnTokenIsNotReplaced(t *testing.T) {
	r := areatest.Simple(t)
	token := imported(r, "user_token", "terraform@pve!tf")
	r.Says(token.PlanReplacement(config(`{"user_id": "terraform@pve", "name": "tf"}`)).Diags, "ERROR", "would lock the provider out")
}

func TestRootCannotDisableItself(t *testing.T) {
	r := areatest.New(t, pvesim.Options{}, areatest.AsRoot)
	r.Says(imported(r, "user", "root@pam").PlanRun(config(`{"user_id": "root@pam", "enabled": false}`)).Diags, "ERROR", "would be disabled")
}

func TestEditsThatAreHarmlessAloneAreNotBothMade(t *testing.T) {
	r := areatest.Simple(t)
	r.Admin(viaRole[:2]...)
	entries := []*areatest.Instance{imported(r, "acl", ownEntry), imported(r, "acl", "/,terraform@pve,Own")}
	r.Quiet(entries[0].Plan(option.Null()).Diags)
	r.Says(entries[1].Plan(option.Null()).Diags, "ERROR", "would lock the provider out")

	plans := []areatest.RunPlan{entries[0].PlanRun(option.Null()), entries[1].PlanRun(option.Null())}
	r.Connect(areatest.AsToken)
	var both sync.WaitGroup
	for i, it := range entries {
		both.Go(func() { it.CarryOut(t.Context(), plans[i].Plan) })
	}
	both.Wait()
	if left := r.Look("/access/acl"); strings.Count(left, "roleid") != 1 {
		t.Fatalf("one entry must be left: %s", left)
	}
}

func TestTheOldEntryIsRevokedByTheNextRunIfTheFirstFails(t *testing.T) {
	t.Parallel()
	const before, after = `{"path": "/", "role": "Own", "user_id": "terraform@pve"}`, `{"path": "/", "role": "Administrator", "user_id": "terraform@pve"}`
	for name, c := range map[string]struct {
		skip       int
		next, role string
	}{"at the grant": {0, after, "Administrator"}, "at the revocation": {1, after, "Administrator"}, "and is taken back": {0, before, "Own"}} {
		t.Run(name, func(t *testing.T) {
			r := areatest.Simple(t)
			r.Admin(viaRole...)
			it := imported(r, "acl", "/,terraform@pve,Own")
			r.Sim.Inject(pvesim.Fault{Kind: pvesim.FailBefore, Method: "PUT", Skip: c.skip, Times: pvesim.Always, Message: "broken"})
			r.Says(it.ApplyRun(t.Context(), it.PlanRun(config(after))), "ERROR", "broken")
			r.Sim.ClearFaults()
			run(t, it, it.PlanRun(config(c.next)))
			r.Holds("/access/acl", `[{"path":"/","propagate":1,"roleid":"`+c.role+`","type":"user","ugid":"terraform@pve"}]`)
		})
	}
}
