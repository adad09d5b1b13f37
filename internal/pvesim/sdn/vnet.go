package sdn

import (
	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/section"
)

const noVnet = "sdn vnet '%s' does not exist"

func vnetObjects() objects {
	return objects{
		kind: vnets, allowList: core.Anyone, allowGet: core.Anyone,
		beforeRead: func(r *core.Request) error {
			if !r.Params.Has("vnet") {
				return nil
			}
			return checkVnetAccess(r, readers...)
		},
		listed: func(r *core.Request, id string, vnet api.Params) bool {
			return r.CanAny("/sdn/zones/"+vnet["zone"]+"/"+id, readers...)
		},
		Collection: section.Collection{
			Path: "/cluster/sdn/vnets", KeyProp: shortID, Missing: noVnet, ChecksInLock: true, Check: checkVnet,
			Allow:  map[section.Verb]core.Permission{section.Create: core.Need("/sdn/zones/{zone}", "SDN.Allocate"), section.Update: core.Anyone, section.Delete: core.Anyone},
			Params: map[section.Verb]api.Schema{section.Create: {"type": api.Enum("vnet"), "zone": api.String().Required()}},
			Begin: func(c *section.Change) error {
				if c.Verb == section.Create {
					return nil
				}
				return checkVnetAccess(c.Request, "SDN.Allocate")
			},
			Table: section.Table{
				Types: map[string]section.Options{"vnet": section.Takes("zone* tag alias vlanaware isolate-ports")},
				Props: api.Schema{
					"zone": api.String(), "tag": api.Int().Range(1, 16777215), "vlanaware": api.Bool(), "isolate-ports": api.Bool(),
					"alias": api.String().Pattern(`[()-_\pL\pN\s]{0,256}`).MaxLen(256),
				},
			},
		},
	}
}

// checkVnetAccess looks in the staged file, so a vnet whose deletion is still
// pending cannot be read by its id, not even as running.
func checkVnetAccess(r *core.Request, privileges ...string) error {
	id := r.Params["vnet"]
	vnet := stateOf(r.Cluster).staged[vnets][id]
	if vnet == nil {
		return api.Failf(noVnet, id)
	}
	return r.CheckAny("/sdn/zones/"+vnet["zone"]+"/"+id, privileges...)
}

func checkVnet(c *section.Change) error {
	staged := stateOf(c.Cluster).staged
	hasSubnets := staged[subnets].Find(func(_ string, subnet api.Params) bool { return subnet["vnet"] == c.ID }) != ""
	zone := staged[zones][c.New["zone"]]
	switch {
	case c.Verb == section.Delete && hasSubnets:
		return api.BadParamf("vnet", "Can't delete vnet if subnets exists")
	case c.Verb == section.Delete:
		return nil
	case hasSubnets && c.New["zone"] != c.Old["zone"]:
		return api.BadParamf("zone", "can't change zone if subnets exist")
	case zone == nil:
		return api.FailAt("API2/Network/SDN/Vnets.pm", 309, "cannot lookup undefined type!")
	}
	if err := checkTag(c, zone["type"]); err != nil {
		return err
	}
	if hasSubnets && c.New.Bool("vlanaware") {
		return api.BadParamf("vlanaware", "vlanaware vnet is not compatible with subnets")
	}
	return nil
}

// checkTag applies the zone's rules: a VLAN tag is unique in its zone, and a
// VXLAN id in the cluster.
func checkTag(c *section.Change, zoneType string) error {
	zone, tag := c.New["zone"], c.New["tag"]
	twin := c.Other(func(other api.Params) bool { return other["zone"] == zone && other["tag"] == tag })
	switch zoneType {
	case "simple":
		if tag != "" {
			return api.BadParamf("tag", "vlan tag is not allowed on simple zone")
		}
	case "vlan":
		switch {
		case tag == "":
			return api.BadParamf("tag", "missing vlan tag")
		case c.New.Int("tag") > 4096:
			return api.BadParamf("tag", "vlan tag max value is 4096")
		case twin != "":
			return api.BadParamf("tag", "tag %s already exist in vnet %s", tag, twin)
		}
	case "qinq":
		switch {
		case c.New.Int("tag") > 4096:
			return api.BadParamf("tag", "VLAN tag maximal value is 4096")
		case twin != "" && tag == "":
			return api.BadParamf("tag", "tag-less vnet already exists in zone %s vnet %s", zone, twin)
		case twin != "":
			return api.BadParamf("tag", "tag %s already exist in zone %s vnet %s", tag, zone, twin)
		}
	case "vxlan", "evpn":
		return checkVXLANTag(c, zoneType)
	}
	return nil
}

func checkVXLANTag(c *section.Change, zoneType string) error {
	tag := c.New["tag"]
	twin := c.Other(func(other api.Params) bool {
		otherType := stateOf(c.Cluster).staged[zones][other["zone"]]["type"]
		return other["tag"] == tag && (otherType == "vxlan" || otherType == "evpn")
	})
	switch {
	case tag == "":
		return api.BadParamf("tag", "missing vxlan tag")
	case zoneType == "evpn" && c.New.Bool("vlanaware"):
		return api.BadParamf("vlan-aware", "vlan-aware option can't be enabled with evpn")
	case twin != "":
		return api.BadParamf("tag", "vxlan tag %s already exist in vnet %s in zone %s ", tag, twin, c.File[twin]["zone"])
	}
	return nil
}
