package network

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
)

var typeRanks = map[string]int{"loopback": 1, "eth": 2, ovsNIC: 2, ovsInternal: 3, "bond": 4, ovsBond: 4, "bridge": 5, ovsBridge: 5, "vlan": 6}

// text writes the file: NICs, then bonds, bridges and VLANs, new ones last.
func (all interfaces) text() string {
	rank := func(name string) int {
		parts := strings.FieldsFunc(name, func(r rune) bool { return r == '.' || r == ':' })
		return 100_000*cmp.Or(typeRanks[all.get(parts[0])["type"]], 7) + len(parts) + cmp.Or(all[name].priority, 50_000)
	}
	names := all.names()
	slices.SortStableFunc(names, func(a, b string) int {
		if all.get(a)["type"] == "unknown" || all.get(b)["type"] == "unknown" { // Then only the old order counts.
			return cmp.Or(all[a].priority, 50_000) - cmp.Or(all[b].priority, 50_000)
		}
		return rank(a) - rank(b)
	})
	var text strings.Builder
	for _, name := range names {
		if all.get(name).Bool("autostart") {
			fmt.Fprintf(&text, "auto %s\n", name)
		}
		for n := range all[name].families {
			all[name].writeFamily(&text, name, n)
		}
	}
	return text.String()
}

// writeFamily writes one "iface" block. The address of a family that has no
// block is lost.
func (i *iface) writeFamily(text *strings.Builder, name string, n int) {
	s, suffix := i.settings, strings.TrimPrefix(i.families[n], "inet")
	fmt.Fprintf(text, "iface %s %s %s\n", name, i.families[n], s["method"+suffix])
	option := func(key, value string) {
		if value != "" {
			fmt.Fprintf(text, "\t%s %s\n", key, value)
		}
	}
	address := s.Or("address"+suffix, s["cidr"+suffix])
	if address != "" && !strings.Contains(address, "/") && s.Bool("netmask"+suffix) {
		address += "/" + prefixLength(s["netmask"+suffix])
	}
	option("address", address)
	option("gateway", s["gateway"+suffix])
	if n == 0 {
		writeOptions(maps.Clone(s), option)
		if s.Bool("comments") {
			for line := range strings.SplitSeq(strings.TrimRight(s["comments"], "\n"), "\n") {
				fmt.Fprintf(text, "#%s\n", line)
			}
		}
	}
	text.WriteString("\n")
}

// unwritten are the settings that are derived, or written in their own way.
var unwritten = strings.Fields(`type exists autostart comments comments6 method method6
	address netmask cidr gateway address6 netmask6 cidr6 gateway6`)

// writeOptions writes what does not belong to an address family. It empties s.
func writeOptions(s api.Params, option func(key, value string)) {
	ports := func(key string) string { return cmp.Or(strings.Join(api.SplitList(s.Take(key)), " "), "none") }
	switch s["type"] {
	case "bridge":
		option("bridge-ports", ports("bridge_ports"))
		option("bridge-stp", cmp.Or(s.Take("bridge_stp"), "off"))
		option("bridge-fd", cmp.Or(s.Take("bridge_fd"), "0"))
		// Any value turns it on, 0 too.
		if vids := s.Take("bridge_vids"); s.Take("bridge_vlan_aware") != "" {
			option("bridge-vlan-aware", "yes")
			option("bridge-vids", cmp.Or(vids, "2-4094"))
		}
	case ovsBridge:
		s["ovs_type"] = ovsBridge
	case ovsBond, ovsInternal, ovsNIC:
		foldOVSPort(s)
	case "bond":
		mode := cmp.Or(s.Take("bond_mode"), "balance-rr")
		option("bond-slaves", ports("slaves"))
		option("bond-miimon", cmp.Or(s.Take("bond_miimon"), "100"))
		option("bond-mode", mode)
		if policy := s.Take("bond_xmit_hash_policy"); mode == "balance-xor" || mode == "802.3ad" {
			option("bond-xmit-hash-policy", policy)
		}
		if primary := s.Take("bond-primary"); mode == "active-backup" {
			option("bond-primary", primary)
		}
	}
	if s.Has("ovs_type") {
		option("ovs_mtu", s.Take("mtu"))
	}
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if s.Bool(key) && !slices.Contains(unwritten, key) {
			option(key, s[key])
		}
	}
}
