package network

import (
	"net/netip"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
)

const liveAtOnce = " A change is live on all nodes when its apply ends. It is refused while one of its nodes is offline, or the SDN or a node's network has pending edits of anyone else's."

func shortName(name string) *option.Option {
	return option.String(name).Pattern(`[a-zA-Z][a-zA-Z0-9]{1,7}`, "2 to 8 letters and digits, starting with a letter")
}

func controllerName(name string) *option.Option {
	return option.String(name).Pattern(`[a-zA-Z][a-zA-Z0-9_-]{0,62}[a-zA-Z0-9]`, "2 to 64 letters, digits, - or _, starting with a letter")
}

func peers() *option.Option {
	return option.Set("peers", option.Address("", option.AnyIP)).Doc("The addresses of the peers, usually those of all nodes.")
}

func fabric() *option.Option {
	return object.Line("fabric").Doc("The `proxmox_sdn_fabric` whose nodes are the peers, instead of `peers`. Needs Proxmox VE 9.")
}

func vxlanPort() *option.Option {
	return option.Int("port").Key("vxlan-port").Range(1, 65535).Default(option.Of(4789)).Doc("The tunnels' UDP port.")
}

func zoneBridge() *option.Option {
	return interfaceName("bridge").Required().Doc("The bridge on each node that carries the VLANs.")
}

func macLearning() *option.Option {
	return object.Unless("mac_learning", "bridge-disable-mac-learning").Doc("Whether the bridge learns MAC addresses by itself.")
}

// checkPeers demands peers or a fabric in the block.
func checkPeers(block string) func(option.Value) contract.Problems {
	return func(config option.Value) contract.Problems {
		if b := config.Get(block); b.IsSet() && !object.Given(b.Get("peers")) && !object.Given(b.Get("fabric")) {
			return contract.Invalid(block+".peers", "or fabric is required")
		}
		return nil
	}
}

// Zone is an SDN zone.
var Zone = &object.Resource{
	Name: "sdn_zone", Noun: "SDN zone", Identity: object.Named("name"), Store: sdnObjects{"zone"},
	Provides: refZone, Usage: zoneUsage, Uses: zoneUses, Review: reviewZoneOrController("zone"), List: sdnObjects{"zone"}.list,
	Peers:             object.PeersByID([]string{"sdn_zone_evpn", "sdn_zone_qinq", "sdn_zone_simple", "sdn_zone_vlan", "sdn_zone_vxlan"}, "id"),
	Doc:               "An SDN zone, with exactly one block for its type." + liveAtOnce,
	MutuallyExclusive: [][2]string{{"peers", "fabric"}},
	Check: func(config option.Value) contract.Problems {
		return slices.Concat(checkPeers("vxlan")(config), object.Requires(config, "dns_zone", "dns"))
	},
	Rows: option.Rows{
		shortName("name").Required().Doc("The zone's name."),
		option.Set("nodes", object.Node("")).Doc("The nodes that have it. None means all."),
		option.Int("mtu").Range(576, 65520).Doc("The largest packet on its vnets, in bytes."),
		object.Line("ipam").Doc("The address manager: `pve` for Proxmox's own, or the name of a `proxmox_sdn_ipam`. Proxmox cannot change it while the zone has subnets."),
		object.Line("dns").Doc("The `proxmox_sdn_dns` that registers guests' names."),
		object.Line("reverse_dns").Key("reversedns").Doc("The `proxmox_sdn_dns` for reverse entries."),
		option.Hostname("dns_zone").Key("dnszone").Doc("The domain in which names are registered."),
		option.Block("simple", option.Enum("dhcp", "dnsmasq").Doc("What serves the subnets' DHCP ranges. It needs `ipam`.")).Doc("An isolated bridge on each node."),
		option.Block("vlan", zoneBridge(), macLearning()).Doc("Each vnet is a VLAN on a bridge."),
		option.Block("qinq", zoneBridge(), macLearning(),
			option.Int("tag").Required().Range(1, 4094).Doc("The outer VLAN id."),
			option.Enum("protocol", "802.1q", "802.1ad").Key("vlan-protocol").Default(option.Of("802.1q")).Doc("The outer tag's protocol."),
		).Doc("Each vnet is a VLAN inside one outer VLAN."),
		option.Block("vxlan", peers(), fabric(), vxlanPort()).Doc("Each vnet is a VXLAN tunnel between the peers."),
		option.Block("evpn",
			controllerName("controller").Required().Doc("The EVPN controller."),
			option.Int("vrf_vxlan").Key("vrf-vxlan").Required().Range(1, 16777215).Doc("The VXLAN id for routing between its vnets."),
			vxlanPort(), macLearning(),
			option.MAC("mac").Sticky().Doc("The gateways' MAC address. Proxmox picks one."),
			option.Set("exit_nodes", object.Node("")).Key("exitnodes").Doc("The nodes that route to the outside."),
			object.Node("primary_exit_node").Key("exitnodes-primary").Doc("The exit node to prefer."),
			option.Bool("exit_nodes_local_routing").Key("exitnodes-local-routing").Doc("Whether the exit nodes themselves can reach the guests."),
			option.Bool("advertise_subnets").Key("advertise-subnets").Doc("Whether whole subnets are announced, for guests that stay silent."),
			object.Unless("arp_nd_suppression", "disable-arp-nd-suppression").Doc("Whether ARP and neighbour discovery are answered locally."),
			option.Set("import_route_targets", option.String("").Pattern(`\d{1,10}:\d{1,10}`, `a route target such as "65000:100"`)).Key("rt-import").Doc("Further route targets to import."),
		).Doc("Routed VXLAN tunnels, under BGP EVPN."),
	},
}

// Vnet is a virtual network in a zone.
var Vnet = &object.Resource{
	Name: "sdn_vnet", Noun: "SDN vnet", Identity: object.Named("name"), Store: vnets{sdnObjects{"vnet"}},
	Provides: contract.RefBridge, Usage: vnetUsage, Uses: usesNamed(refZone, "zone"), Review: reviewReach("vnet"), List: sdnObjects{"vnet"}.list,
	Peers: object.PeersByID([]string{"sdn_vnet"}, "id"),
	Doc:   "A virtual network in an SDN zone. A NIC names it as its `bridge`." + liveAtOnce,
	Rows: option.Rows{
		shortName("name").Required().Doc("The vnet's name."),
		shortName("zone").Required().Doc("Its zone. Proxmox cannot change that while the vnet has subnets."),
		option.Int("tag").Range(1, 16777215).Doc("The VLAN or VXLAN id. A simple zone takes none."),
		object.Line("alias").Pattern(`[()-_a-z\s]{0,256}`, "at most 256 ASCII letters, digits, spaces and marks such as ( ) , . : / - _").Doc("A longer name to show."),
		option.Bool("vlan_aware").Key("vlanaware").Doc("Whether guests may use tagged VLANs inside it. It then has no subnets."),
		option.Bool("isolate_ports").Key("isolate-ports").Doc("Whether guests on one node are kept from reaching each other."),
	},
}

// Subnet is an address range on a vnet.
var Subnet = &object.Resource{
	Name: "sdn_subnet", Noun: "SDN subnet", Identity: object.Joined("/", "vnet", "cidr"), Store: subnets{},
	Ref: subnetRef, Uses: usesNamed(contract.RefBridge, "vnet"), Review: reviewReach("subnet"), List: listSubnets,
	Peers: object.Peers{Types: []string{"sdn_subnet"}, ID: func(old contract.PeerState) string { return old.Text("vnet") + "/" + old.Text("cidr") }},
	Doc:   "An address range on an SDN vnet." + liveAtOnce, Check: checkSubnet,
	Rows: option.Rows{
		shortName("vnet").Required().Doc("The vnet that it is on."),
		option.CIDR("cidr", option.AnyIP).Required().Doc("The network, such as `10.20.0.0/24`."),
		option.Address("gateway", option.AnyIP).Doc("The gateway, which the nodes take in simple and EVPN zones."),
		option.Bool("snat").Doc("Whether traffic to the outside is masqueraded."),
		option.Hostname("dns_zone_prefix").Key("dnszoneprefix").Doc("What comes between a guest's name and the zone's domain."),
		option.Address("dhcp_dns_server", option.AnyIP).Key("dhcp-dns-server").Doc("The DNS server that DHCP announces."),
		object.UniqueBy(object.Collection("dhcp_range",
			option.Address("start", option.AnyIP).Key("start-address").Required().Doc("The first address."),
			option.Address("end", option.AnyIP).Key("end-address").Required().Doc("The last address."),
		), "start").Key("dhcp-range").Doc("Addresses that DHCP hands out."),
	},
}

func checkSubnet(config option.Value) contract.Problems {
	network, err := netip.ParsePrefix(strings.TrimSpace(config.Get("cidr").Text()))
	address := func(v option.Value) netip.Addr {
		parsed, _ := netip.ParseAddr(strings.TrimSpace(v.Text()))
		return parsed
	}
	outside := func(a netip.Addr) bool { return a.IsValid() && !network.Contains(a) }
	switch gateway := address(config.Get("gateway")); {
	case config.Get("cidr").IsUnknown():
		return nil
	case err != nil:
		return contract.Invalid("cidr", `must be a network such as "10.20.0.0/24"`)
	case network != network.Masked():
		return contract.Invalid("cidr", "must be a network, not an address in one; write %q", network.Masked())
	case outside(gateway) && !network.IsSingleIP():
		return contract.Invalid("gateway", "must be in %s, not %s", network, gateway)
	}
	for _, block := range config.Get("dhcp_range").Items() {
		if first, last := address(block.Get("start")), address(block.Get("end")); outside(first) || outside(last) || last.IsValid() && last.Less(first) {
			return contract.Invalid("dhcp_range", "must rise from start to end inside %s, not run from %s to %s", network, first, last)
		}
	}
	return nil
}

func asn() *option.Option {
	return option.Int("asn").Required().Range(0, 1<<32-1).Doc("The autonomous system number.")
}

func controllerNode() *option.Option {
	return object.Node("node").Required().Doc("The node that runs it.")
}

func loopback() *option.Option {
	return interfaceName("loopback").Doc("The interface whose address is the router's id.")
}

// Controller is the routing daemon's part of the SDN.
var Controller = &object.Resource{
	Name: "sdn_controller", Noun: "SDN controller", Identity: object.Named("name"), Store: sdnObjects{"controller"},
	Provides: refController, Usage: controllerUsage, Uses: namedBy, Review: reviewZoneOrController("controller"), List: sdnObjects{"controller"}.list,
	Peers:             object.PeersByID([]string{"sdn_controller_evpn"}, "id"),
	Doc:               "An SDN controller, with exactly one block for its type. The nodes need FRR." + liveAtOnce,
	MutuallyExclusive: [][2]string{{"peers", "fabric"}}, Check: checkPeers("evpn"),
	Rows: option.Rows{
		controllerName("name").Required().Doc("The controller's name."),
		option.Block("evpn", asn(), peers(), fabric()).Doc("The cluster's one EVPN controller."),
		option.Block("bgp", controllerNode(), asn(), peers().Required().Check(object.NotEmpty), loopback(),
			option.Bool("ebgp").Doc("Whether the peers are in other autonomous systems."),
			option.Int("ebgp_multihop").Key("ebgp-multihop").Range(1, 255).Doc("How many hops away such a peer may be."),
			option.Bool("multipath_as_path_relax").Key("bgp-multipath-as-path-relax").Doc("Whether paths through different systems may share the traffic."),
		).Doc("One node's BGP peerings."),
		option.Block("isis", controllerNode(), loopback(),
			object.Line("domain").Key("isis-domain").Required().Doc("The IS-IS domain."),
			option.String("net").Key("isis-net").Required().
				Pattern(`[a-fA-F0-9]{2}(\.[a-fA-F0-9]{4}){3,9}\.[a-fA-F0-9]{2}`, `a network entity title such as "49.0001.1921.6800.2001.00"`).Doc("The network entity title."),
			option.Set("interfaces", interfaceName("")).Key("isis-ifaces").Required().Check(object.NotEmpty).Doc("The interfaces that speak IS-IS."),
		).Doc("One node's IS-IS routing."),
	},
}
