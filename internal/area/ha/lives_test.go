package ha_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/ha"
)

func TestLives(t *testing.T) {
	areatest.RunObjects(t, ha.Area(), lives)
}

func TestAnotherProvidersStateIsTakenOverWithoutAWrite(t *testing.T) {
	areatest.RunMoves(t, ha.Area(), lives, []areatest.Move{
		{Life: "ha_resource/vm", From: "proxmox_haresource", State: `"resource_id": "vm:100"`},
		{Life: "ha_group", From: "proxmox_virtual_environment_hagroup", State: `"group": "near"`},
		{Life: "ha_rule/nodes", From: "proxmox_harule", State: `"rule": "near"`},
	})
}

var underHA = areatest.Calls(areatest.MakeVM, areatest.MakeContainer, "POST /cluster/ha/resources sid=100 state=ignored", "POST /cluster/ha/resources sid=101 state=ignored")

var lives = []areatest.Life{{
	Name: "ha_resource/vm", ID: "100", At: "/cluster/ha/resources/vm:100", Setup: areatest.Calls(areatest.MakeVM),
	Least: `{"vm_id": 100}`, More: `{"max_restart": 0, "max_relocate": 3, "failback": false, "comment": "Wichtig ✓"}`,
	Facts: areatest.Facts(`"state":"stopped" | "max_restart":0 | "max_relocate":3 | "failback":0`),
	Edit:  areatest.Calls("PUT /cluster/ha/resources/vm:100 max_restart=7"), Remove: areatest.Calls("DELETE /cluster/ha/resources/vm:100"),
}, {
	Name: "ha_resource/container", Version: 8, ID: "101", At: "/cluster/ha/resources/ct:101", Setup: areatest.Calls(areatest.MakeContainer, "POST /cluster/ha/groups group=near nodes=pve2"),
	Least: `{"vm_id": 101, "state": "disabled"}`, More: `{"state": "ignored", "group": "near"}`, Facts: areatest.Facts(`"state":"ignored" | "group":"near"`),
	Edit: areatest.Calls("PUT /cluster/ha/resources/ct:101 state=disabled"), Remove: areatest.Calls("DELETE /cluster/ha/resources/ct:101"),
}, {
	Name: "ha_group", Version: 8, ID: "near", At: "/cluster/ha/groups/near",
	Least: `{"name": "near", "nodes": {"pve": 0}}`, More: `{"nodes": {"pve": 2, "pve2": 0}, "restricted": true, "failback": false, "comment": "Near"}`,
	Facts: areatest.Facts(`"nodes":"pve:2,pve2" | "restricted":1 | "nofailback":1`),
	Edit:  areatest.Calls("PUT /cluster/ha/groups/near nodes=pve2:5"), Remove: areatest.Calls("DELETE /cluster/ha/groups/near"),
}, {
	Name: "ha_rule/nodes", ID: "near", At: "/cluster/ha/rules/near", Setup: underHA,
	Least: `{"name": "near", "vm_ids": [100], "node_affinity": {"nodes": {"pve": 0}}}`,
	More:  `{"vm_ids": [100, 101], "enabled": false, "comment": "Near", "node_affinity": {"nodes": {"pve": 2, "pve2": 1}, "strict": true}}`,
	Facts: areatest.Facts(`"resources":"ct:101,vm:100" | "nodes":"pve:2,pve2:1" | "strict":1 | "disable":1`),
	Edit:  areatest.Calls("PUT /cluster/ha/rules/near type=node-affinity resources=vm:100"), Remove: areatest.Calls("DELETE /cluster/ha/rules/near"),
}, {
	Name: "ha_rule/guests", ID: "apart", At: "/cluster/ha/rules/apart", Setup: underHA,
	Least: `{"name": "apart", "vm_ids": [100, 101], "resource_affinity": {"affinity": "positive"}}`, More: `{"resource_affinity": {"affinity": "negative"}}`,
	Facts: areatest.Facts(`"affinity":"negative" | "type":"resource-affinity"`),
	Edit:  areatest.Calls("PUT /cluster/ha/rules/apart type=resource-affinity affinity=positive"), Remove: areatest.Calls("DELETE /cluster/ha/rules/apart"),
}}
