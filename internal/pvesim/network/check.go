package network

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
)

const source = "Network/Interfaces.pm"

// check is what PVE demands of the whole configuration before it writes it, so
// one broken interface blocks every edit. It also settles bonds and VLANs.
func (all interfaces) check() error {
	all.clearLoosePorts()
	for _, kind := range []struct {
		name  string
		check func(name string) error
	}{{ovsBridge, all.checkOVSBridge}, {ovsBond, all.checkOVSBond}, {"bond", all.checkBond}, {"vlan", all.checkVLAN}, {"bridge", all.checkBridge}} {
		for _, name := range all.names() {
			if all.get(name)["type"] != kind.name {
				continue
			}
			if err := kind.check(name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (all interfaces) checkBond(name string) error {
	s := all.get(name)
	members := strings.Fields(s["slaves"])
	for _, member := range members {
		if kind := all.get(member)["type"]; kind != "eth" && kind != "bond" {
			return api.Failf("bond '%s' - wrong interface type on slave '%s' ('%s' != 'eth or bond')", name, member, kind)
		}
		all.get(member)["autostart"] = "1"
		if err := checkMTU(name, s, member, all.get(member)); err != nil {
			return err
		}
	}
	if len(members) > 0 && s.Bool("bond-primary") && !slices.Contains(members, s["bond-primary"]) {
		return api.FailAt(source, 908, "bond '"+name+"' - bond-primary interface is not a slave")
	}
	return nil
}

func (all interfaces) checkVLAN(name string) error {
	s := all.get(name)
	parent, id := s["vlan-raw-device"], s["vlan-id"]
	dotted, named := dottedVLAN.FindStringSubmatch(name), namedVLAN.FindStringSubmatch(name)
	// What the name says wins over the options.
	switch {
	case dotted != nil:
		parent, id = dotted[1], dotted[2]
		delete(s, "vlan-raw-device")
		delete(s, "vlan-id")
	case parent == "":
		return api.FailAt(source, 954, "missing vlan-raw-device option")
	case named != nil:
		id = named[1]
		delete(s, "vlan-id")
	case id == "":
		return api.FailAt(source, 962, "missing vlan-id option")
	}
	if n, _ := strconv.Atoi(id); n > 4094 {
		return api.Failf("vlan '%s' - vlan-id %s should be <= 4094", name, id)
	}
	if all[parent] == nil {
		return api.Failf("vlan '%s' - unable to find parent '%s'", name, parent)
	}
	if kind := all.get(parent)["type"]; !slices.Contains([]string{"eth", "bridge", "bond", "vlan"}, kind) {
		return api.Failf("vlan '%s' - wrong interface type on parent '%s' ('%s' != 'eth|bond|bridge|vlan' )", name, parent, kind)
	}
	return checkMTU(parent, all.get(parent), name, s)
}

func (all interfaces) checkBridge(name string) error {
	// Only spaces separate ports here, though the parameter's format allows commas.
	for port := range strings.FieldsSeq(all.get(name)["bridge_ports"]) {
		s := all.get(port)
		if dotted := dottedVLAN.FindStringSubmatch(port); s == nil && dotted != nil {
			s = api.Params{"mtu": all.get(dotted[1])["mtu"]}
		}
		if s == nil {
			return api.Failf("bridge '%s' - unable to find bridge port '%s'", name, port)
		}
		if s["method"] == "static" || s["method6"] == "static" {
			return api.Failf("iface %s - ip address can't be set on interface if bridged in %s", port, name)
		}
		if err := checkMTU(port, s, name, all.get(name)); err != nil {
			return err
		}
	}
	return nil
}

func checkMTU(parentName string, parent api.Params, childName string, child api.Params) error {
	if parent["type"] == "bond" && !parent.Bool("mtu") {
		return nil
	}
	if limit := cmp.Or(parent.Int("mtu"), 1500); limit < child.Int("mtu") {
		return api.Failf("interface '%s' - mtu %d is lower than '%s' - mtu %d", parentName, limit, childName, child.Int("mtu"))
	}
	return nil
}
