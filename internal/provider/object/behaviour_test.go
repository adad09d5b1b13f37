package object_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func simple(t *testing.T) *rig { return newRig(t, pvesim.Options{}, asToken) }

func (r *rig) wroteNothing(during func()) {
	r.t.Helper()
	if writes := r.writes(during); writes != nil {
		r.t.Fatalf("it wrote %v", writes)
	}
}

func TestWhatIsNeverWrittenIsReportedAndLeftAlone(t *testing.T) {
	r := simple(t)
	user := r.resource("user")
	user.converge(value(`{"user_id": "ops@pve", "comment": "a"}`))
	r.admin("PUT /access/users/ops@pve email=ops@example.com enable=0")
	user.converge(value(`{"user_id": "ops@pve"}`))
	r.holds("/access/users/ops@pve", `{"email":"ops@example.com","enable":0`)
	if got := user.state.Get("email").Text(); got != "ops@example.com" {
		t.Fatalf("email is %q in state", got)
	}
	r.admin("PUT /access/users/ops@pve comment=later")
	r.wroteNothing(func() { user.converge(value(`{"user_id": "ops@pve"}`)) })
}

func TestAnImportKeepsWhatTheConfigurationLeavesOut(t *testing.T) {
	r := simple(t)
	r.admin("PUT /storage/local nodes=pve prune-backups=keep-last=3")
	local := r.resource("storage")
	r.quiet(local.importing("local"))
	r.wroteNothing(func() { local.converge(value(`{"name": "local", "dir": {"path": "/var/lib/vz"}}`)) })
	local.converge(value(`{"name": "local", "dir": {"path": "/var/lib/vz", "keep_daily": 7}}`))
	r.holds("/storage/local", "keep-last=3", "keep-daily=7", "snippets")
}

func TestAnotherSpellingPlansNothing(t *testing.T) {
	for kind, spellings := range map[string][2]string{
		"user":           {`{"user_id": "a@pve", "expires": "2040-01-02", "comment": "a\nb"}`, `{"user_id": "a@pve", "expires": "2040-01-02T02:00:00+02:00", "comment": "a \r\nb\n"}`},
		"acl":            {`{"path": "/vms", "role": "NoAccess", "user_id": "terraform@pve"}`, `{"path": "/vms/", "role": "NoAccess", "user_id": "terraform@pve", "propagate": true}`},
		"firewall_ipset": {`{"name": "a1", "entry": [{"cidr": "::1"}, {"cidr": "10.0.0.1"}]}`, `{"name": "A1", "entry": [{"cidr": "10.0.0.1/32"}, {"cidr": "0::1"}]}`},
		"firewall_rules": {`{"rule": [{"direction": "in", "action": "DROP", "macro": "SSH"}]}`, `{"rule": [{"direction": "IN", "action": "drop", "macro": "ssh", "log": "nolog"}]}`},
	} {
		t.Run(kind, func(t *testing.T) {
			it := simple(t).resource(kind)
			it.converge(value(spellings[0]))
			it.settled(value(spellings[1]))
		})
	}
}

func TestWritingOneRivalResetsTheOther(t *testing.T) {
	r := simple(t)
	r.admin("POST /cluster/backup id=old schedule=daily all=1 exclude=100 prune-backups=keep-all=1")
	job := r.resource("backup_job")
	r.quiet(job.importing("old"))
	job.converge(value(`{"name": "old", "schedule": "daily", "vm_ids": [100], "keep_last": 2}`))
	r.holds("/cluster/backup/old", `{"enabled":1,"id":"old","prune-backups":{"keep-last":"2"},"schedule":"daily","type":"vzdump","vmid":"100"}`)
}

func TestOnlyWhatProxmoxCannotChangeReplaces(t *testing.T) {
	it := simple(t).resource("storage")
	it.converge(value(`{"name": "a1", "dir": {"path": "/a"}}`))
	for config, want := range map[string]bool{
		`{"name": "a2", "dir": {"path": "/a"}}`:                 true,
		`{"name": "?", "dir": {"path": "/a"}}`:                  true,
		`{"name": "a1", "dir": {"path": "/b"}}`:                 true,
		`{"name": "a1", "btrfs": {"path": "/a"}}`:               true,
		`{"name": "a1", "dir": {"path": "/a/", "shared": "?"}}`: false,
		`{"name": "a1", "nodes": ["?"], "dir": {"path": "/a"}}`: false,
	} {
		if p := it.plan(value(config)); failed(p.diags) || len(p.replace) > 0 != want {
			t.Errorf("%s replaces because of %v %s", config, p.replace, render(p.diags))
		}
	}
}

func TestDestroyingAStorageKeepsItsData(t *testing.T) {
	r := simple(t)
	it, config := r.resource("storage"), value(`{"name": "extra", "dir": {"path": "/a"}}`)
	it.converge(config)
	r.admin(makeVM + " scsi0=extra:1")
	r.quiet(it.destroy())
	it.converge(config)
	r.holds("/nodes/pve/storage/extra/content", "vm-100-disk-0")
}

func TestAWriteOnlySecretIsSentWhenItsVersionChanges(t *testing.T) {
	r := simple(t)
	it := r.resource("storage")
	for _, step := range [][2]string{
		{`"password_wo": "first-secret"`, "first-secret"},
		{`"password_wo": "second-secret", "domain": "corp"`, "first-secret"},
		{`"password_wo": "second-secret", "password_wo_version": 2`, "second-secret"},
		{`"password": "plain-secret"`, "plain-secret"},
		{`"domain": "corp"`, "plain-secret"},
	} {
		it.converge(value(`{"name": "smb", "cifs": {"server": "nas", "share": "a", ` + step[0] + `}}`))
		if got := r.sim.StorageSecret("smb", "password"); got != step[1] || !it.state.Get("cifs", "password_wo").IsNull() {
			t.Fatalf("after %s the password is %q, and state has %v", step[0], got, it.state.Get("cifs"))
		}
	}
}

func TestAPasswordIsChangedOnlyByALoginWithOne(t *testing.T) {
	r := simple(t)
	user, changed := r.resource("user"), value(`{"user_id": "ops@pve", "password_wo": "second-secret", "password_wo_version": 2}`)
	user.converge(value(`{"user_id": "ops@pve", "password_wo": "first-secret"}`))
	r.admin("POST /access/ticket username=ops@pve password=first-secret")
	r.says(user.plan(changed).diags, "ERROR", "a token cannot change a password", "pveum passwd ops@pve")
	r.connect(asUser)
	user.converge(changed)
	r.admin("POST /access/ticket username=ops@pve password=second-secret")
}

func TestATokensValueLogsInAndSurvivesUpdates(t *testing.T) {
	r := simple(t)
	token := r.resource("user_token")
	token.converge(value(`{"user_id": "terraform@pve", "name": "ci"}`))
	token.converge(value(`{"user_id": "terraform@pve", "name": "ci", "privilege_separation": false}`))
	r.connect(`"api_token": "` + token.state.Get("value").Text() + `"`)
	r.resource("group").converge(value(`{"name": "ops"}`))
	r.says(token.plan(option.Null()).diags, "WARNING", "the provider logs in with it")
}

func TestAnEphemeralTokenHasOnlyItsRolesAndIsRemoved(t *testing.T) {
	r := simple(t)
	const name = "proxmox_user_token"
	schema, opener, before := r.schemas.EphemeralResourceSchemas[name], r.server, r.look("/access/users/terraform@pve & /access/acl")
	open := func(role string) *tfprotov6.OpenEphemeralResourceResponse {
		config := encode(schema, value(`{"user_id": "terraform@pve", "roles": {"/pool": "`+role+`"}}`))
		return must(opener.OpenEphemeralResource(t.Context(), &tfprotov6.OpenEphemeralResourceRequest{TypeName: name, Config: config}))
	}
	r.says(open("Missing").Diagnostics, "role 'Missing' does not exist")
	opened := open("PVEPoolAdmin")
	r.quiet(opened.Diagnostics)
	r.connect(`"api_token": "` + decode(schema, opened.Result).Get("value").Text() + `"`)
	r.resource("pool").converge(value(`{"name": "web"}`))
	r.says(r.resource("group").apply(value(`{"name": "ops"}`)), "Group.Allocate")
	r.quiet(must(opener.CloseEphemeralResource(t.Context(), &tfprotov6.CloseEphemeralResourceRequest{TypeName: name, Private: opened.Private})).Diagnostics)
	if after := r.look("/access/users/terraform@pve & /access/acl"); after != before {
		t.Fatalf("left behind:\n%s", after)
	}
}

func TestALostAnswerNeitherOrphansNorRepeats(t *testing.T) {
	r := simple(t)
	pool := r.resource("pool")
	r.sim.Inject(pvesim.Fault{Kind: pvesim.DropAfter, Method: http.MethodPost})
	pool.converge(value(`{"name": "web", "storages": ["local"]}`))
	r.sim.Inject(pvesim.Fault{Kind: pvesim.FailAfter, Method: http.MethodPut})
	pool.converge(value(`{"name": "web", "storages": ["local", "data"]}`))
	r.sim.Inject(pvesim.Fault{Kind: pvesim.FailAfter, Method: http.MethodDelete})
	r.quiet(pool.destroy())

	token := r.resource("user_token")
	r.sim.Inject(pvesim.Fault{Kind: pvesim.DropAfter, Method: http.MethodPost})
	if diags := token.apply(value(`{"user_id": "terraform@pve", "name": "ci"}`)); !failed(diags) || token.state.IsNull() {
		t.Fatalf("a token whose secret was lost must fail and stay in state, to be replaced: %s", render(diags))
	}
}

func TestAFailedReadKeepsTheObjectInState(t *testing.T) {
	r := simple(t)
	it := r.resource("sdn_zone")
	it.converge(value(`{"name": "lab", "simple": {}}`))
	r.connect(`"api_token": "` + r.sim.NewToken(t, "blind", map[string]string{"/pool": "PVEAuditor"}) + `"`)
	if diags := it.refresh(); !failed(diags) || it.state.IsNull() {
		t.Fatalf("a zone that cannot be seen left state: %s", render(diags))
	}
}

func TestAHeldLockIsWaitedFor(t *testing.T) {
	r := simple(t)
	release := must(r.sim.HoldClusterLock("file-user_cfg"))
	r.sim.Inject(pvesim.Fault{Method: http.MethodPost, Skip: 1, Do: release})
	r.resource("group").converge(value(`{"name": "ops"}`))
}

func TestAPoolTakesNoUnknownStorageAndKeepsItsGuests(t *testing.T) {
	r := simple(t)
	pool := r.resource("pool")
	r.wroteNothing(func() {
		r.says(pool.apply(value(`{"name": "web", "storages": ["locl"]}`)), `no storage "locl"`, "local-lvm")
	})
	pool.converge(value(`{"name": "web", "storages": ["local"]}`))
	r.admin(makeVM + " pool=web")
	r.wroteNothing(func() { r.says(pool.destroy(), "still holds the guests 100") })
}

func TestHAKeepsARunningGuestRunning(t *testing.T) {
	r := simple(t)
	r.admin(makeVM, "POST /nodes/pve/qemu/100/status/start")
	it, config := r.resource("ha_resource"), value(`{"vm_id": 100}`)
	it.converge(config)
	r.holds("/cluster/ha/resources/100", `"state":"started"`)
	r.admin("POST /nodes/pve/qemu/100/status/stop")
	it.settled(config)
	r.says(r.resource("ha_resource").apply(value(`{"vm_id": 200}`)), "there is no guest 200")
	r.says(r.resource("ha_rule").apply(value(`{"name": "r1", "vm_ids": [100, 200], "node_affinity": {"nodes": {"pve": 1}}}`)), "guest 200 is not under HA")
}

func TestAReplicationJobThatTurnedRoundPlansNothing(t *testing.T) {
	r := newRig(t, pvesim.Options{Nodes: 2}, asToken)
	r.admin("POST /storage storage=tank type=zfspool pool=tank", makeVM+" scsi0=tank:1")
	job, config := r.resource("replication_job"), value(`{"vm_id": 100, "target": "pve2"}`)
	job.converge(config)
	r.admin("POST /nodes/pve/qemu/100/migrate target=pve2")
	r.holds("/cluster/replication/100-0", `"target":"pve"`)
	job.settled(config)
}

func TestAnHAGroupThatAnUpgradeTurnedIntoARuleSaysSo(t *testing.T) {
	r := simple(t)
	group := r.resource("ha_group")
	group.state = value(`{"id": "near", "name": "near", "nodes": {"pve": 1}}`)
	r.says(group.plan(value(`{"name": "near", "nodes": {"pve": 1}}`)).diags, "ERROR", "ha-group-NAME")
	r.quiet(group.destroy())
}

func TestDataSourcesListWhatIsThere(t *testing.T) {
	r := simple(t)
	r.admin("POST /pools poolid=web comment=Web", "PUT /pools poolid=web storage=local", makeVM+" pool=web",
		"POST /access/groups groupid=ops", "POST /access/users userid=a@pve groups=ops expire=2209075200",
		"POST /cluster/sdn/zones zone=lab type=simple", "POST /cluster/sdn/vnets vnet=dmz zone=lab vlanaware=1", applySDN)
	for name, c := range map[string]struct{ arguments, first string }{
		"pools":       {`{}`, `{"name": "web", "comment": "Web", "storages": ["local"], "vm_ids": [100]}`},
		"users":       {`{}`, `{"user_id": "a@pve", "enabled": true, "groups": ["ops"], "expires": "2040-01-02T00:00:00Z"}`},
		"groups":      {`{}`, `{"name": "ops", "members": ["a@pve"]}`},
		"roles":       {`{}`, `{"name": "Administrator", "built_in": true}`},
		"bridges":     {`{"node": "pve"}`, `{"name": "dmz", "type": "vnet", "vlan_aware": true, "active": true}`},
		"pci_devices": {`{"node": "pve"}`, `{"path": "0000:01:00.0", "id": "10de:1eb8", "subsystem_id": "10de:12a2", "iommu_group": 1, "vendor_name": "NVIDIA Corporation"}`},
	} {
		schema := r.schemas.DataSourceSchemas["proxmox_"+name]
		resp := must(r.server.ReadDataSource(t.Context(), &tfprotov6.ReadDataSourceRequest{TypeName: "proxmox_" + name, Config: encode(schema, value(c.arguments))}))
		r.quiet(resp.Diagnostics)
		first, want := decode(schema, resp.State).Get(strings.TrimPrefix(name, "pci_")).Items()[0], value(c.first)
		for _, attribute := range want.Names() {
			if !first.Get(attribute).Equal(want.Get(attribute)) {
				t.Errorf("%s of the first of %s is %v, not %v", attribute, name, first.Get(attribute), want.Get(attribute))
			}
		}
	}
}
