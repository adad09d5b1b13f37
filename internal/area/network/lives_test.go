package network_test

import (
	"slices"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/network"
)

func TestLives(t *testing.T) {
	// The DNS attributes need a plugin, which the simulator does not have.
	areatest.RunObjects(t, network.Area(), slices.Concat(interfaceLives, sdnLives), "sdn_zone.dns", "sdn_zone.reverse_dns", "sdn_zone.dns_zone")
}

func TestAnotherProvidersStateIsTakenOverWithoutAWrite(t *testing.T) {
	areatest.RunMoves(t, network.Area(), slices.Concat(interfaceLives, sdnLives), []areatest.Move{
		{Life: "bridge", From: "proxmox_network_linux_bridge", State: `"id": "pve:vmbr7", "node_name": "pve", "name": "vmbr7"`},
		{Life: "bond/lacp", From: "proxmox_network_linux_bond", State: `"node_name": "pve", "name": "bond0"`},
		{Life: "vlan/dotted", From: "proxmox_virtual_environment_network_linux_vlan", State: `"node_name": "pve", "name": "eno2.20"`},
		{Life: "sdn_zone/qinq", From: "proxmox_sdn_zone_qinq", State: `"id": "lab"`},
		{Life: "sdn_vnet/with-lock", From: "proxmox_sdn_vnet", State: `"id": "web"`},
		{Life: "sdn_subnet", From: "proxmox_sdn_subnet", State: `"id": "lab-10.20.0.0-24", "vnet": "web", "cidr": "10.20.0.0/24", "dhcp_range": {"start_address": "x"}`},
		{Life: "sdn_controller/evpn", From: "proxmox_sdn_controller_evpn", State: `"id": "ctl"`},
	})
}

const reload = "PUT /nodes/pve/network"

func interfaceLife(kind, variant, name, least, more, seen string) areatest.Life {
	at := "/nodes/pve/network/" + name
	return areatest.Life{
		Name: kind + variant, ID: "pve/" + name, At: at, Least: `{"node": "pve", "name": "` + name + `"` + least + `}`,
		More: `{"ipv4": "198.51.100.2/24", "gateway4": "198.51.100.1", "ipv6": "FD00:0::2/64", "gateway6": "fd00::1", "mtu": 1400,
			"autostart": false, "comment": "one\r\ntwo\n"` + more + `}`,
		Facts: areatest.Facts(`"cidr":"198.51.100.2/24" | "cidr6":"fd00::2/64" | "gateway6":"fd00::1" | "mtu":"1400" | "comments":"one\ntwo\n" | ` + seen),
		Edit:  areatest.Calls("PUT "+at+" type="+kind+" mtu=1300 cidr=198.51.100.9/24", reload), Remove: areatest.Calls("DELETE "+at, reload),
	}
}

var interfaceLives = []areatest.Life{
	interfaceLife("bridge", "", "vmbr7", ``, `, "ports": ["eno3", "eno2"], "vlan_aware": true, "vlan_ids": ["10", "100-199"]`,
		`"bridge_ports":"eno2 eno3" | "bridge_vlan_aware":1 | "bridge_vids":"10 100-199"`),
	interfaceLife("bond", "/failover", "bond0", `, "ports": ["eno2", "eno3"]`, `, "mode": "active-backup", "primary": "eno3"`, `"slaves":"eno2 eno3" | "bond-primary":"eno3"`),
	interfaceLife("bond", "/lacp", "bond0", `, "ports": ["eno2"]`, `, "mode": "802.3ad", "hash_policy": "layer3+4"`, `"bond_xmit_hash_policy":"layer3+4"`),
	interfaceLife("vlan", "/dotted", "eno2.20", ``, ``, `"vlan-id":"20" | "vlan-raw-device":"eno2"`),
	interfaceLife("vlan", "/named", "storage", `, "parent": "eno2", "tag": 20`, `, "parent": "eno3", "tag": 30`, `"vlan-id":"30" | "vlan-raw-device":"eno3"`),
}

func zoneLife(kind, variant, least, more, seen string, setup ...string) areatest.Life {
	const at = "/cluster/sdn/zones/lab"
	return areatest.Life{
		Name: "sdn_zone/" + kind + variant, ID: "lab", At: at + " running=1", Setup: setup,
		Least: `{"name": "lab", "` + kind + `": {` + least + `}}`, More: `{"nodes": ["pve"], "mtu": 1450, "ipam": "pve", "` + kind + `": {` + more + `}}`,
		Facts: areatest.Facts(`"type":"` + kind + `" | "nodes":"pve" | "mtu":1450 | ` + seen),
		Edit:  areatest.Calls("PUT "+at+" mtu=1300", areatest.ApplySDN), Remove: areatest.Calls("DELETE "+at, areatest.ApplySDN),
	}
}

func controllerLife(kind, least, more, seen, edit string) areatest.Life {
	const at = "/cluster/sdn/controllers/ctl"
	return areatest.Life{
		Name: "sdn_controller/" + kind, ID: "ctl", At: at + " running=1", Least: `{"name": "ctl", "` + kind + `": {` + least + `}}`, More: `{"` + kind + `": {` + more + `}}`,
		Facts: areatest.Facts(seen), Edit: areatest.Calls("PUT "+at+" "+edit, areatest.ApplySDN), Remove: areatest.Calls("DELETE "+at, areatest.ApplySDN),
	}
}

func vnetLife(variant string, version int) areatest.Life {
	const at = "/cluster/sdn/vnets/web"
	return areatest.Life{
		Name: "sdn_vnet/" + variant, Version: version, ID: "web", At: at + " running=1", Setup: areatest.Calls("POST /cluster/sdn/zones zone=lab type=vlan bridge=vmbr0", areatest.ApplySDN),
		Least: `{"name": "web", "zone": "lab", "tag": 120}`, More: `{"tag": 121, "alias": "Web (front)", "vlan_aware": true, "isolate_ports": true}`,
		Facts: areatest.Facts(`"tag":121 | "alias":"Web (front)" | "vlanaware":1 | "isolate-ports":1`),
		Edit:  areatest.Calls("PUT "+at+" tag=5", areatest.ApplySDN), Remove: areatest.Calls("DELETE "+at, areatest.ApplySDN),
	}
}

const subnetAt = "/cluster/sdn/vnets/web/subnets/lab-10.20.0.0-24"

var sdnLives = []areatest.Life{
	zoneLife("simple", "", ``, `"dhcp": "dnsmasq"`, `"dhcp":"dnsmasq"`),
	zoneLife("vlan", "", `"bridge": "vmbr0"`, `"bridge": "vmbr1", "mac_learning": false`, `"bridge":"vmbr1" | "bridge-disable-mac-learning":1`),
	zoneLife("qinq", "", `"bridge": "vmbr0", "tag": 20`, `"protocol": "802.1AD"`, `"vlan-protocol":"802.1ad" | "tag":20`),
	zoneLife("vxlan", "", `"peers": ["192.0.2.10"]`, `"peers": ["192.0.2.11", "192.0.2.10"], "port": 4790`, `"peers":"192.0.2.10,192.0.2.11" | "vxlan-port":4790`),
	zoneLife("vxlan", "-fabric", `"fabric": "core"`, ``, `"fabric":"core"`),
	zoneLife("evpn", "", `"controller": "ctl", "vrf_vxlan": 1000`, `"mac": "bc-24-11-00-00-01", "exit_nodes": ["pve", "pve2"], "primary_exit_node": "pve",
		"exit_nodes_local_routing": true, "advertise_subnets": true, "arp_nd_suppression": false, "import_route_targets": ["65000:1"]`,
		`"exitnodes":"pve,pve2" | "disable-arp-nd-suppression":1 | "rt-import":"65000:1"`, "POST /cluster/sdn/controllers controller=ctl type=evpn asn=65000 peers=192.0.2.10", areatest.ApplySDN),
	controllerLife("evpn", `"asn": 65000, "peers": ["192.0.2.10"]`, `"asn": 4200000000`, `"asn":4200000000`, "asn=1"),
	controllerLife("evpn", `"asn": 65000, "fabric": "core"`, `"asn": 65001`, `"fabric":"core"`, "asn=1"),
	controllerLife("bgp", `"node": "pve", "asn": 65000, "peers": ["192.0.2.1"]`, `"ebgp": true, "ebgp_multihop": 3, "multipath_as_path_relax": true, "loopback": "dummy0"`,
		`"ebgp-multihop":3 | "bgp-multipath-as-path-relax":1`, "asn=1"),
	controllerLife("isis", `"node": "pve", "domain": "lab", "net": "49.0001.1921.6800.2001.00", "interfaces": ["eno2"]`, `"interfaces": ["eno3", "eno2"]`,
		`"isis-ifaces":"eno2,eno3"`, "isis-domain=other"),
	vnetLife("with-lock", 9), vnetLife("without-lock", 8),
	{
		Name: "sdn_subnet", ID: "web/10.20.0.0/24", At: subnetAt + " running=1",
		Setup: areatest.Calls("POST /cluster/sdn/zones zone=lab type=simple ipam=pve", "POST /cluster/sdn/vnets vnet=web zone=lab", areatest.ApplySDN),
		Least: `{"vnet": "web", "cidr": "10.20.0.0/24"}`,
		More: `{"gateway": "10.20.0.1", "snat": true, "dns_zone_prefix": "web", "dhcp_dns_server": "10.20.0.2",
			"dhcp_range": [{"start": "10.20.0.50", "end": "10.20.0.59"}, {"start": "10.20.0.100", "end": "10.20.0.199"}]}`,
		Facts: areatest.Facts(`"gateway":"10.20.0.1" | "snat":1 | {"end-address":"10.20.0.59","start-address":"10.20.0.50"}`),
		Edit:  areatest.Calls("PUT "+subnetAt+" delete=dhcp-range", areatest.ApplySDN), Remove: areatest.Calls("DELETE "+subnetAt, areatest.ApplySDN),
	},
}
