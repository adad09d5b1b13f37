package sdn

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
)

// claims notices what two objects both take.
type claims map[string]bool

func (c claims) clash(parts ...string) bool {
	key := strings.Join(parts, " ")
	taken := c[key]
	c[key] = true
	return taken
}

func itemsOf(entry api.Params, key string) (items []api.Params) {
	for _, text := range entry.Array(key) {
		item := api.Params{}
		for part := range strings.SplitSeq(text, ",") {
			name, value, _ := strings.Cut(part, "=")
			item[name] = value
		}
		items = append(items, item)
	}
	return items
}

// checkFabrics is what PVE demands of all fabrics and nodes together before it saves any.
func (c configuration) checkFabrics() error {
	taken := claims{}
	for _, id := range c[fabrics].IDs() {
		if err := c.checkFabric(c[fabrics][id], taken); err != nil {
			return err
		}
	}
	for _, id := range c[fabricNodes].IDs() {
		node := c[fabricNodes][id]
		if err := cmp.Or(checkLinks(node, taken), c.checkPeers(node), checkAddresses(c[fabrics][node["fabric_id"]], node, taken)); err != nil {
			return err
		}
	}
	return nil
}

func (c configuration) checkFabric(fabric api.Params, taken claims) error {
	for _, other := range c[fabrics].IDs() {
		for _, key := range []string{"ip_prefix", "ip6_prefix"} {
			own, _ := netip.ParsePrefix(fabric[key])
			if theirs, _ := netip.ParsePrefix(c[fabrics][other][key]); other < fabric["id"] && own.Overlaps(theirs) {
				return api.Failf("IP prefix %s in fabric '%s' overlaps with IPv4 prefix %s in fabric '%s'", own, fabric["id"], theirs, other)
			}
		}
	}
	isOSPF := fabric["protocol"] == "ospf"
	area, notAddress := netip.ParseAddr(fabric["area"])
	if number, err := strconv.ParseUint(fabric["area"], 10, 32); err == nil {
		area, notAddress = netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, uint32(number)))), nil
	}
	switch {
	case isOSPF && notAddress != nil:
		return api.Failf("Area is not a number, nor an ip address")
	case isOSPF && taken.clash("area", area.String()):
		return api.Failf("duplicate OSPF area")
	case fabric["protocol"] != "wireguard" && !fabric.Has("ip_prefix") && (isOSPF || !fabric.Has("ip6_prefix")):
		return api.Failf("fabric '%s' does not have an IP prefix configured", fabric["id"])
	case isOSPF && fabric.Has("ip6_prefix"):
		return api.Failf("IPv6 is currently not supported for protocol ospf")
	}
	return nil
}

func checkLinks(node api.Params, taken claims) error {
	isTunnel := node["protocol"] == "wireguard"
	for _, iface := range itemsOf(node, "interfaces") {
		switch {
		case taken.clash("interface", strconv.FormatBool(isTunnel), node["node_id"], iface["name"]):
			return api.Failf("interface is already in use by another fabric")
		case !isTunnel:
		case taken.clash("port", node["node_id"], iface["listen_port"]):
			return api.Failf("WireGuard interface listen port duplicated in node configuration: %s", iface["listen_port"])
		case iface.Has("ip") && taken.clash(node["fabric_id"], iface["ip"]), iface.Has("ip6") && taken.clash(node["fabric_id"], iface["ip6"]):
			return api.Failf("fabric %s contains nodes with duplicated IPs", node["fabric_id"])
		}
	}
	return nil
}

func (c configuration) checkPeers(node api.Params) error {
	has := func(node api.Params, name string) bool {
		return slices.ContainsFunc(itemsOf(node, "interfaces"), func(iface api.Params) bool { return iface["name"] == name })
	}
	for _, peer := range itemsOf(node, "peers") {
		switch other := c[fabricNodes][node["fabric_id"]+"_"+peer["node"]]; {
		case peer["type"] == "internal" && !has(other, peer["node_iface"]):
			return api.Failf("peer configuration references non-existing interface '%s' on node '%s'", peer["node_iface"], peer["node"])
		case peer["type"] == "external" && other["role"] != "external":
			return api.Failf("peer configuration references non-existing external node '%s'", peer["node"])
		case !has(node, peer["iface"]):
			return api.Failf("peer configuration references non-existing local interface '%s'", peer["iface"])
		}
	}
	return nil
}

func checkAddresses(fabric, node api.Params, taken claims) error {
	for _, key := range []string{"ip", "ip6"} {
		address, _ := netip.ParseAddr(node[key])
		switch prefix, _ := netip.ParsePrefix(fabric[key+"_prefix"]); {
		case address.IsValid() && taken.clash(fabric["id"], address.String()):
			return api.Failf("fabric %s contains nodes with duplicated IPs", fabric["id"])
		case address.IsValid() && !prefix.IsValid():
			return api.Failf("fabric '%s' does not have an IP prefix configured for the node IP %s", fabric["id"], address)
		case prefix.IsValid() && !address.IsValid():
			return api.Failf("node '%s' does not have an IP configured for this fabric prefix %s", nodeKey(node), prefix)
		case prefix.IsValid() && !prefix.Contains(address):
			return api.Failf("node IP %s is outside the IP prefix %s of the fabric", address, prefix)
		}
	}
	return nil
}
