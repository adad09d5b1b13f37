package firewall_test

import (
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/firewall"
)

func TestLives(t *testing.T) {
	// A small set is imported as blocks, so the map has its case in TestAnEntryMapLivesAsBlocksDo.
	areatest.RunObjects(t, firewall.Area(), lives, "firewall_ipset.entries")
}

func TestAnotherProvidersStateIsTakenOverWithoutAWrite(t *testing.T) {
	areatest.RunMoves(t, firewall.Area(), lives, []areatest.Move{
		{Life: "firewall_group", From: "proxmox_virtual_environment_cluster_firewall_security_group", State: `"name": "web"`},
		{Life: "firewall_alias/cluster", From: "proxmox_virtual_environment_firewall_alias", State: `"name": "Gateway", "node_name": "pve", "vm_id": null`},
		{Life: "firewall_options/cluster", From: "proxmox_virtual_environment_cluster_firewall", State: `"id": "cluster-firewall"`},
		{Life: "firewall_options/node/pve2", From: "proxmox_node_firewall", State: `"node_name": "pve2"`},
		{Life: "firewall_rules/guest/101", From: "proxmox_virtual_environment_firewall_rules", State: `"node_name": "pve2", "vm_id": 0, "container_id": 101`},
		{Life: "firewall_ipset/guest/100", From: "proxmox_virtual_environment_firewall_ipset", State: `"name": "Office", "node_name": "pve", "vm_id": 100`},
	})
}

// firewallOf is one firewall: what names it in a configuration and in an id, its API path, and the node to take down.
type firewallOf struct{ owner, id, path, node string }

var (
	ofCluster   = firewallOf{``, "cluster", "/cluster/firewall", ""}
	ofNode      = firewallOf{`"node": "pve2", `, "node/pve2", "/nodes/pve2/firewall", "pve2"}
	ofVM        = firewallOf{`"vm_id": 100, `, "guest/100", "/nodes/pve/qemu/100/firewall", ""}
	ofContainer = firewallOf{`"vm_id": 101, `, "guest/101", "/nodes/pve2/lxc/101/firewall", "pve2"}
	ofVnet      = firewallOf{`"vnet": "web", `, "vnet/web", "/cluster/sdn/vnets/web/firewall", ""}
)

var makeVnet = areatest.Calls("POST /cluster/sdn/zones zone=lab type=simple", "POST /cluster/sdn/vnets vnet=web zone=lab", areatest.ApplySDN)

func vnetOptions() areatest.Life {
	l := ofVnet.options(`"enabled": true, "policy_forward": "drop", "log_level_forward": "info"`, `"enable":1 | "policy_forward":"DROP" | "log_level_forward":"info"`, "enable=0")
	l.Setup = makeVnet
	return l
}

func vnetRules() areatest.Life {
	l := ofVnet.life("firewall_rules", ``, `"rule": [{"direction": "forward", "action": "ACCEPT", "macro": "ssh", "source": "+sdn/web-all"}, {"group": "Web"}]`,
		"~/rules", `"macro":"SSH","pos":0,"source":"+sdn/web-all","type":"forward" | {"action":"web","enable":1,"pos":1,"type":"group"}`)
	l.Setup = append(slices.Clone(makeVnet), "POST /cluster/firewall/groups group=web")
	l.Edit, l.RepairWarning, l.Remove = areatest.Calls("DELETE "+l.At+"/0"), "1 rule added", slices.Repeat(areatest.Calls("DELETE "+l.At+"/0"), 2)
	return l
}

func (f firewallOf) life(kind, least, more, at, seen string) areatest.Life {
	return areatest.Life{
		Name: kind + "/" + f.id, ID: f.id, Node: f.node, Setup: areatest.Calls(areatest.MakeVM, areatest.MakeContainer), At: strings.ReplaceAll(at, "~", f.path), Facts: areatest.Facts(seen),
		Least: `{` + strings.TrimSuffix(f.owner+least, ", ") + `}`, More: `{` + more + `}`,
	}
}

func (f firewallOf) options(more, seen, edit string) areatest.Life {
	l := f.life("firewall_options", ``, more, "~/options", seen)
	l.Edit = areatest.Calls("PUT " + l.At + " " + edit)
	return l
}

const someRules = `"rule": [
	{"direction": "IN", "action": "accept", "macro": "ssh", "source": "10.0.0.0/8, 192.0.2.7", "log": "info", "comment": "SSH, from inside"},
	{"direction": "in", "action": "ACCEPT", "protocol": "TCP", "destination_port": "80,443", "source_port": "1024:65535", "destination": "10.0.0.5-10.0.0.9"},
	{"direction": "in", "action": "ACCEPT", "protocol": "icmp", "icmp_type": "echo-request", "enabled": false},
	{"direction": "out", "action": "DROP"}`

const seenRules = `"macro":"SSH","pos":0,"source":"10.0.0.0/8,192.0.2.7" | "dport":"80,443","enable":1 | "enable":0,"icmp-type":"echo-request" | {"action":"DROP","enable":1,"pos":3,"type":"out"}`

func (f firewallOf) rules() areatest.Life {
	l := f.life("firewall_rules", ``, someRules+`, {"group": "Web", "interface": "net0"}]`, "~/rules", seenRules+` | {"action":"web","enable":1,"iface":"net0","pos":4,"type":"group"}`)
	l.Setup = append(l.Setup, "POST /cluster/firewall/groups group=web")
	l.Edit = areatest.Calls("PUT "+l.At+"/0 moveto=3", "POST "+l.At+" type=in action=ACCEPT enable=1", "PUT "+l.At+"/1 enable=0")
	l.RepairWarning = "1 rule changed, 1 moved and 1 removed"
	l.Remove = slices.Repeat(areatest.Calls("DELETE "+l.At+"/0"), 5)
	return l
}

func (f firewallOf) ipset() areatest.Life {
	l := f.life("firewall_ipset", `"name": "Office"`,
		`"comment": "Ours", "entry": [{"cidr": "10.0.0.0/8", "comment": "All"}, {"cidr": "10.0.0.7/32", "no_match": true}, {"cidr": "2001:DB8::/32"}, {"cidr": "dc/gw"}]`,
		"~/ipset & ~/ipset/office", `{"comment":"Ours","name":"office"} | {"cidr":"10.0.0.7","nomatch":1} | {"cidr":"2001:db8::/32"} | {"cidr":"dc/gw"}`)
	set := f.path + "/ipset/office"
	l.ID, l.Setup = f.id+"/office", append(l.Setup, "POST /cluster/firewall/aliases name=gw cidr=192.0.2.1")
	l.Edit, l.Remove = areatest.Calls("POST "+set+" cidr=192.0.2.0/24", "PUT "+set+"/10.0.0.7 nomatch=0", "DELETE "+set+"/dc/gw"), areatest.Calls("DELETE "+set+" force=1")
	return l
}

func (f firewallOf) alias() areatest.Life {
	l := f.life("firewall_alias", `"name": "Gateway", "cidr": "192.0.2.1/32"`, `"cidr": "2001:DB8::/32", "comment": "Way out"`,
		"~/aliases/gateway", `"cidr":"2001:db8::/32","comment":"Way out"`)
	l.ID, l.Edit, l.Remove = f.id+"/Gateway", areatest.Calls("PUT "+l.At+" cidr=10.0.0.1"), areatest.Calls("DELETE "+l.At)
	return l
}

var lives = []areatest.Life{
	ofCluster.options(`"policy_in": "reject", "policy_out": "DROP", "policy_forward": "DROP", "ebtables": false, "log_rate_limit": false, "log_rate": "5/minute", "log_burst": 9`,
		`"policy_in":"REJECT" | "ebtables":0 | enable=0 | rate=5/minute | burst=9`, "policy_in=ACCEPT"),
	ofNode.options(`"enabled": false, "ndp": false, "log_level_in": "info", "log_level_out": "err", "log_level_forward": "debug", "smurf_filter": false,
		"smurf_log_level": "info", "tcp_flags_filter": true, "tcp_flags_log_level": "info", "nftables": true, "syn_flood_protection": true, "syn_flood_rate": 10,
		"syn_flood_burst": 20, "conntrack_max": 500000, "conntrack_established_timeout": 8000, "conntrack_syn_timeout": 30, "conntrack_allow_invalid": true,
		"conntrack_helpers": ["ftp", "sip"], "log_conntrack": true`, `"enable":0 | "nosmurfs":0 | "nf_conntrack_helpers":"ftp,sip"`, "enable=1"),
	ofVM.options(`"enabled": true, "dhcp": true, "router_advertisement": true, "mac_filter": false, "ip_filter": true, "policy_in": "ACCEPT"`,
		`"enable":1 | "radv":1 | "macfilter":0 | "ipfilter":1`, "enable=0"),
	ofCluster.rules(), ofNode.rules(), ofContainer.rules(), vnetOptions(), vnetRules(),
	ofCluster.ipset(), ofVM.ipset(), ofCluster.alias(), ofContainer.alias(),
	{
		Name: "firewall_group", ID: "web", At: "/cluster/firewall/groups & /cluster/firewall/groups/web",
		Least: `{"name": "Web"}`, More: `{"comment": "Servers", ` + someRules + `]}`, Facts: areatest.Facts(`{"comment":"Servers","group":"web"} | ` + seenRules),
		Edit: areatest.Calls("DELETE /cluster/firewall/groups/web/1", "POST /cluster/firewall/groups group=web rename=web comment=x"), RepairWarning: "1 rule added",
		Remove: append(slices.Repeat(areatest.Calls("DELETE /cluster/firewall/groups/web/0"), 4), "DELETE /cluster/firewall/groups/web"),
	},
}
