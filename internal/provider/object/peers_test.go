package object_test

import (
	"encoding/json"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
)

// peerStates gives, for some lives, the other provider's type, what its state has of the identity, and the token that must survive.
var peerStates = map[string][3]string{
	"user":                     {"proxmox_virtual_environment_user", `"user_id": "ops@pve", "acl": [{"path": "/"}]`},
	"group":                    {"proxmox_virtual_environment_group", `"group_id": "ops"`},
	"role":                     {"proxmox_virtual_environment_role", `"role_id": "Watcher"`},
	"acl/group":                {"proxmox_acl", `"id": "/vms/100?ops?PVEAuditor", "path": "/vms/100", "user_id": null, "group_id": "ops", "role_id": "PVEAuditor"`},
	"acl/token":                {"proxmox_virtual_environment_acl", `"path": "/vms/100", "token_id": "ops@pve!ci", "role_id": "PVEAuditor"`},
	"user_token":               {"proxmox_user_token", `"user_id": "ops@pve", "token_name": "ci", "value": "ops@pve!ci=kept"`, "ops@pve!ci=kept"},
	"pool":                     {"proxmox_pool", `"id": "pools/teams/web", "poolid": "teams/web"`},
	"storage/dir":              {"proxmox_storage_directory", `"id": "extra"`},
	"storage/pbs":              {"proxmox_virtual_environment_storage_pbs", `"id": "extra"`},
	"backup_job/guests":        {"proxmox_backup_job", `"id": "nightly", "vmid": ["100"], "prune_backups": {"keep-last": "1"}`},
	"replication_job":          {"proxmox_replication", `"id": "100-0", "guest": 100`},
	"pci_mapping":              {"proxmox_hardware_mapping_pci", `"id": "thing", "name": "thing"`},
	"usb_mapping":              {"proxmox_virtual_environment_hardware_mapping_usb", `"name": "thing"`},
	"directory_mapping":        {"proxmox_hardware_mapping_dir", `"name": "thing"`},
	"ha_resource/vm":           {"proxmox_haresource", `"resource_id": "vm:100"`},
	"ha_group":                 {"proxmox_virtual_environment_hagroup", `"group": "near"`},
	"ha_rule/nodes":            {"proxmox_harule", `"rule": "near"`},
	"bridge":                   {"proxmox_network_linux_bridge", `"id": "pve:vmbr7", "node_name": "pve", "name": "vmbr7"`},
	"bond/lacp":                {"proxmox_network_linux_bond", `"node_name": "pve", "name": "bond0"`},
	"vlan/dotted":              {"proxmox_virtual_environment_network_linux_vlan", `"node_name": "pve", "name": "eno2.20"`},
	"sdn_zone/qinq":            {"proxmox_sdn_zone_qinq", `"id": "lab"`},
	"sdn_vnet/with-lock":       {"proxmox_sdn_vnet", `"id": "web"`},
	"sdn_subnet":               {"proxmox_sdn_subnet", `"id": "lab-10.20.0.0-24", "vnet": "web", "cidr": "10.20.0.0/24", "dhcp_range": {"start_address": "x"}`},
	"sdn_controller/evpn":      {"proxmox_sdn_controller_evpn", `"id": "ctl"`},
	"firewall_group":           {"proxmox_virtual_environment_cluster_firewall_security_group", `"name": "web"`},
	"firewall_alias/cluster":   {"proxmox_virtual_environment_firewall_alias", `"name": "Gateway", "node_name": "pve", "vm_id": null`},
	"firewall_options/cluster": {"proxmox_virtual_environment_cluster_firewall", `"id": "cluster-firewall"`},

	"firewall_options/node/pve2": {"proxmox_node_firewall", `"node_name": "pve2"`},
	"firewall_rules/guest/101":   {"proxmox_virtual_environment_firewall_rules", `"node_name": "pve2", "vm_id": 0, "container_id": 101`},
	"firewall_ipset/guest/100":   {"proxmox_virtual_environment_firewall_ipset", `"name": "Office", "node_name": "pve", "vm_id": 100`},
}

func TestAnotherProvidersStateIsTakenOverWithoutAWrite(t *testing.T) {
	tested := map[string]bool{}
	for _, l := range lives {
		old, ok := peerStates[l.name]
		if !ok {
			continue
		}
		tested[l.kind().Name] = true
		t.Run(l.name, func(t *testing.T) {
			r := l.rig(t)
			r.resource(l.kind().Name).converge(l.full())
			it := r.resource(l.kind().Name)
			r.quiet(it.takeOver(old[0], `{"later_addition": {"a": [1, null]}, `+old[1]+`}`))
			r.wroteNothing(func() { it.converge(l.full()) })
			if got := it.state.Get("value").Text(); got != old[2] {
				t.Fatalf("the token is %q, not %q", got, old[2])
			}
		})
	}
	for _, l := range lives {
		if !tested[l.kind().Name] {
			t.Errorf("no state is moved to proxmox_%s", l.kind().Name)
		}
	}
}

func TestAStateWithoutAnIdentityIsRefused(t *testing.T) {
	r := simple(t)
	r.says(r.resource("bridge").takeOver("proxmox_network_linux_bridge", `{"name": "vmbr0"}`), "ERROR", "state rm")
	r.says(r.resource("bridge").takeOver("proxmox_network_linux_vlan", `{"node_name": "pve", "name": "vmbr0"}`), "ERROR")
}

// takeOver does what the CLI does with a state of that type: it upgrades its own type, and moves any other.
func (i *instance) takeOver(typeName, state string) diagnostics {
	raw := &tfprotov6.RawState{JSON: json.RawMessage(state)}
	if typeName == i.typeName {
		resp := must(i.server.UpgradeResourceState(i.t.Context(), &tfprotov6.UpgradeResourceStateRequest{TypeName: typeName, RawState: raw}))
		i.state = decode(i.schema, resp.UpgradedState)
		return resp.Diagnostics
	}
	resp := must(i.server.MoveResourceState(i.t.Context(), &tfprotov6.MoveResourceStateRequest{
		SourceProviderAddress: "proxmox", SourceTypeName: typeName, SourceState: raw, TargetTypeName: i.typeName,
	}))
	i.state = decode(i.schema, resp.TargetState)
	return resp.Diagnostics
}
