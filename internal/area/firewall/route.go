package firewall

import (
	"net"
	"net/netip"
	"slices"

	"terraform.local/pve/proxmox/internal/pve"
)

// node is a member of the cluster, with the address by which the others know it.
type node struct {
	name    string
	address netip.Addr
	links   []link
}

// link is an interface, with its address and the length of its network.
type link struct {
	name string
	netip.Prefix
}

// linkFor returns the interface in whose network an address is.
func (n node) linkFor(address netip.Addr) (found link) {
	for _, l := range n.links {
		if l.Addr() == address {
			return l
		} else if l.Contains(address) && l.Bits() > found.Bits() {
			found = l
		}
	}
	return found
}

func (n node) network() netip.Prefix { return n.linkFor(n.address).Masked() }

func (n node) has(address netip.Addr) bool {
	return address.IsValid() && (address == n.address || n.linkFor(address).Addr() == address)
}

// hop is a connection that the provider's requests need, as one node's firewall sees it.
type hop struct {
	at        node
	direction string
	// packet has no source port. Its source is not valid if it cannot be told.
	packet
	// relayTo is the node that the endpoint's passes requests on to. It is "" for the provider's own connection.
	relayTo string
}

// arrival returns how the provider's connection arrives at the endpoint's node: not at all if it starts there.
// stated is the provider's client_address, and isHere tells whether this machine has an address.
func arrival(n node, conn pve.Connection, stated netip.Addr, isHere func(netip.Addr) bool) (hops []hop) {
	from, to, ports := stated, conn.Remote.Addr(), []int{apiPort}
	direct := n.has(to)
	// A private address from outside the node's networks may be translated on the way.
	if local := conn.Local.Addr(); !from.IsValid() && direct && (n.linkFor(local).IsValid() || isPublic(local)) {
		from = local
	}
	if from.IsLoopback() || n.has(from) || !from.IsValid() && to.IsLoopback() && isHere(n.address) {
		return nil
	}
	switch sameFamily := slices.IndexFunc(n.links, func(l link) bool { return l.Addr().Is4() == from.Is4() }); {
	case direct && (!from.IsValid() || from.Is4() == to.Is4()):
		// Another port is a proxy or a redirection on the node. Which of the two ports the firewall sees depends on that.
		ports = slices.Compact(append(ports, int(conn.Remote.Port())))
	case n.linkFor(from).IsValid():
		to = n.linkFor(from).Addr()
	case from.IsValid() && from.Is4() != n.address.Is4() && sameFamily >= 0:
		to = n.links[sameFamily].Addr()
	default:
		to = n.address
	}
	for _, port := range ports {
		hops = append(hops, hop{at: n, direction: "in", packet: packet{from: from, to: to, toPort: port, iface: n.linkFor(to).name}})
	}
	return hops
}

// carrierNAT is the network that providers and mesh VPNs translate from.
var carrierNAT = netip.MustParsePrefix("100.64.0.0/10")

func isPublic(address netip.Addr) bool {
	return address.IsGlobalUnicast() && !address.IsPrivate() && !carrierNAT.Contains(address)
}

func isHere(address netip.Addr) bool {
	own, _ := net.InterfaceAddrs() // Without them the source counts as unknown.
	return slices.ContainsFunc(own, func(a net.Addr) bool {
		prefix, _ := netip.ParsePrefix(a.String())
		return prefix.Addr() == address
	})
}

// relay returns the connection by which the endpoint's node passes on every request for another node, those for its firewall too.
func relay(from, to node) []hop {
	if !from.network().IsValid() || !to.network().IsValid() {
		return nil
	}
	leaving := packet{from: from.address, to: to.address, toPort: apiPort, iface: from.linkFor(from.address).name}
	arriving := leaving
	arriving.iface = to.linkFor(to.address).name
	return []hop{{from, "out", leaving, to.name}, {to, "in", arriving, to.name}}
}

// The source ports that systems choose from.
const lowestSourcePort, highestSourcePort = 32768, 65535

// isCut reports whether a packet that could be the hop's passes before an edit, and not after it. If the provider's address is not
// known, or is one that could not have got through, it may be any that passes before. Then the result has no source.
func (h hop) isCut(before, after view) (_ hop, cut bool) {
	was, is := before.chain(h.at, h.direction), after.chain(h.at, h.direction)
	ports, sources := []int{lowestSourcePort}, []netip.Addr{netip.MustParseAddr("1.0.0.0"), netip.MustParseAddr("2000::")}
	for _, m := range slices.Concat(was, is) {
		sources = append(sources, m.source.edges()...)
		for _, r := range portRanges(m.fromPorts) {
			ports = append(ports, r[0], r[1]+1)
		}
	}
	ports = slices.DeleteFunc(ports, func(port int) bool { return port < lowestSourcePort || port > highestSourcePort })
	some := func(from netip.Addr, holds func(packet) bool) bool {
		return slices.ContainsFunc(ports, func(port int) bool { return holds(packet{from, h.to, port, h.toPort, h.iface}) })
	}
	loses := func(p packet) bool { return was.passes(p) && !is.passes(p) }
	if h.relayTo != "" || h.from.IsValid() && some(h.from, was.passes) {
		return h, some(h.from, loses)
	}
	h.from = netip.Addr{}
	return h, slices.ContainsFunc(sources, func(from netip.Addr) bool {
		return from.IsGlobalUnicast() && from.Is4() == h.to.Is4() && some(from, loses)
	})
}
