package network_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/network"
)

func TestLives(t *testing.T) {
	areatest.RunObjects(t, network.Area(), slices.Concat(interfaceLives, sdnLives, fabricLives))
}

func TestAnotherProvidersStateIsTakenOverWithoutAWrite(t *testing.T) {
	areatest.RunMoves(t, network.Area(), slices.Concat(interfaceLives, sdnLives, fabricLives), []areatest.Move{
		{Life: "bridge", From: "proxmox_network_linux_bridge", State: `"id": "pve:vmbr7", "node_name": "pve", "name": "vmbr7"`},
		{Life: "bond/lacp", From: "proxmox_network_linux_bond", State: `"node_name": "pve", "name": "bond0"`},
		{Life: "vlan/dotted", From: "proxmox_virtual_environment_network_linux_vlan", State: `"node_name": "pve", "name": "eno2.20"`},
		{Life: "sdn_zone/qinq", From: "proxmox_sdn_zone_qinq", State: `"id": "lab"`},
		{Life: "sdn_vnet/with-lock", From: "proxmox_sdn_vnet", State: `"id": "web"`},
		{Life: "sdn_subnet", From: "proxmox_sdn_subnet", State: `"id": "lab-10.20.0.0-24", "vnet": "web", "cidr": "10.20.0.0/24", "dhcp_range": {"start_address": "x"}`},
		{Life: "sdn_controller/evpn", From: "proxmox_sdn_controller_evpn", State: `"id": "ctl"`},
		{Life: "sdn_fabric/openfabric", From: "proxmox_sdn_fabric_openfabric", State: `"id": "core", "ip_prefix": "10.9.0.0/24", "ip6_prefix": null, "hello_interval": 2, "csnp_interval": null`},
		{Life: "sdn_fabric/ospf", From: "proxmox_virtual_environment_sdn_fabric_ospf", State: `"id": "core", "area": "0", "ip_prefix": "10.9.0.0/24"`},
		{Life: "sdn_fabric_node/openfabric", From: "proxmox_sdn_fabric_node_openfabric", State: `"id": "core/pve", "fabric_id": "core", "node_id": "pve", "ip": "10.9.0.1", "ip6": null, "interface_names": ["eno2"]`},
		{Life: "sdn_fabric_node/ospf", From: "proxmox_sdn_fabric_node_ospf", State: `"id": "core/pve", "fabric_id": "core", "node_id": "pve", "ip": "10.9.0.1", "interface_names": ["eno2"]`},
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
	{
		Name: "interface", ID: "pve/eno2", At: network0 + "/eno2", Least: `{"node": "pve", "name": "eno2"}`, More: `{` + addresses + `, "autostart": true, "mtu": 9000, "comment": "Ceph"}`,
		Facts: areatest.Facts(`"cidr":"198.51.100.2/24" | "gateway6":"fd00::1" | "autostart":1 | "mtu":"9000" | "comments":"Ceph\n"`),
		Edit:  areatest.Calls("PUT "+network0+"/eno2 type=eth mtu=1300", reload),
	},
	ovsLife("ovs_bridge", "OVSBridge", "vmbr7", ``, addresses+`, "autostart": false, "ports": ["eno3", "eno2"], "options": {"rstp_enable": "true"}`,
		`"ovs_ports":"eno2 eno3" | "ovs_options":"rstp_enable=true" | "cidr6":"fd00::2/64"`),
	ovsLife("ovs_bond", "OVSBond", "bond0", `, "bridge": "vmbr8", "ports": ["eno2", "eno3"]`, `"mode": "LACP-balance-tcp", "tag": 5, "options": {"trunks": "10,20", "other_config:lacp-time": "fast"}`,
		`"bond_mode":"lacp-balance-tcp" | "ovs_bonds":"eno2 eno3" | "ovs_tag":"5" | trunks=10,20 | other_config:lacp-time=fast`, makeOVSBridge, reload),
	ovsLife("ovs_port", "OVSIntPort", "mgmt", `, "bridge": "vmbr8"`, addresses+`, "tag": 20, "options": {"vlan_mode": "access"}`,
		`"ovs_bridge":"vmbr8" | "ovs_tag":"20" | "ovs_options":"vlan_mode=access" | "gateway":"198.51.100.1"`, makeOVSBridge, reload),
}

const (
	addresses     = `"ipv4": "198.51.100.2/24", "gateway4": "198.51.100.1", "ipv6": "FD00:0::2/64", "gateway6": "fd00::1"`
	makeOVSBridge = "POST " + network0 + " iface=vmbr8 type=OVSBridge autostart=1"
)

func ovsLife(resource, kind, name, least, more, seen string, setup ...string) areatest.Life {
	at := network0 + "/" + name
	return areatest.Life{
		Name: resource, ID: "pve/" + name, At: at, Setup: setup, Least: `{"node": "pve", "name": "` + name + `"` + least + `}`, More: `{"mtu": 1400, "comment": "A note", ` + more + `}`,
		Facts: areatest.Facts(`"type":"` + kind + `" | "mtu":"1400" | ` + seen),
		Edit:  areatest.Calls("PUT "+at+" type="+kind+" mtu=1300", reload), Remove: areatest.Calls("DELETE "+at, reload),
	}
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

func controllerLife(kind, least, more, seen, edit string, setup ...string) areatest.Life {
	const at = "/cluster/sdn/controllers/ctl"
	return areatest.Life{
		Name: "sdn_controller/" + kind, ID: "ctl", Setup: setup, At: at + " running=1", Least: `{"name": "ctl", "` + kind + `": {` + least + `}}`, More: `{"` + kind + `": {` + more + `}}`,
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

const (
	makeIPAM = "POST /cluster/sdn/ipams ipam=box type=netbox url=https://netbox.example.com/api token=secret"
	makeDNS  = "POST /cluster/sdn/dns dns=names type=powerdns url=https://dns.example.com key=secret"
)

func pluginLife(kind, collection, least, more, seen string) areatest.Life {
	at := "/cluster/sdn/" + collection + "/main"
	return areatest.Life{
		Name: "sdn_" + kind, ID: "main", At: at, Least: `{"name": "main", "url": "https://one.example.com/api", ` + least + `}`,
		More:  `{"url": "https://two.example.com/api/", "fingerprint": "` + strings.Repeat("ab:", 31) + `ab", ` + more + `}`,
		Facts: areatest.Facts(`"url":"https://two.example.com/api" | "fingerprint":"AB:AB: | ` + seen),
		Edit:  areatest.Calls("PUT " + at + " url=https://three.example.com"), Remove: areatest.Calls("DELETE " + at),
	}
}

const subnetAt = "/cluster/sdn/vnets/web/subnets/lab-10.20.0.0-24"

var sdnLives = []areatest.Life{
	zoneLife("simple", "", ``, `"dhcp": "dnsmasq"`, `"dhcp":"dnsmasq"`),
	zoneLife("vlan", "", `"bridge": "vmbr0"`, `"bridge": "vmbr1", "mac_learning": false`, `"bridge":"vmbr1" | "bridge-disable-mac-learning":1`),
	zoneLife("qinq", "", `"bridge": "vmbr0", "tag": 20`, `"protocol": "802.1AD"`, `"vlan-protocol":"802.1ad" | "tag":20`),
	zoneLife("vxlan", "", `"peers": ["192.0.2.10"]`, `"peers": ["192.0.2.11", "192.0.2.10"], "port": 4790`, `"peers":"192.0.2.10,192.0.2.11" | "vxlan-port":4790`),
	zoneLife("vxlan", "-fabric", `"fabric": "core"`, ``, `"fabric":"core"`, makeFabric, joinFabric("pve", 1), joinFabric("pve2", 2), joinFabric("pve3", 3), areatest.ApplySDN),
	{
		Name: "sdn_zone/plugins", ID: "lab", At: "/cluster/sdn/zones/lab running=1", Setup: areatest.Calls(makeIPAM, makeDNS),
		Least: `{"name": "lab", "simple": {}}`, More: `{"ipam": "box", "dns": "names", "reverse_dns": "names", "dns_zone": "example.com"}`,
		Facts: areatest.Facts(`"ipam":"box" | "dns":"names" | "reversedns":"names" | "dnszone":"example.com"`),
		Edit:  areatest.Calls("PUT /cluster/sdn/zones/lab delete=reversedns", areatest.ApplySDN),
	},
	pluginLife("ipam", "ipams", `"token": "first-secret", "phpipam": {"section": 1}`, `"phpipam": {"section": 2}`, `"section":2 | "token":"first-secret"`),
	pluginLife("ipam", "ipams", `"token_wo": "first-secret", "netbox": {}`, `"token_wo_version": 1`, `"type":"netbox" | "token":"first-secret"`),
	pluginLife("dns", "dns", `"api_key": "first-secret"`, `"ttl": 300, "reverse_prefix_length6": 48`, `"ttl":300 | "reversemaskv6":48 | "key":"first-secret"`),
	zoneLife("evpn", "", `"controller": "ctl", "vrf_vxlan": 1000`, `"mac": "bc-24-11-00-00-01", "exit_nodes": ["pve", "pve2"], "primary_exit_node": "pve",
		"exit_nodes_local_routing": true, "advertise_subnets": true, "arp_nd_suppression": false, "import_route_targets": ["65000:1"]`,
		`"exitnodes":"pve,pve2" | "disable-arp-nd-suppression":1 | "rt-import":"65000:1"`, "POST /cluster/sdn/controllers controller=ctl type=evpn asn=65000 peers=192.0.2.10", areatest.ApplySDN),
	controllerLife("evpn", `"asn": 65000, "peers": ["192.0.2.10"]`, `"asn": 4200000000`, `"asn":4200000000`, "asn=1"),
	controllerLife("evpn", `"asn": 65000, "fabric": "core"`, `"asn": 65001`, `"fabric":"core"`, "asn=1", makeFabric, areatest.ApplySDN),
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

const (
	fabrics    = "/cluster/sdn/fabrics"
	makeFabric = "POST " + fabrics + "/fabric id=core protocol=openfabric ip_prefix=10.9.0.0/24"
	publicKey  = "xTIBA5rboUvnH4htodjb6e697QjLERt1NAB4mZqp8Dg="
)

func joinFabric(node string, host int) string {
	return fmt.Sprintf("POST %s/node/core node_id=%s protocol=openfabric ip=10.9.0.%d interfaces=name=eno2", fabrics, node, host)
}

func fabricLife(protocol, prefixes, least, more, seen string) areatest.Life {
	const at = fabrics + "/fabric/core"
	return areatest.Life{
		Name: "sdn_fabric/" + protocol, ID: "core", At: fabrics + "/fabric running=1",
		Least: `{"name": "core", "ipv4_prefix": "10.9.0.0/24", ` + prefixes + `"` + protocol + `": {` + least + `}}`, More: `{"ipv4_prefix": "10.9.0.0/16", "` + protocol + `": {` + more + `}}`,
		Facts: areatest.Facts(`"protocol":"` + protocol + `" | "ip_prefix":"10.9.0.0/16" | ` + seen),
		Edit:  areatest.Calls("PUT "+at+" protocol="+protocol+" ip_prefix=10.8.0.0/24", areatest.ApplySDN), Remove: areatest.Calls("DELETE "+at, areatest.ApplySDN),
	}
}

// fabricNodeLife takes the parameters of the fabric, and further ones for the edit by hand.
func fabricNodeLife(block, fabric, addresses, least, more, seen, edit string, setup ...string) areatest.Life {
	const at = fabrics + "/node/core/pve"
	protocol := " protocol=" + strings.TrimSuffix(block, "_external") + " "
	return areatest.Life{
		Name: "sdn_fabric_node/" + block, ID: "core/pve", At: fabrics + "/node/core running=1",
		Setup: slices.Concat(areatest.Calls("POST "+fabrics+"/fabric id=core"+protocol+fabric), setup, areatest.Calls(areatest.ApplySDN)),
		Least: `{"fabric": "core", "node": "pve", ` + addresses + `"` + block + `": {` + least + `}}`, More: `{"` + block + `": {` + more + `}}`, Facts: areatest.Facts(seen),
		Edit: areatest.Calls("PUT "+at+protocol+edit, areatest.ApplySDN), Remove: areatest.Calls("DELETE "+at, areatest.ApplySDN),
	}
}

var fabricLives = []areatest.Life{
	fabricLife("bgp", ``, ``, `"bfd": true, "route_map_in": "in", "route_map_out": "out", "redistribute": [{"source": "static"}]`, `"bfd":1 | "route_map_out":"out" | "redistribute":["source=static"]`),
	fabricLife("openfabric", `"ipv6_prefix": "FD09::/64", `, ``, `"hello_interval": 2, "csnp_interval": 5, "route_filter": "only"`, `"ip6_prefix":"fd09::/64" | "hello_interval":2 | "route_filter":"only"`),
	fabricLife("ospf", ``, `"area": "0"`, `"area": "0.0.0.1", "redistribute": [{"source": "kernel"}, {"source": "connected", "route_map": "some"}]`, `"area":"0.0.0.1" | route-map=some | source=kernel`),
	fabricLife("wireguard", ``, ``, `"persistent_keepalive": 25`, `"persistent_keepalive":25`),
	fabricNodeLife("wireguard", "", ``, ``, `"endpoint": "192.0.2.10", "allowed_ips": ["10.2.0.0/24", "10.1.0.0/24"],
		"interface": [{"name": "wg0", "listen_port": 51820, "ipv4": "10.9.0.1/24", "ipv6": "fd09::1/64"}],
		"peer": [{"interface": "wg0", "node": "pve2", "node_interface": "wg1", "endpoint": "192.0.2.11", "skip_routes": true}, {"interface": "wg0", "node": "office"}]`,
		`"allowed_ips":["10.1.0.0/24","10.2.0.0/24"] | listen_port=51820 | node_iface=wg1 | skip_route_generation=1 | type=external`, "delete=peers",
		"POST "+fabrics+"/node/core node_id=pve2 protocol=wireguard role=internal interfaces=name=wg1,listen_port=51820",
		"POST "+fabrics+"/node/core node_id=office protocol=wireguard role=external endpoint=vpn.example.com:51820 public_key="+publicKey),
	fabricNodeLife("wireguard_external", "", ``, `"endpoint": "vpn.example.com:51820", "public_key": "`+publicKey+`"`, `"allowed_ips": ["0.0.0.0/0"]`,
		`"role":"external" | "allowed_ips":["0.0.0.0/0"]`, "endpoint=other.example.com:1"),
	fabricNodeLife("openfabric", "ip_prefix=10.9.0.0/24 ip6_prefix=fd09::/64", `"ipv4": "10.9.0.1", "ipv6": "FD09::1", `, ``,
		`"interface": [{"name": "eno3", "ipv4": "10.8.0.1/31", "ipv6": "fd08::1/64", "hello_multiplier": 3}, {"name": "eno2"}]`, `"ip6":"fd09::1" | "name=eno2" | hello_multiplier=3`, "delete=interfaces"),
	fabricNodeLife("ospf", "ip_prefix=10.9.0.0/24 area=0", `"ipv4": "10.9.0.1", `, ``, `"interface": [{"name": "eno2", "network_type": "point-to-point"}]`, `network_type=point-to-point`, "ip=10.9.0.7"),
	fabricNodeLife("bgp", "ip_prefix=10.9.0.0/24", `"ipv4": "10.9.0.1", `, `"asn": 65001`, `"asn": 4200000000, "interface": [{"name": "eno2"}]`, `"asn":4200000000 | "role":"internal"`, "role=internal asn=1"),
}
