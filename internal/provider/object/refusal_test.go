package object_test

import (
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/pvesim"
)

func TestBadInputIsRefusedBeforeAnyWrite(t *testing.T) {
	r := simple(t)
	rule := func(text string) string { return `{"vm_id": 100, "rule": [{` + text + `}]}` }
	const accept = `"direction": "in", "action": "ACCEPT", `
	for _, c := range [][3]string{
		{"user", `{"user_id": "ops"}`, `such as "ops@pve"`},
		{"user", `{"user_id": "a@pve", "expires": "soon"}`, `"2030-01-31"`},
		{"user", `{"user_id": "a@pve", "password": "short"}`, "8 to 64"},
		{"user", `{"user_id": "a@pve", "password": "long enough", "password_wo": "long enough"}`, "together with password_wo"},
		{"group", `{"name": "ops", "comment": "0"}`, "no text at all"},
		{"role", `{"name": "pveMine", "privileges": []}`, "Proxmox's own"},
		{"role", `{"name": "Mine", "privileges": ["VM.Monitor"]}`, "VM.GuestAgent.Audit"},
		{"acl", `{"path": "/", "role": "A"}`, "user_id, group or token_id"},
		{"acl", `{"path": "/pools/a", "role": "A", "group": "g"}`, "/pool,"},
		{"acl", `{"path": "/", "role": "A", "user_id": "root@pam"}`, "every right"},
		{"storage", `{"name": "a1"}`, "dir, btrfs, nfs"},
		{"storage", `{"name": "a1", "dir": {"path": "/a"}, "rbd": {}}`, "together with dir"},
		{"storage", `{"name": "a1", "nfs": {"server": "a"}}`, "nfs.export is required"},
		{"storage", `{"name": "a1", "content": ["iso"], "rbd": {}}`, `"images" or "rootdir"`},
		{"storage", `{"name": "a1", "dir": {"path": "/a", "keep_all": true, "keep_last": 1}}`, "together with keep_all"},
		{"backup_job", `{"name": "j1", "schedule": "0 2 * * *", "all": true}`, "calendar event"},
		{"backup_job", `{"name": "j1", "schedule": "daily"}`, "vm_ids, pool or all"},
		{"backup_job", `{"name": "j1", "schedule": "daily", "all": true, "pool": "a"}`, "together with all"},
		{"backup_job", `{"name": "j1", "schedule": "daily", "all": true, "storage": "s1", "notes_template": "{{name}}"}`, "{{guestname}}"},
		{"backup_job", `{"name": "j1", "schedule": "daily", "all": true, "protected": true}`, "without storage"},
		{"backup_job", `{"name": "j1", "schedule": "daily", "all": true, "script": "/a"}`, "only root can change script"},
		{"pci_mapping", `{"name": "m1", "device": []}`, "at least one"},
		{"directory_mapping", `{"name": "m1", "directory": [{"node": "a", "path": "/a"}, {"node": "a", "path": "/b"}]}`, `twice for node "a"`},
		{"ha_resource", `{"vm_id": 100, "comment": "a\nb"}`, "one line"},
		{"ha_resource", `{"vm_id": 100, "group": "near"}`, "proxmox_ha_rule"},
		{"ha_group", `{"name": "near", "nodes": {"pve": 1}}`, "proxmox_ha_rule"},
		{"ha_rule", `{"name": "r1", "vm_ids": [100], "comment": "é", "node_affinity": {"nodes": {"pve": 1}}}`, "ASCII"},
		{"ha_rule", `{"name": "r1", "vm_ids": [100], "node_affinity": {"nodes": {"pve:2": 1}}}`, "name of a node"},
		{"bridge", `{"node": "pve", "name": "vmbr7", "ipv4": "10.0.0.1"}`, "prefix length"},
		{"bridge", `{"node": "pve", "name": "vmbr7", "vlan_ids": ["10"]}`, "without vlan_aware"},
		{"bridge", `{"node": "pve", "name": "vmbr7", "ipv6": "2001:db8::1/64"}`, "fd00::10/64"},
		{"bond", `{"node": "pve", "name": "bond0", "ports": ["eno1"], "hash_policy": "layer2"}`, "802.3ad"},
		{"vlan", `{"node": "pve", "name": "vlan5"}`, "parent is required"},
		{"vlan", `{"node": "pve", "name": "eno1.5", "tag": 6}`, "contradicts the name"},
		{"sdn_zone", `{"name": "too-long-a-name", "simple": {}}`, "2 to 8"},
		{"sdn_zone", `{"name": "lab", "vxlan": {}}`, "peers or fabric"},
		{"sdn_subnet", `{"vnet": "web", "cidr": "10.0.0.1/24"}`, `"10.0.0.0/24"`},
		{"sdn_subnet", `{"vnet": "web", "cidr": "10.0.0.0/24", "gateway": "10.0.1.1"}`, "must be in 10.0.0.0/24"},
		{"firewall_options", `{"dhcp": true}`, "Only for a guest"},
		{"firewall_options", `{"node": "pve", "vm_id": 100}`, "together with vm_id"},
		{"firewall_rules", rule(`"direction": "in", "action": "ALLOW"`), `"ACCEPT", "DROP" or "REJECT"`},
		{"firewall_rules", rule(`"action": "DROP"`), "rule.0.direction is required"},
		{"firewall_rules", rule(accept + `"destination_port": "22"`), "protocol is required"},
		{"firewall_rules", rule(accept + `"protocol": "tcp", "destination_port": "80-90"`), "8000:8080"},
		{"firewall_rules", rule(accept + `"source": "10.0.0.1/8"`), `"10.0.0.0/8"`},
		{"firewall_rules", rule(accept + `"interface": "eth0"`), "net0"},
		{"firewall_rules", rule(accept + `"macro": "SHH"`), "SSH"},
		{"firewall_rules", rule(`"group": "web", "source": "10.0.0.1"`), "together with group"},
		{"firewall_ipset", `{"name": "s1", "entry": [{"cidr": "0.0.0.0/0"}]}`, "whole address space"},
	} {
		if diags := r.resource(c[0]).plan(value(c[1])).diags; !failed(diags) || !strings.Contains(render(diags), c[2]) {
			t.Errorf("proxmox_%s %s is not refused with %q:\n%s", c[0], c[1], c[2], render(diags))
		}
	}
}

func TestProxmox8RefusesWhatOnly9Has(t *testing.T) {
	r := newRig(t, pvesim.Options{Version: 8}, asToken)
	r.says(r.resource("ha_rule").plan(value(`{"name": "r1", "vm_ids": [100], "node_affinity": {"nodes": {"pve": 1}}}`)).diags, "ERROR", "proxmox_ha_group")
	r.says(r.resource("ha_resource").plan(value(`{"vm_id": 100, "failback": false}`)).diags, "ERROR", "needs Proxmox VE 9")
}

func TestValuesThatAreNotKnownYetAreNotRefused(t *testing.T) {
	r := simple(t)
	for _, l := range lives {
		it, full := r.resource(l.kind().Name), l.full()
		for _, name := range full.Names() {
			if diags := it.validate(full.With(value(`"?"`), name)); len(diags) > 0 {
				t.Errorf("%s with an unknown %s: %s", l.name, name, render(diags))
			}
		}
	}
}

func TestABadImportIDSaysTheForm(t *testing.T) {
	r := simple(t)
	for _, c := range [][3]string{
		{"acl", "/?a@pve?Role", "PATH,USER_OR_GROUP_OR_TOKEN,ROLE"}, {"bridge", "vmbr0", "NODE/NAME"}, {"pool", "", "NAME"},
		{"ha_resource", "web", "is a number"}, {"firewall_rules", "guest/", "guest/ID"}, {"firewall_alias", "node/pve/a1", "cluster/NAME"},
	} {
		r.says(r.resource(c[0]).importing(c[1]), "ERROR", c[2])
	}
}
