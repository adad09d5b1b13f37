package network_test

import (
	"maps"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/network"
)

func TestEveryKeyOfProxmoxHasAnAttributeOrAReason(t *testing.T) {
	const name, lock = "is the name", "the provider waits for the lock, and does not take it"
	// All types of interface share one call.
	iface := func(own map[string]string) map[string]string {
		reasons := map[string]string{
			"type": "follows from the resource", "(address|netmask)6?": "are parts of ipv4 and ipv6", "comments6": "is read back as a part of the comment",
		}
		maps.Copy(reasons, own)
		return reasons
	}
	const others = "belongs to another type"
	areatest.RunKeys(t, network.Area(), areatest.Reasons{
		"bridge":     iface(map[string]string{"iface": name, "bond.*|slaves|ovs_.*|vlan-.*": others}),
		"bond":       iface(map[string]string{"(bridge_|ovs_|vlan-).*": others}),
		"vlan":       iface(map[string]string{"(bond|bridge_|ovs_).*|slaves": others}),
		"interface":  iface(map[string]string{"(bond|bridge_|vlan-).*|slaves|ovs_(bonds|bridge|ports)": others, "ovs_(tag|options)": "exist only while an OVS bridge has the NIC, and are left as they are"}),
		"ovs_bridge": iface(map[string]string{"(bond|bridge_|vlan-).*|slaves|ovs_(bonds|bridge|tag)": others}),
		"ovs_bond": iface(map[string]string{
			"(bridge_|vlan-).*|bond-primary|bond_xmit_hash_policy|slaves|ovs_ports": others, "(cidr|gateway)6?": "an OVS bond has no address", "autostart": "follows the bridge",
		}),
		"ovs_port": iface(map[string]string{"(bond|bridge_|vlan-).*|slaves|ovs_(bonds|ports)": others, "autostart": "follows the bridge"}),

		"sdn_zone":        {"zone": name, "lock-token": lock, "dp-id": "is for Faucet, which the web interface does not offer either"},
		"sdn_vnet":        {"vnet": name, "lock-token": lock, "type": "has one value only"},
		"sdn_subnet":      {"subnet": "is the cidr", "lock-token": lock, "type": "has one value only"},
		"sdn_controller":  {"controller": name, "lock-token": lock},
		"sdn_ipam":        {"ipam": name, "lock-token": lock},
		"sdn_dns":         {"dns": name, "lock-token": lock, "type": "has one value only", "reversev6mask": "is declared, and refused for the only type"},
		"sdn_fabric":      {"id": name, "lock-token": lock, "protocol": "follows from the block"},
		"sdn_fabric_node": {"node_id": "is the node", "lock-token": lock, "protocol|role": "follow from the block"},
	})
}
