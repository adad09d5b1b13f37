package sdn

import (
	"net/netip"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/section"
)

// subnetID is what an id such as "lab-10.0.0.0-24" says.
type subnetID struct{ zone, network, mask string }

func parseSubnetID(id string) subnetID {
	zone, rest, _ := strings.Cut(id, "-")
	network, mask, _ := strings.Cut(rest, "-")
	return subnetID{zone, network, mask}
}

func (id subnetID) cidr() string { return id.network + "/" + id.mask }

func (id subnetID) contains(address netip.Addr) bool {
	prefix, _ := netip.ParsePrefix(id.cidr())
	return prefix.Contains(address)
}

var dhcpRange = api.Schema{"start-address": api.String().Required(), "end-address": api.String().Required()}

func subnetObjects() objects {
	address := api.String().Format(api.IP)
	return objects{
		kind: subnets, allowList: core.Anyone, allowGet: core.Anyone,
		beforeRead: func(r *core.Request) error { return checkVnetAccess(r, readers...) },
		listed:     func(r *core.Request, _ string, subnet api.Params) bool { return subnet["vnet"] == r.Params["vnet"] },
		finish:     finishSubnet,
		Collection: section.Collection{
			Path: "/cluster/sdn/vnets/{vnet}/subnets", Missing: "sdn subnet '%s' does not exist",
			KeyProp: api.String().Format(func(id string) error {
				if !strings.Contains(id, "/") {
					id = parseSubnetID(id).cidr()
				}
				return api.CIDR(id)
			}),
			Allow:        map[section.Verb]core.Permission{section.Create: core.Anyone, section.Update: core.Anyone, section.Delete: core.Anyone},
			Params:       map[section.Verb]api.Schema{section.Create: {"type": api.Enum("subnet").Required()}},
			ChecksInLock: true, DeleteIsIdempotent: true, Begin: beginSubnet, Check: checkSubnet,
			Table: section.Table{
				Types: map[string]section.Options{"subnet": section.Takes("vnet* gateway snat dnszoneprefix dhcp-range dhcp-dns-server")},
				Props: api.Schema{
					"vnet": api.String(), "gateway": address, "dhcp-dns-server": address, "snat": api.Bool(),
					"dnszoneprefix": api.String().Format(api.DNSName), "dhcp-range": api.Array(api.String().Format(dhcpRange.Check)),
				},
			},
		},
	}
}

// finishSubnet spells out the id, and turns the ranges into objects.
func finishSubnet(r *core.Request, id string, object api.Object) error {
	if object["vnet"] != r.Params["vnet"] {
		return api.BadParamf("vnet", "wrong vnet")
	}
	parts := parseSubnetID(id)
	object["id"], object["zone"], object["cidr"], object["network"], object["mask"] = id, parts.zone, parts.cidr(), parts.network, parts.mask
	texts, _ := object["dhcp-range"].([]string)
	ranges := make([]api.Params, len(texts))
	for i, text := range texts {
		ranges[i], _ = dhcpRange.Parse(text)
	}
	object["dhcp-range"] = ranges
	return nil
}

func beginSubnet(c *section.Change) error {
	if err := checkVnetAccess(c.Request, "SDN.Allocate"); err != nil {
		return err
	}
	if c.Verb == section.Create {
		c.ID = stateOf(c.Cluster).staged[vnets][c.Params["vnet"]]["zone"] + "-" + strings.Replace(c.ID, "/", "-", 1)
	}
	return nil
}

func checkSubnet(c *section.Change) error {
	st, id := stateOf(c.Cluster), parseSubnetID(c.ID)
	vnet := st.staged[vnets][c.Params["vnet"]]
	managed := st.staged[zones][vnet["zone"]].Bool("ipam")
	if c.Verb == section.Delete {
		if managed && !st.ipam[c.ID] {
			return api.Failf("subnet '%s' doesn't exist in IPAM DB", id.cidr())
		}
		delete(st.ipam, c.ID)
		return nil
	}
	if vnet.Bool("vlanaware") {
		return api.BadParamf("vnet", "you can't add a subnet on a vlanaware vnet")
	}
	gateway, err := netip.ParseAddr(c.New["gateway"])
	if pointToPoint := gateway.Is4() && id.mask == "32"; err == nil && !id.contains(gateway) && !pointToPoint {
		return api.BadParamf("gateway", "%s is not in subnet %s", c.New["gateway"], id.cidr())
	}
	if err := checkRanges(id, c.New.Array("dhcp-range")); err != nil {
		return err
	}
	if managed && c.Verb == section.Create {
		st.ipam[c.ID] = true
	}
	return nil
}

func checkRanges(id subnetID, texts []string) error {
	var earlier [][2]netip.Addr
	for _, text := range texts {
		bounds, _ := dhcpRange.Parse(text)
		var ends [2]netip.Addr
		keys := [2]string{"start-address", "end-address"}
		for i, key := range keys {
			var err error
			if ends[i], err = netip.ParseAddr(bounds[key]); err != nil {
				return api.BadParamf("dhcp-range", "%s is not a valid IP %s", key, bounds[key])
			}
		}
		if ends[1].Less(ends[0]) {
			return api.BadParamf("dhcp-range", "start-address %s must be smaller than end-address %s", bounds[keys[0]], bounds[keys[1]])
		}
		for i, key := range keys {
			if !id.contains(ends[i]) {
				return api.BadParamf("dhcp-range", "%s %s is not in subnet %s", key, bounds[key], id.cidr())
			}
		}
		for _, other := range earlier {
			if !ends[1].Less(other[0]) && !other[1].Less(ends[0]) {
				return api.BadParamf("dhcp-range", "dhcp ranges must not overlap")
			}
		}
		earlier = append(earlier, ends)
	}
	return nil
}
