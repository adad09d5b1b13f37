package sdn

import (
	"crypto/rand"
	"fmt"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/section"
)

const (
	anyZone    = "nodes mtu dns reversedns dnszone ipam "
	peersError = "must have exactly one of peers / fabric defined"
)

var (
	peerList = api.String().List(api.IP)
	nodeList = api.String().List(api.NodeName)
)

func zoneObjects() objects {
	props := api.Schema{
		"nodes": nodeList, "exitnodes": nodeList, "exitnodes-primary": api.Node(),
		"mtu": api.Int(), "dp-id": api.Int(), "tag": api.Int().Min(0),
		"dnszone": api.String().Format(api.DNSName), "dhcp": api.Enum("dnsmasq"),
		"vlan-protocol": api.Enum("802.1q", "802.1ad"),
		"peers":         peerList, "vxlan-port": api.Int().Range(1, 65536), "vrf-vxlan": api.Int().Range(1, 16777215),
		"mac":       api.String().Format(api.MACAddress),
		"rt-import": api.String().List(api.Matching(`\d{1,10}:\d{1,10}`, "value does not look like a valid bgp route-target")),
	}
	section.Declare(props, api.String(), "bridge controller dns reversedns ipam fabric")
	section.Declare(props, api.Bool(), "bridge-disable-mac-learning exitnodes-local-routing advertise-subnets disable-arp-nd-suppression")
	own := core.Need("/sdn/zones/{zone}", "SDN.Allocate")
	return objects{
		kind: zones, allowList: core.Anyone, allowGet: own,
		listed: func(r *core.Request, id string, _ api.Params) bool { return r.CanAny("/sdn/zones/"+id, readers...) },
		Collection: section.Collection{
			Path: "/cluster/sdn/zones", KeyProp: shortID, Missing: "sdn '%s' does not exist", Check: checkZone,
			Allow: map[section.Verb]core.Permission{section.Create: core.Need("/sdn/zones", "SDN.Allocate"), section.Update: own, section.Delete: own},
			Table: section.Table{Props: props, Types: map[string]section.Options{
				"simple": section.Takes(anyZone + "dhcp"),
				"vlan":   section.Takes(anyZone + "bridge* bridge-disable-mac-learning"),
				"qinq":   section.Takes(anyZone + "bridge* tag* bridge-disable-mac-learning vlan-protocol"),
				"vxlan":  section.Takes(anyZone + "peers fabric vxlan-port"),
				"evpn": section.Takes(anyZone + `controller* vrf-vxlan* vxlan-port mac rt-import exitnodes exitnodes-primary
					exitnodes-local-routing advertise-subnets disable-arp-nd-suppression bridge-disable-mac-learning`),
				"faucet": section.Takes("nodes dns reversedns dnszone ipam dp-id* controller*"),
			}},
		},
	}
}

func checkZone(c *section.Change) error {
	staged := stateOf(c.Cluster).staged
	if c.Verb == section.Delete {
		if vnet := staged[vnets].Find(func(_ string, vnet api.Params) bool { return vnet["zone"] == c.ID }); vnet != "" {
			return api.FailAt("Network/SDN/Zones/Plugin.pm", 148, "zone "+c.ID+" is used by vnet "+vnet)
		}
		return nil
	}
	c.New["nodes"], c.New["exitnodes"] = section.Set(c.New["nodes"]), section.Set(c.New["exitnodes"])
	if c.New["ipam"] != c.Old["ipam"] && staged[subnets].Find(func(id string, _ api.Params) bool { return parseSubnetID(id).zone == c.ID }) != "" {
		return api.BadParamf("ipam", "can't change ipam if a subnet is already defined in this zone")
	}
	for _, name := range []string{"dns", "reversedns"} {
		if c.Settings.Bool(name) && stateOf(c.Cluster).pluginsOf(dnsServers)[c.Settings[name]] == nil {
			return api.BadParamf(name, "%s don't exist", c.Settings[name])
		}
	}
	switch ipam := c.Settings["ipam"]; {
	case c.Settings.Bool("dnszone") && !c.Settings.Bool("dns"):
		return api.BadParamf("dnszone", "missing dns server")
	case ipam != "" && stateOf(c.Cluster).pluginsOf(ipams)[ipam] == nil:
		return api.BadParamf("ipam", "%s not existing", ipam)
	case c.Type == "vxlan" && c.New.Bool("peers") == c.New.Bool("fabric"):
		return api.BadParams(map[string]string{"peers": peersError, "fabric": peersError})
	case c.Type == "evpn":
		return checkEVPNZone(c, staged[controllers][c.New["controller"]])
	}
	return nil
}

func checkEVPNZone(c *section.Change, controller api.Params) error {
	const source = "Network/SDN/Zones/EvpnPlugin.pm"
	if controller == nil {
		return api.FailAt(source, 354, "controller "+c.New["controller"]+" don't exist")
	}
	if controller["type"] != "evpn" {
		return api.FailAt(source, 356, c.New["controller"]+" is not a evpn controller type")
	}
	if other := c.Other(func(zone api.Params) bool { return zone["vrf-vxlan"] == c.New["vrf-vxlan"] }); other != "" {
		return api.FailAt(source, 366, "vrf-vxlan "+c.New["vrf-vxlan"]+" is already declared in "+other)
	}
	if !c.New.Has("mac") {
		var tail [3]byte
		rand.Read(tail[:])
		c.New["mac"] = fmt.Sprintf("BC:24:11:%02X:%02X:%02X", tail[0], tail[1], tail[2])
	}
	return nil
}
