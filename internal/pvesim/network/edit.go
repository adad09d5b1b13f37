package network

import (
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

var (
	interfaceTypes = strings.Fields("bridge bond eth alias vlan fabric OVSBridge OVSBond OVSPort OVSIntPort vnet")
	portKeys       = []string{"bridge_ports", "ovs_ports", "slaves", "ovs_bonds"}

	ifaceName = api.String().Format(api.Iface)
	ifaceList = api.String().List(api.Iface)
	ifaceKey  = api.Schema{"iface": ifaceName.MinLen(2).MaxLen(20).Required()}

	errNoInterface = api.BadParamf("iface", "interface does not exist")
)

var settingsSchema = ifaceKey.With(api.Schema{
	"type":      api.Enum(slices.Concat(interfaceTypes, []string{"unknown"})...).Required(),
	"autostart": api.Bool(), "comments": api.String(), "comments6": api.String(), "mtu": api.Int().Range(1280, 65520),

	"bridge_ports": ifaceList, "bridge_vlan_aware": api.Bool(), "bridge_vids": api.String().List(vlanRange),
	"vlan-raw-device": ifaceName, "vlan-id": api.Int().Range(1, 4094),
	"slaves": ifaceList, "bond-primary": ifaceName, "bond_xmit_hash_policy": api.Enum("layer2", "layer2+3", "layer3+4"),
	"bond_mode": api.Enum("balance-rr", "active-backup", "balance-xor", "broadcast", "802.3ad", "balance-tlb", "balance-alb",
		"balance-slb", "lacp-balance-slb", "lacp-balance-tcp"),
	"ovs_ports": ifaceList, "ovs_bonds": ifaceList, "ovs_bridge": ifaceName,
	"ovs_tag": api.Int().Range(1, 4094), "ovs_options": api.String().MaxLen(1024),

	"cidr": api.String().Format(api.CIDRv4), "gateway": api.String().Format(api.IPv4),
	"address": api.String().Format(api.IPv4).Requires("netmask"),
	"netmask": api.String().Requires("address").Format(
		api.Satisfying(func(mask string) bool { return prefixLength(mask) != mask }, "value does not look like a valid IP netmask")),
	"cidr6": api.String().Format(api.CIDRv6), "gateway6": api.String().Format(api.IPv6),
	"address6": api.String().Format(api.IPv6).Requires("netmask6"), "netmask6": api.Int().Range(0, 128).Requires("address6"),
})

func vlanRange(text string) error {
	var tags []uint64
	for _, part := range strings.SplitN(text, "-", 2) {
		tag, err := strconv.ParseUint(part, 10, 64)
		if err != nil {
			return api.Failf("invalid VLAN configuration '%s'", text)
		}
		if tag < 2 || tag > 4094 {
			return api.Failf("invalid VLAN tag '%s'", part)
		}
		tags = append(tags, tag)
	}
	if len(tags) == 2 && tags[0] >= tags[1] {
		return api.Failf("VLAN range must go from lower to higher tag '%s'", text)
	}
	return nil
}

// staging makes a handler that edits the node's one staging file.
func staging(edit func(all interfaces, name string, sent api.Params) error) core.Handler {
	return func(r *core.Request) (any, error) {
		n := nodeOf(r.Cluster, r.Node)
		all := n.current()
		delete(r.Params, "node")
		if err := edit(all, r.Params.Take("iface"), r.Params); err != nil {
			return nil, err
		}
		if err := all.check(); err != nil {
			return nil, err
		}
		n.staged = all.text()
		return nil, nil
	}
}

func create(all interfaces, name string, sent api.Params) error {
	if all[name] != nil {
		return api.BadParamf("iface", "interface already exists")
	}
	if sent.Has("bridge_vids") {
		sent["bridge_vids"] = strings.Join(sent.List("bridge_vids"), " ")
	}
	all.ensure(name)
	if err := all.set(name, sent); err != nil {
		return err
	}
	return all.attach(name, sent)
}

func update(all interfaces, name string, sent api.Params) error {
	s := all.get(name)
	if s == nil {
		return errNoInterface
	}
	for _, key := range api.SplitList(sent.Take("delete")) {
		delete(s, key)
		if suffix, ok := strings.CutPrefix(key, "cidr"); ok {
			delete(s, "address"+suffix)
			delete(s, "netmask"+suffix)
		}
	}
	return all.set(name, sent)
}

func remove(all interfaces, name string, _ api.Params) error {
	if all[name] == nil {
		return errNoInterface
	}
	all.detach(name)
	delete(all, name)
	return nil
}

// set merges a request into an interface. Its families and methods follow from
// the request alone, so an update must repeat the addresses.
func (all interfaces) set(name string, sent api.Params) error {
	if err := all.checkClaims(name, sent); err != nil {
		return err
	}
	i := all[name]
	i.families = nil
	for _, suffix := range []string{"", "6"} {
		address := "address" + suffix
		if cidr := sent.Take("cidr" + suffix); cidr != "" {
			if sent.Has(address) {
				return api.BadParamf(address, "%s conflicts with cidr%s", address, suffix)
			}
			sent[address], sent["netmask"+suffix], _ = strings.Cut(cidr, "/")
		}
		sent["method"+suffix] = "manual"
		if sent.Has(address) {
			sent["method"+suffix], i.families = "static", append(i.families, "inet"+suffix)
		}
	}
	if i.families == nil {
		i.families = []string{"inet"}
	}
	maps.Copy(i.settings, sent)
	return checkHostIPv6(sent["address6"])
}

func checkHostIPv6(text string) error {
	address, _ := netip.ParseAddr(text)
	for kind, is := range map[string]bool{
		"MULTICAST": address.IsMulticast(), "LOOPBACK": address.IsLoopback(), "UNSPECIFIED": address.IsUnspecified(),
		"DOCUMENTATION": netip.MustParsePrefix("2001:db8::/32").Contains(address),
	} {
		if is {
			return api.BadParamf("address", "%s with type '%s', cannot be used as host IPv6 address.", text, kind)
		}
	}
	return nil
}

// checkClaims refuses a second default gateway, and a port that is taken.
func (all interfaces) checkClaims(name string, sent api.Params) error {
	for _, other := range all.names() {
		if other == name {
			continue
		}
		s := all.get(other)
		for key, noun := range map[string]string{"gateway": "Default gateway", "gateway6": "Default ipv6 gateway"} {
			if sent.Has(key) && s.Has(key) {
				return api.BadParamf(key, "%s already exists on interface '%s'.", noun, other)
			}
		}
		for _, key := range portKeys {
			for _, port := range sent.List(key) {
				if slices.Contains(portsOf(s), port) {
					return api.BadParamf(key, "%s is already used on interface '%s'.", port, other)
				}
			}
		}
	}
	return nil
}

func portsOf(s api.Params) []string {
	var ports []string
	for _, key := range portKeys {
		ports = append(ports, s.List(key)...)
	}
	return ports
}
