package guest

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
)

// family is one version of IP, with the names of its attributes.
type family struct {
	name, first, all string
	configured       func(NIC) string
	// wait is its word in wait_for.
	wait string
	has  func(netip.Addr) bool
}

var families = []family{
	{"IPv4", "ipv4_address", "ipv4_addresses", func(n NIC) string { return n.IPv4 }, WaitIPv4, netip.Addr.Is4},
	{"IPv6", "ipv6_address", "ipv6_addresses", func(n NIC) string { return n.IPv6 }, WaitIPv6, netip.Addr.Is6},
}

// addresses returns the four address attributes. Those of a NIC that is unreported are unknown, unless they are static.
func addresses(nics map[string]NIC, leases Leases, unreported func(key string, f family) bool) option.Fields {
	fields := option.Fields{}
	for _, f := range families {
		bySlot, first := option.Fields{}, option.Null()
		for i, key := range slices.SortedFunc(maps.Keys(nics), option.CompareSlots) {
			list := f.of(nics[key], leases, unreported(key, f))
			bySlot[key] = list
			switch {
			case i > 0:
			case list.IsUnknown():
				first = list
			case len(list.Items()) > 0:
				first = list.Items()[0]
			}
		}
		fields[f.first], fields[f.all] = first, option.ObjectOf(bySlot)
	}
	return fields
}

func (f family) of(nic NIC, leases Leases, unreported bool) option.Value {
	if static, err := netip.ParsePrefix(f.configured(nic)); err == nil {
		return option.TextsOf(static.Addr().String())
	}
	if unreported || option.HasUnknown(f.configured(nic)) {
		return option.Unknown()
	}
	return option.TextsOf(f.leased(nic, leases)...)
}

func (f family) leased(nic NIC, leases Leases) []string {
	var texts []string
	for _, address := range leases[strings.ToUpper(nic.MAC)] {
		if f.has(address) {
			texts = append(texts, address.String())
		}
	}
	return texts
}

// Interface is a network interface inside a guest, as the agent and Proxmox report it.
type Interface struct {
	MAC       string `json:"hardware-address"`
	Addresses []struct {
		Address string `json:"ip-address"`
	} `json:"ip-addresses"`
}

// AddInterface notes all addresses of an interface.
func (l Leases) AddInterface(nic Interface) {
	for _, address := range nic.Addresses {
		l.Add(nic.MAC, address.Address)
	}
}

// Add notes an interface's address, unless it is one that no other host could reach.
func (l Leases) Add(mac, address string) {
	text, _, _ := strings.Cut(address, "/")
	if parsed, err := netip.ParseAddr(text); err == nil && parsed.IsGlobalUnicast() {
		mac = strings.ToUpper(mac)
		l[mac] = include(l[mac], parsed.WithZone(""))
	}
}

// renewed returns the leases of the config's NICs after a new report. Known
// addresses keep their order, and stay where the guest has none just now.
func (l Leases) renewed(kind Kind, config option.Config, report Leases) Leases {
	renewed := Leases{}
	for _, key := range NICKeys(config) {
		mac := strings.ToUpper(kind.NIC(config, key).MAC)
		for _, f := range families {
			reported := slices.ContainsFunc(report[mac], f.has)
			for _, address := range slices.Concat(l[mac], report[mac]) {
				if f.has(address) && (!reported || slices.Contains(report[mac], address)) {
					renewed[mac] = include(renewed[mac], address)
				}
			}
		}
	}
	return renewed
}
