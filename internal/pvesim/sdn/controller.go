package sdn

import (
	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/section"
)

func controllerObjects() objects {
	props := api.Schema{
		"asn": api.Int().Range(0, 1<<32-1), "peers": peerList, "node": api.Node(),
		"ebgp": api.Bool(), "ebgp-multihop": api.Int(), "bgp-multipath-as-path-relax": api.Bool(),
		"isis-ifaces": api.String().List(api.Iface),
		"isis-net": api.String().MinLen(20).MaxLen(50).Format(
			api.Matching(`[a-fA-F0-9]{2}(\.[a-fA-F0-9]{4}){3,9}\.[a-fA-F0-9]{2}`, "value does not look like a valid isis net")),
	}
	section.Declare(props, api.String(), "fabric loopback isis-domain")
	allocate := core.Need("/sdn/controllers", "SDN.Allocate")
	return objects{
		kind: controllers, allowList: core.Anyone, allowGet: core.Need("/sdn/controllers/{controller}", "SDN.Allocate"),
		listed: func(r *core.Request, id string, _ api.Params) bool {
			return r.CanAny("/sdn/controllers/"+id, readers...)
		},
		Collection: section.Collection{
			Path: "/cluster/sdn/controllers", Missing: "sdn '%s' does not exist", Check: checkController,
			KeyProp: api.String().Pattern(`[a-zA-Z][a-zA-Z0-9_-]*[a-zA-Z0-9]`).MinLen(2).MaxLen(64),
			Allow:   map[section.Verb]core.Permission{section.Create: allocate, section.Update: allocate, section.Delete: allocate},
			Table: section.Table{Props: props, Types: map[string]section.Options{
				"evpn":   section.Takes("asn* peers fabric"),
				"bgp":    section.Takes("node* asn* peers* bgp-multipath-as-path-relax ebgp ebgp-multihop loopback"),
				"isis":   section.Takes("node* isis-domain* isis-net* isis-ifaces* loopback"),
				"faucet": section.Takes(""),
			}},
		},
	}
}

func checkController(c *section.Change) error {
	const source = "Network/SDN/Controllers/EvpnPlugin.pm"
	switch {
	case c.Verb == section.Delete:
		if zone := stateOf(c.Cluster).staged[zones].Find(func(_ string, zone api.Params) bool { return zone["controller"] == c.ID }); zone != "" {
			return api.FailAt(source, 475, "controller "+c.ID+" is used by "+zone)
		}
		return nil
	case c.Type != "evpn":
		return checkNodeController(c)
	case c.Other(func(other api.Params) bool { return other["type"] == "evpn" }) != "":
		return api.FailAt(source, 491, "only 1 global evpn controller can be defined")
	case c.New.Bool("peers") == c.New.Bool("fabric"):
		return api.FailAt(source, 496, peersError)
	}
	return nil
}

// checkNodeController counts as PVE does: only those of the node that answers,
// and it objects to the third.
func checkNodeController(c *section.Change) error {
	others := 0
	for id, other := range c.File {
		others += api.Flag(id != c.ID && other["type"] == c.Type && other["node"] == c.Node)
	}
	switch {
	case others < 2:
		return nil
	case c.Type == "bgp":
		return api.FailAt("Network/SDN/Controllers/BgpPlugin.pm", 183, "only 1 bgp controller can be defined")
	}
	return api.FailAt("Network/SDN/Controllers/IsisPlugin.pm", 123, "only 1 bgp or isis controller can be defined")
}
