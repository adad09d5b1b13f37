package cloudinit

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// NIC is a network device and its IP configuration.
type NIC struct {
	// Index is the N of the slot netN. The guest calls the device ethN.
	Index int
	MAC   string
	// IPv4 is "dhcp", an address with its prefix length, or empty.
	IPv4, Gateway4 string
	// IPv6 may also be "auto", for SLAAC.
	IPv6, Gateway6 string
}

func (n NIC) name() string { return "eth" + strconv.Itoa(n.Index) }
func (n NIC) mac() string  { return strings.ToLower(n.MAC) }

// networkConfig is version 1 of the format. Proxmox's own drive uses it too,
// so a guest that works with that drive works with this image.
type networkConfig struct {
	Version int            `yaml:"version"`
	Config  []networkEntry `yaml:"config"`
}

type networkEntry struct {
	Type    string   `yaml:"type"`
	Name    string   `yaml:"name,omitempty"`
	MAC     string   `yaml:"mac_address,omitempty"`
	Subnets []subnet `yaml:"subnets,omitempty"`
	Servers []string `yaml:"address,omitempty"`
	Search  []string `yaml:"search,omitempty"`
}

type subnet struct {
	Type    string   `yaml:"type"`
	Address string   `yaml:"address,omitempty"`
	Gateway string   `yaml:"gateway,omitempty"`
	Servers []string `yaml:"dns_nameservers,omitempty"`
	Search  []string `yaml:"dns_search,omitempty"`
}

// configuredNICs returns the devices that the generated network-config names.
func (s Seed) configuredNICs() []NIC {
	if s.NetworkData != "" {
		return nil
	}
	var nics []NIC
	for _, n := range s.NICs {
		if n.IPv4 != "" || n.IPv6 != "" {
			nics = append(nics, n)
		}
	}
	if len(nics) == 0 && len(s.NICs) > 0 && len(s.DNSServers)+len(s.DNSDomains) > 0 {
		// Any network-config turns off cloud-init's own DHCP on the first NIC.
		first := s.NICs[0]
		first.IPv4 = "dhcp"
		return []NIC{first}
	}
	return nics
}

// networkData returns nil if no NIC is configured; cloud-init then uses DHCP.
func (s Seed) networkData() ([]byte, error) {
	if s.NetworkData != "" {
		return []byte(s.NetworkData), nil
	}
	c := networkConfig{Version: 1}
	for _, n := range s.configuredNICs() {
		subnets, err := n.subnets()
		if err != nil {
			return nil, fmt.Errorf("net%d: %w", n.Index, err)
		}
		// Some renderers read DNS settings only here, others only from the entry below.
		subnets[0].Servers, subnets[0].Search = s.DNSServers, s.DNSDomains
		c.Config = append(c.Config, networkEntry{Type: "physical", Name: n.name(), MAC: n.mac(), Subnets: subnets})
	}
	if len(c.Config) == 0 {
		return nil, nil
	}
	if len(s.DNSServers) > 0 {
		c.Config = append(c.Config, networkEntry{Type: "nameserver", Servers: s.DNSServers, Search: s.DNSDomains})
	}
	return marshal(c)
}

func (n NIC) subnets() ([]subnet, error) {
	if n.MAC == "" {
		return nil, fmt.Errorf("the device has no MAC, by which the guest would find it")
	}
	var subnets []subnet
	for _, family := range []struct {
		address, gateway, static string
		dynamic                  map[string]string
	}{
		{n.IPv4, n.Gateway4, "static", map[string]string{"dhcp": "dhcp4"}},
		{n.IPv6, n.Gateway6, "static6", map[string]string{"dhcp": "dhcp6", "auto": "ipv6_slaac"}},
	} {
		if kind, ok := family.dynamic[family.address]; ok {
			subnets = append(subnets, subnet{Type: kind})
		} else if family.address != "" {
			if _, err := netip.ParsePrefix(family.address); err != nil {
				return nil, fmt.Errorf("%q is neither \"dhcp\" nor an address with a prefix length, such as 192.0.2.10/24", family.address)
			}
			subnets = append(subnets, subnet{Type: family.static, Address: family.address, Gateway: family.gateway})
		}
	}
	return subnets, nil
}
