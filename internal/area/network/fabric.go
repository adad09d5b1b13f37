package network

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
)

const (
	since92 = " Needs Proxmox VE 9.2."
	// external is the type of a WireGuard node that is no member of the cluster.
	external = "wireguard_external"
)

func fabricName(name string) *option.Option {
	return option.String(name).Pattern(`[a-zA-Z0-9][a-zA-Z0-9-]{0,6}[a-zA-Z0-9]`, "2 to 8 letters, digits or -, with no - at either end")
}

func policyName(name string) *option.Option {
	return option.String(name).Pattern(`[a-zA-Z0-9][a-zA-Z0-9_-]{0,30}[a-zA-Z0-9]?`, "up to 32 letters, digits, - or _")
}

func routeFilter() *option.Option {
	return policyName("route_filter").Doc("The prefix list that picks the routes which the nodes take, instead of the fabric's own prefixes." + since92)
}

func redistribution(sources ...string) *option.Option {
	return object.UniqueBy(object.Collection("redistribute",
		option.Enum("source", sources...).Required().Doc("Where the routes come from."),
		policyName("route_map").Key("route-map").Doc("The route map that they pass through."),
	), "source").Doc("Routes from another source that the nodes announce too." + since92)
}

func prefix(name string, version option.IPVersion) *option.Option {
	return option.CIDR(name, version).Check(func(v option.Value) error {
		if network := prefixOf(v.Text()); network != network.Masked() {
			return fmt.Errorf("must be a network, not an address in one; write %q", network.Masked())
		}
		return nil
	})
}

// prefixOf and addressOf return what is not valid for any other text.
func prefixOf(text string) netip.Prefix {
	parsed, _ := netip.ParsePrefix(strings.TrimSpace(text))
	return parsed
}

func addressOf(text string) netip.Addr {
	text, _, _ = strings.Cut(text, "/")
	parsed, _ := netip.ParseAddr(strings.TrimSpace(text))
	return parsed
}

// dottedArea spells an OSPF area as an address. It returns "" for a text that is no area.
func dottedArea(text string) string {
	if number, err := strconv.ParseUint(text, 10, 32); err == nil {
		return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, uint32(number)))).String()
	}
	if address, _ := netip.ParseAddr(text); address.Is4() {
		return text
	}
	return ""
}

func checkArea(v option.Value) error {
	if dottedArea(strings.TrimSpace(v.Text())) == "" {
		return fmt.Errorf(`must be a number or look like an IPv4 address, such as "0" or "0.0.0.1", not %q`, v.Text())
	}
	return nil
}

// Fabric is a routed network between nodes.
var Fabric = &object.Resource{
	Name: "sdn_fabric", Noun: string(refFabric), Identity: object.Named("name"), Store: fabrics{},
	Provides: refFabric, Usage: fabricUsage, Check: checkFabric, Review: reviewFabric, List: listFabrics,
	Peers: object.PeersByID([]string{"sdn_fabric_openfabric", "sdn_fabric_ospf"}, "id"),
	Doc:   "A routed network between nodes, with exactly one block for its protocol. Each `proxmox_sdn_fabric_node` adds a node to it. Needs Proxmox VE 9." + liveAtOnce,
	Rows:  fabricRows,
}

var fabricRows = option.Rows{
	fabricName("name").Required().Doc("The fabric's name."),
	prefix("ipv4_prefix", option.IPv4).Key("ip_prefix").Doc("The network that has the `ipv4` of every node. Removing it replaces the fabric."),
	prefix("ipv6_prefix", option.IPv6).Key("ip6_prefix").Doc("The network that has the `ipv6` of every node. OSPF takes none. Removing it replaces the fabric."),
	option.Block("openfabric", routeFilter(),
		option.Int("hello_interval").Range(1, 600).Doc("The seconds between hello packets."),
		option.Int("csnp_interval").Range(1, 600).Doc("The seconds between the packets in which neighbours compare what they know."),
	).Doc("Routing by OpenFabric. The nodes need FRR."),
	option.Block("ospf", routeFilter(), redistribution("bgp", "connected", "kernel", "static"),
		option.String("area").Required().Normalize(strings.TrimSpace).Fold(dottedArea).Check(checkArea).Doc("The area, such as `0` or `0.0.0.1`. No two fabrics can have the same."),
	).Doc("Routing by OSPF. The nodes need FRR."),
	option.Block("bgp", routeFilter(), redistribution("connected", "kernel", "ospf", "static"),
		option.Bool("bfd").Initial(option.Of(false)).Doc("Whether BFD watches the links, to notice a failure sooner."),
		policyName("route_map_in").Doc("The route map for routes that a node receives."),
		policyName("route_map_out").Doc("The route map for routes that a node announces."),
	).Doc("Routing by BGP, with an autonomous system for each node. The nodes need FRR." + since92),
	option.Block("wireguard",
		option.Int("persistent_keepalive").Range(1, 65535).Doc("The seconds between the packets that keep an idle tunnel open through NAT."),
	).Doc("Encrypted WireGuard tunnels." + since92),
}

func checkFabric(config option.Value) contract.Problems {
	has4, has6 := object.Given(config.Get("ipv4_prefix")), object.Given(config.Get("ipv6_prefix"))
	switch {
	case config.Get("ospf").IsSet() && config.Get("ipv6_prefix").Text() != "":
		return contract.Invalid("ipv6_prefix", "cannot be set for OSPF, which Proxmox runs for IPv4 only")
	case !has4 && !has6 && config.Get("wireguard").IsNull():
		return contract.Invalid("ipv4_prefix", "or ipv6_prefix is required, except for WireGuard")
	}
	return nil
}

// fabricHandler replaces a fabric that loses a prefix, because Proxmox cannot unset one. It also knows which fabric a new one replaces.
type fabricHandler struct{ object.Handler }

func (h fabricHandler) Plan(ctx context.Context, req *object.Request) (contract.Result, error) {
	result, err := h.Handler.Plan(ctx, req)
	for _, name := range []string{"ipv4_prefix", "ipv6_prefix"} {
		if !result.State.IsNull() && object.Given(req.Prior.Get(name)) && !object.Given(result.State.Get(name)) {
			result.Replace = append(result.Replace, option.Path{name})
		}
	}
	if !req.Unknown && !result.State.IsNull() && result.Replace == nil && !maps.Equal(fabricConfig(fabricRows, req.Prior), fabricConfig(fabricRows, result.State)) {
		result.Problems = append(result.Problems, reviewClashes(ctx, object.ClusterOf(req.Run), req.Replaces, result.State)...)
	}
	return result, err
}

func links(rows ...*option.Option) *option.Option {
	name := option.String("name").Required().Pattern(`[a-zA-Z][a-zA-Z0-9_]+([:.]\d+)?`, `the name of an interface, such as "eno1"`).Check(object.AtMost(15)).Doc("The interface's name.")
	return object.UniqueBy(object.Collection("interface", append(rows, name)...), "name").Key("interfaces").Doc("An interface of the node that leads to a neighbour in the fabric.")
}

func linkIPv4() *option.Option {
	return option.CIDR("ipv4", option.IPv4).Key("ip").Doc("The interface's own IPv4 address, with its prefix length.")
}

func linkIPv6() *option.Option {
	return option.CIDR("ipv6", option.IPv6).Key("ip6").Doc("The interface's own IPv6 address, with its prefix length.")
}

func tunnelName(name string) *option.Option {
	return option.String(name).Pattern(`[a-zA-Z0-9][a-zA-Z0-9-]{0,6}[a-zA-Z0-9]?`, `up to 8 letters, digits or -, such as "wg0"`)
}

func allowedIPs() *option.Option {
	return option.Set("allowed_ips", option.CIDR("", option.AnyIP)).Joined("\n").Doc("Further networks that the node's peers reach through it.")
}

// FabricNode is a node's part in a fabric.
var FabricNode = &object.Resource{
	Name: "sdn_fabric_node", Noun: string(refFabricNode), Identity: object.Joined("/", "fabric", "node"), Store: fabricNodes{},
	Ref: fabricNodeRef, Usage: fabricNodeUsage, Uses: fabricNodeUses, Check: checkFabricNode, Review: reviewFabricNode, List: listFabricNodes,
	Peers: object.Peers{Types: []string{"sdn_fabric_node_openfabric", "sdn_fabric_node_ospf"}, ID: func(old contract.PeerState) string {
		return old.Text("fabric_id") + "/" + old.Text("node_id")
	}},
	Doc: "A node's part in an SDN fabric, with exactly one block for the fabric's protocol. " +
		"A change is refused if it would cut off the endpoint's address, or one that the cluster knows a node by." + liveAtOnce,
	Rows: fabricNodeRows,
}

var fabricNodeRows = option.Rows{
	fabricName("fabric").Required().Doc("The fabric's name."),
	object.Node("node").Required().Doc("The node. For `" + external + "`, any name for that peer."),
	option.Address("ipv4", option.IPv4).Key("ip").Doc("The node's IPv4 address in the fabric. It needs one if, and only if, the fabric has an `ipv4_prefix`."),
	option.Address("ipv6", option.IPv6).Key("ip6").Doc("The node's IPv6 address in the fabric. It needs one if, and only if, the fabric has an `ipv6_prefix`."),
	option.Block("openfabric", links(linkIPv4(), linkIPv6(),
		option.Int("hello_multiplier").Range(2, 100).Doc("How many hello packets may be missed before the neighbour counts as gone."),
	)).Doc("For a fabric that runs OpenFabric."),
	option.Block("ospf", links(linkIPv4(),
		option.Enum("network_type", "broadcast", "non-broadcast", "point-to-multipoint", "point-to-point").Doc("The kind of link that OSPF takes it for."+since92),
	)).Doc("For a fabric that runs OSPF."),
	option.Block("bgp", links(), option.Int("asn").Required().Range(1, 1<<32-1).Doc("The node's autonomous system number.")).Doc("For a fabric that runs BGP."),
	option.Block("wireguard", allowedIPs(),
		option.String("endpoint").Normalize(strings.ToLower).Pattern(`[a-z0-9.:-]+`, "a host name or an address, without a port").Doc("The host name or address at which the node's peers reach it."),
		object.UniqueBy(object.UniqueBy(object.Collection("interface", linkIPv4(), linkIPv6(),
			tunnelName("name").Required().Doc("The interface's name, such as `wg0`."),
			option.Int("listen_port").Required().Range(1, 65535).Doc("The UDP port that it listens on."),
		), "name"), "listen_port").Key("interfaces").Doc("A WireGuard interface that Proxmox makes on the node, with a key of its own."),
		object.UniqueBy(object.Collection("peer",
			tunnelName("interface").Key("iface").Required().Doc("The interface of this node at which the tunnel starts."),
			object.Node("node").Required().Doc("The node of the fabric at the other end."),
			tunnelName("node_interface").Key("node_iface").Doc("The interface of that node. Leave it out for an external one."),
			option.String("endpoint").Normalize(strings.ToLower).Pattern(`[\[\]a-z0-9.:-]+`, "a host name or an address").Doc("Where to reach that node, instead of its own `endpoint`. It has a port only for an external node."),
			option.Bool("skip_routes").Key(skipRoutes).Words("1", "").Doc("Whether to make no routes for that node's networks."),
		), "interface", "node", "node_interface").Key("peers").Doc("A tunnel to another node of the fabric. Nodes that name each other are made and removed in one apply."),
	).Doc("For a WireGuard fabric, and a node of the cluster."),
	option.Block(external, allowedIPs(),
		option.String("endpoint").Required().Normalize(strings.ToLower).Pattern(`([a-z0-9.-]+|\[[a-f0-9:.]+\]):\d{1,5}`, `a host and a port, such as "vpn.example.com:51820"`).Doc("The host and port at which the nodes reach it."),
		option.String("public_key").Required().Normalize(strings.TrimSpace).Pattern(`[A-Za-z0-9+/]{43}=`, "a public key as `wg pubkey` prints it").Doc("Its public key."),
	).Doc("For a WireGuard fabric, and a peer outside the cluster."),
	option.Map(publicKeys, option.String("")).Output().Coded(nil, decodePublicKeys).Doc("The public key of each of the node's WireGuard interfaces, by name."),
	option.Set(allowDisconnect, option.Address("", option.AnyIP)).Input().Doc(
		"Addresses in the fabric that a change of this node may remove, or cut it off from. Without it, such a change is refused for the endpoint's address and for those that the cluster knows its nodes by."),
}

func checkFabricNode(config option.Value) contract.Problems {
	own := config.Get("wireguard", "interface")
	for _, peer := range config.Get("wireguard", "peer").Items() {
		switch name := peer.Get("interface"); {
		case peer.Get("node").IsSet() && peer.Get("node").Equal(config.Get("node")):
			return contract.Invalid("wireguard.peer", "cannot name the node itself")
		case name.IsSet() && !own.HasUnknown() && !slices.ContainsFunc(own.Items(), func(iface option.Value) bool { return iface.Get("name").Equal(name) }):
			return contract.Invalid("wireguard.peer", "starts at the interface %q, which the node lacks; add an interface block for it", name.Text())
		}
	}
	return nil
}

// fabricNodeHandler plans new public keys where the WireGuard interfaces change.
type fabricNodeHandler struct{ object.Handler }

func (h fabricNodeHandler) Plan(ctx context.Context, req *object.Request) (contract.Result, error) {
	result, err := h.Handler.Plan(ctx, req)
	keys, interfaces := result.State.Get(publicKeys), result.State.Get("wireguard", "interface")
	if interfaces.HasUnknown() || len(interfaces.Items()) != len(keys.Names()) ||
		slices.ContainsFunc(interfaces.Items(), func(iface option.Value) bool { return keys.Get(iface.Get("name").Text()).IsNull() }) {
		result.State = result.State.With(option.Unknown(), publicKeys)
	}
	return result, err
}
