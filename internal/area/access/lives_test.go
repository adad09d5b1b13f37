package access_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/access"
	"terraform.local/pve/proxmox/internal/area/areatest"
)

func TestLives(t *testing.T) {
	areatest.RunObjects(t, access.Area(), lives)
}

func TestAnotherProvidersStateIsTakenOverWithoutAWrite(t *testing.T) {
	areatest.RunMoves(t, access.Area(), lives, []areatest.Move{
		{Life: "user", From: "proxmox_virtual_environment_user", State: `"user_id": "ops@pve", "acl": [{"path": "/"}]`},
		{Life: "group", From: "proxmox_virtual_environment_group", State: `"group_id": "ops"`},
		{Life: "role", From: "proxmox_virtual_environment_role", State: `"role_id": "Watcher"`},
		{Life: "acl/group", From: "proxmox_acl", State: `"id": "/vms/100?ops?PVEAuditor", "path": "/vms/100", "user_id": null, "group_id": "ops", "role_id": "PVEAuditor"`},
		{Life: "acl/token", From: "proxmox_virtual_environment_acl", State: `"path": "/vms/100", "token_id": "ops@pve!ci", "role_id": "PVEAuditor"`},
		{Life: "user_token", From: "proxmox_user_token", State: `"user_id": "ops@pve", "token_name": "ci", "value": "ops@pve!ci=kept"`, Keeps: `{"value": "ops@pve!ci=kept"}`},
		{Life: "pool", From: "proxmox_pool", State: `"id": "pools/teams/web", "poolid": "teams/web"`},
		{Life: "pool_member/guest", From: "proxmox_pool_membership", State: `"id": "web/vm/100", "pool_id": "web", "type": "vm", "vm_id": 100, "storage_id": null`},
		{Life: "pool_member/storage", From: "proxmox_virtual_environment_pool_membership", State: `"pool_id": "web", "type": "storage", "vm_id": null, "storage_id": "data"`},
	})
}

var lives = []areatest.Life{{
	Name: "user", ID: "ops@pve", At: "/access/users/ops@pve", Setup: areatest.Calls("POST /access/groups groupid=a", "POST /access/groups groupid=b"),
	Least: `{"user_id": "ops@pve"}`,
	More: `{"enabled": false, "expires": "2040-01-02", "groups": ["b", "a"], "first_name": "Zoë", "last_name": "O'Neil: Jr",
		"email": "ops@example.com", "comment": "one; 100%\r\ntwo\n"}`,
	Facts: areatest.Facts(`"enable":0 | "expire":2209075200 | "groups":["a","b"] | "firstname":"Zoë" | "email":"ops@example.com"`),
	Edit:  areatest.Calls("PUT /access/users/ops@pve enable=1 groups=a expire=5"), Remove: areatest.Calls("DELETE /access/users/ops@pve"),
}, {
	Name: "group", ID: "ops", At: "/access/groups/ops", Least: `{"name": "ops"}`, More: `{"comment": " Operators "}`, Facts: areatest.Facts(`"comment":"Operators"`),
	Edit: areatest.Calls("PUT /access/groups/ops comment=x"), Remove: areatest.Calls("DELETE /access/groups/ops"),
}, {
	Name: "role", ID: "Watcher", At: "/access/roles/Watcher",
	Least: `{"name": "Watcher", "privileges": []}`, More: `{"privileges": ["VM.Audit", "Sys.Audit"]}`, Facts: areatest.Facts(`{"Sys.Audit":1,"VM.Audit":1}`),
	Edit: areatest.Calls("PUT /access/roles/Watcher privs=VM.Clone"), Remove: areatest.Calls("DELETE /access/roles/Watcher"),
},
	aclLife("user_id", "user", "ops@pve", "POST /access/users userid=ops@pve"),
	aclLife("group", "group", "ops", "POST /access/groups groupid=ops"),
	aclLife("token_id", "token", "ops@pve!ci", "POST /access/users userid=ops@pve", "POST /access/users/ops@pve/token/ci"),
	{
		Name: "user_token", ID: "ops@pve!ci", At: "/access/users/ops@pve/token/ci", Setup: areatest.Calls("POST /access/users userid=ops@pve"),
		Least: `{"user_id": "ops@pve", "name": "ci"}`, More: `{"privilege_separation": false, "expires": "2040-01-02T01:00:00+01:00", "comment": "CI"}`,
		Facts: areatest.Facts(`{"comment":"CI","expire":2209075200,"privsep":0}`),
		Edit:  areatest.Calls("PUT /access/users/ops@pve/token/ci privsep=1"), Remove: areatest.Calls("DELETE /access/users/ops@pve/token/ci"),
	}, {
		Name: "pool", ID: "teams/web", At: "/pools poolid=teams/web", Setup: areatest.Calls("POST /pools poolid=teams"),
		Least: `{"name": "teams/web"}`, More: `{"comment": "Web", "storages": ["local", "data"]}`, Facts: areatest.Facts(`"comment":"Web" | "storage":"local" | "storage":"data"`),
		Edit:   areatest.Calls("PUT /pools poolid=teams/web storage=local-lvm", "PUT /pools poolid=teams/web storage=data delete=1"),
		Remove: areatest.Calls("PUT /pools poolid=teams/web storage=data,local delete=1", "DELETE /pools poolid=teams/web"),
	},
	memberLife("guest", `"vm_id": 100`, `{"allow_move": true}`, "vms", "100", `"vmid":100`),
	memberLife("storage", `"storage": "data"`, `{}`, "storage", "data", `"storage":"data"`),
}

func aclLife(attribute, kind, subject string, setup ...string) areatest.Life {
	put := "PUT /access/acl path=/vms/100 roles=PVEAuditor " + kind + "s=" + subject
	return areatest.Life{
		Name: "acl/" + kind, ID: "/vms/100," + subject + ",PVEAuditor", At: "/access/acl", Setup: setup,
		Least: `{"path": "vms//100/", "role": "PVEAuditor", "` + attribute + `": "` + subject + `"}`, More: `{"propagate": false}`,
		Facts: areatest.Facts(`{"path":"/vms/100","propagate":0,"roleid":"PVEAuditor","type":"` + kind + `","ugid":"` + subject + `"}`),
		Edit:  areatest.Calls(put), Remove: areatest.Calls(put + " delete=1"),
	}
}

func memberLife(kind, attribute, more, param, name, fact string) areatest.Life {
	leave := areatest.Calls("PUT /pools poolid=web delete=1 " + param + "=" + name)
	return areatest.Life{
		Name: "pool_member/" + kind, ID: "web," + name, At: "/pools poolid=web", Setup: areatest.Calls("POST /pools poolid=web", areatest.MakeVM),
		Least: `{"pool": "web", ` + attribute + `}`, More: more, Facts: areatest.Facts(fact), Edit: leave, Remove: leave,
	}
}
