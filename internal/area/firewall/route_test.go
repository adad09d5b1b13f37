package firewall

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

func TestWhatTheNodeSeesOfAConnection(t *testing.T) {
	n := node{"pve", netip.MustParseAddr("10.0.0.1"), []link{
		{"vmbr0", netip.MustParsePrefix("10.0.0.1/24")}, {"vmbr1", netip.MustParsePrefix("10.1.0.1/24")}, {"vmbr1", netip.MustParsePrefix("2001:db8::1/64")},
	}}
	for name, c := range map[string][4]string{
		"on a network of the node": {"10.1.0.9", "10.1.0.1:8006", "", "10.1.0.9 10.1.0.1:8006 vmbr1"},
		"from a public address":    {"203.0.113.7", "10.0.0.1:8006", "", "203.0.113.7 10.0.0.1:8006 vmbr0"},
		"maybe through NAT":        {"172.17.0.2", "10.0.0.1:8006", "", "invalid IP 10.0.0.1:8006 vmbr0"},
		"through a proxy":          {"10.0.0.9", "10.0.0.2:443", "", "invalid IP 10.0.0.1:8006 vmbr0"},
		"through a tunnel":         {"127.0.0.1", "127.0.0.1:8006", "", "invalid IP 10.0.0.1:8006 vmbr0"},
		"a proxy that is stated":   {"10.0.0.9", "10.0.0.2:443", "10.1.0.2", "10.1.0.2 10.1.0.1:8006 vmbr1"},
		"stated in IPv6":           {"10.0.0.9", "10.0.0.2:443", "2001:db9::2", "2001:db9::2 2001:db8::1:8006 vmbr1"},
		"to a proxy on the node":   {"10.0.0.9", "10.0.0.1:443", "", "10.0.0.9 10.0.0.1:8006 vmbr0, 10.0.0.9 10.0.0.1:443 vmbr0"},
		"on the node":              {"10.0.0.1", "10.0.0.1:8006", "", ""},
		"on the node's loopback":   {"127.0.0.1", "127.0.0.1:8006", "", ""},
	} {
		stated, _ := netip.ParseAddr(c[2])
		conn := pve.Connection{Local: netip.MustParseAddrPort(c[0] + ":40000"), Remote: netip.MustParseAddrPort(c[1])}
		var seen []string
		for _, h := range arrival(n, conn, stated, func(netip.Addr) bool { return strings.HasPrefix(name, "on the node") }) {
			seen = append(seen, fmt.Sprintf("%s %s:%d %s", h.from, h.to, h.toPort, h.iface))
		}
		if got := strings.Join(seen, ", "); got != c[3] {
			t.Errorf("%s: the node sees %q, not %q", name, got, c[3])
		}
	}
}

func TestTheSetsOfAVnet(t *testing.T) {
	c := compiler{view: func(part contract.Ref) []option.Config {
		return parts{{Kind: subnetsKind, Name: "lan"}: {{"cidr": "10.5.0.0/24", "gateway": "10.5.0.1"}}}[part]
	}}
	for name, want := range map[string][2]bool{"+sdn/lan-all": {true, true}, "+lan-gateway": {true, false}, "+sdn/lan-no-gateway": {false, true}, "+sdn/wan-all": {}} {
		if set := c.addresses(name); [2]bool{set.has(netip.MustParseAddr("10.5.0.1")), set.has(netip.MustParseAddr("10.5.0.9"))} != want {
			t.Errorf("%s is %v", name, set)
		}
	}
}
