package firewall

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
)

// apiPort is where every node serves the API.
const apiPort = 8006

// parts holds parts of the cluster's and the nodes' firewalls under the API's keys. Options and an alias are one item. Nil is absent.
type parts map[contract.Ref][]option.Config

// view is one state of those firewalls.
type view func(part contract.Ref) []option.Config

func (v view) with(edits parts) view {
	return func(part contract.Ref) []option.Config {
		if items, edited := edits[part]; edited {
			return items
		}
		return v(part)
	}
}

func (v view) one(part contract.Ref) option.Config {
	if items := v(part); len(items) > 0 {
		return items[0]
	}
	return nil
}

func (v view) isOn() bool {
	return option.Of(v.one(clusterID.part(optionsKind, ""))["enable"]).Int() > 0
}

// addressSet is a source or a destination. In nets, false marks an exception, and the longest prefix decides.
type addressSet struct {
	nets        map[netip.Prefix]bool
	first, last netip.Addr
}

// has is true of every address for a nil set.
func (s *addressSet) has(address netip.Addr) bool {
	if s == nil || s.first.IsValid() && s.first.Compare(address) <= 0 && address.Compare(s.last) <= 0 {
		return true
	}
	for bits := address.BitLen(); bits >= 0; bits-- {
		if in, listed := s.nets[netip.PrefixFrom(address, bits).Masked()]; listed {
			return in
		}
	}
	return false
}

// edges returns the addresses at which the answer of has can change.
func (s *addressSet) edges() []netip.Addr {
	if s == nil {
		return nil
	}
	edges := []netip.Addr{s.first, s.last.Next()}
	for prefix := range s.nets {
		last := prefix.Addr().AsSlice()
		for bit := prefix.Bits(); bit < 8*len(last); bit++ {
			last[bit/8] |= 0x80 >> (bit % 8)
		}
		end, _ := netip.AddrFromSlice(last)
		edges = append(edges, prefix.Addr(), end.Next())
	}
	return edges
}

// parseNet reads an address or a network. For any other text the result is not valid.
func parseNet(text string) netip.Prefix {
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(address, address.BitLen())
	}
	prefix, _ := netip.ParsePrefix(text)
	return prefix.Masked()
}

func setOf(nets ...netip.Prefix) *addressSet {
	s := &addressSet{nets: map[netip.Prefix]bool{}}
	for _, prefix := range nets {
		if prefix.IsValid() {
			s.nets[prefix] = true
		}
	}
	return s
}

// packet opens a TCP connection.
type packet struct {
	from, to         netip.Addr
	fromPort, toPort int
	iface            string
}

// match is a rule that can apply to such a packet. Empty ports are all ports.
type match struct {
	source, dest       *addressSet
	fromPorts, toPorts string
	iface              string
	accepts            bool
}

// chain is what a node does with the packets of one direction. The first match decides, and the last matches all.
type chain []match

func (c chain) passes(p packet) bool {
	return c[slices.IndexFunc(c, func(m match) bool {
		return hasPort(m.toPorts, p.toPort) && hasPort(m.fromPorts, p.fromPort) && cmp.Or(m.iface, p.iface) == p.iface && m.dest.has(p.to) && m.source.has(p.from)
	})].accepts
}

// The ports of the macros and services that can be the API's, or those of a reverse proxy on the node.
var (
	macroPorts   = map[string]string{"pmg": "8006", "https": "443", "http": "80", "web": "80,443", "webcache": "8080"}
	servicePorts = map[string]string{"https": "443", "http": "80", "http-alt": "8080"}
)

func portRanges(list string) (ranges [][2]int) {
	for item := range strings.SplitSeq(list, ",") {
		first, last, _ := strings.Cut(cmp.Or(servicePorts[item], item), ":")
		low, _ := strconv.Atoi(first)
		high, _ := strconv.Atoi(cmp.Or(last, first))
		ranges = append(ranges, [2]int{low, high})
	}
	return ranges
}

func hasPort(list string, port int) bool {
	return list == "" || slices.ContainsFunc(portRanges(list), func(r [2]int) bool { return r[0] <= port && port <= r[1] })
}

// compiler builds a node's chains from a view.
type compiler struct {
	view
	// local is the alias local_network, or else the network of the node's own address.
	local netip.Prefix
}

// chain returns the node's chain for "in" or "out", in Proxmox's order: the set "blacklist", the node's rules,
// the cluster's, what is always let through for management, and the policy.
func (v view) chain(n node, direction string) (built chain) {
	if !v.isOn() || v.one(nodeID(n.name).part(optionsKind, ""))["enable"] == "0" {
		return chain{{accepts: true}}
	}
	c := compiler{v, n.network()}
	if alias := c.net("local_network"); alias.IsValid() {
		c.local = alias
	}
	automatic := match{dest: setOf(c.local), toPorts: strconv.Itoa(apiPort), accepts: true}
	policy := cmp.Or(v.one(clusterID.part(optionsKind, ""))["policy_"+direction], map[string]string{"in": "DROP", "out": "ACCEPT"}[direction])
	if direction == "in" {
		built, automatic.source, automatic.dest = chain{{source: c.set("blacklist")}}, c.set("management"), nil
	}
	for _, rule := range slices.Concat(v(nodeID(n.name).part(rulesKind, "")), v(clusterID.part(rulesKind, ""))) {
		rules := []option.Config{rule}
		if rule["type"] == "group" && inEffect(rule) {
			rules = v(clusterID.part(groupKind, rule["action"]))
		}
		for _, inner := range rules {
			if m, applies := c.match(inner, direction); applies {
				m.iface = rule["iface"]
				built = append(built, m)
			}
		}
	}
	return append(built, automatic, match{accepts: policy == "ACCEPT"})
}

// inEffect leaves a missing name to the view, which may have it.
func inEffect(rule option.Config) bool {
	lacksName := strings.Contains(rule["errors"], "no such ipset") || strings.Contains(rule["errors"], "no such alias")
	return option.Of(rule["enable"]).Int() > 0 && (rule["errors"] == "" || lacksName)
}

// tcpPorts returns the destination ports of a rule, and whether it can apply to a packet of the direction.
func tcpPorts(rule option.Config, direction string) (ports string, applies bool) {
	ports, isWeb := macroPorts[strings.ToLower(rule["macro"])]
	return cmp.Or(ports, rule["dport"]),
		inEffect(rule) && rule["type"] == direction && (rule["macro"] == "" || isWeb) && slices.Contains([]string{"", "tcp", "6", "ip", "0"}, rule["proto"])
}

func (c compiler) match(rule option.Config, direction string) (m match, applies bool) {
	ports, applies := tcpPorts(rule, direction)
	if !applies {
		return m, false
	}
	return match{
		source: c.addresses(rule["source"]), dest: c.addresses(rule["dest"]),
		fromPorts: rule["sport"], toPorts: ports, accepts: rule["action"] == "ACCEPT",
	}, true
}

// addresses reads a source or a destination. A name that stands for nothing matches nothing.
func (c compiler) addresses(text string) *addressSet {
	m, isName := parseMention(text)
	first, last, isRange := strings.Cut(text, "-")
	switch {
	case text == "":
		return nil
	case m.kind == setKind && m.meanings(clusterID) != nil && c.view(clusterID.part(setKind, strings.ToLower(m.name))) != nil:
		return c.set(strings.ToLower(m.name))
	case m.mayBeSDN():
		return c.vnetSet(m.name)
	case !isName && isRange:
		return &addressSet{first: parseNet(first).Addr(), last: parseNet(last).Addr()}
	}
	var nets []netip.Prefix
	for item := range strings.SplitSeq(text, ",") {
		nets = append(nets, c.net(item))
	}
	return setOf(nets...)
}

// net reads an address, a network or the name of an alias.
func (c compiler) net(text string) netip.Prefix {
	if m, _ := parseMention(text); m.kind == aliasKind && m.meanings(clusterID) != nil {
		text = c.one(clusterID.part(aliasKind, m.name))["cidr"]
	}
	return parseNet(text)
}

func (c compiler) set(name string) *addressSet {
	s := setOf()
	for _, entry := range c.view(clusterID.part(setKind, name)) {
		if prefix := c.net(entry["cidr"]); prefix.IsValid() {
			s.nets[prefix] = entry["nomatch"] != "1"
		}
	}
	if name == "management" && c.local.IsValid() {
		s.nets[c.local] = true
	}
	return s
}

// subnetsKind is the subnets of a vnet, by its name.
const subnetsKind option.Reference = "Subnets of"

// vnetSet returns one of the SDN's sets. Those of DHCP ranges and of guests' addresses count as empty.
func (c compiler) vnetSet(name string) *addressSet {
	s, parts := setOf(), sdnSet.FindStringSubmatch(name)
	if parts == nil || parts[1] == "" || parts[2] == "dhcp" {
		return s
	}
	for _, subnet := range c.view(contract.Ref{Kind: subnetsKind, Name: parts[1]}) {
		s.nets[parseNet(subnet["cidr"])] = parts[2] != "gateway"
		if gateway := parseNet(subnet["gateway"]); gateway.IsValid() {
			s.nets[gateway] = parts[2] != "no-gateway"
		}
	}
	return s
}
