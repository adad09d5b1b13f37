package network

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
)

// Open vSwitch's types. A NIC in one of its bridges is an ovsNIC.
const (
	ovsBridge   = "OVSBridge"
	ovsBond     = "OVSBond"
	ovsInternal = "OVSIntPort"
	ovsNIC      = "OVSPort"
)

// IsBridge reports whether guests can be plugged into an interface of the type.
func IsBridge(kind string) bool { return kind == "bridge" || kind == ovsBridge }

func isOVSPort(kind string) bool { return kind == ovsBond || kind == ovsInternal || kind == ovsNIC }

// attach lists a new bond or internal port among its bridge's ports.
func (all interfaces) attach(name string, sent api.Params) error {
	if sent["type"] != ovsBond && sent["type"] != ovsInternal {
		return nil
	}
	switch bridge := all.get(sent["ovs_bridge"]); {
	case !sent.Has("ovs_bridge"):
		return api.BadParamf("ovs_bridge", "parameter is required")
	case bridge == nil:
		return api.BadParamf("ovs_bridge", "bridge '%s' does not exist", sent["ovs_bridge"])
	case bridge["type"] != ovsBridge:
		return api.BadParamf("ovs_bridge", "interface '%s' is no OVS bridge", sent["ovs_bridge"])
	case !slices.Contains(bridge.List("ovs_ports"), name):
		bridge["ovs_ports"] = strings.TrimSpace(bridge["ovs_ports"] + " " + name)
	}
	return nil
}

// detach undoes attach.
func (all interfaces) detach(name string) {
	s := all.get(name)
	if bridge := all.get(s["ovs_bridge"]); bridge != nil && (s["type"] == ovsBond || s["type"] == ovsInternal) {
		bridge["ovs_ports"] = strings.Join(slices.DeleteFunc(bridge.List("ovs_ports"), func(port string) bool { return port == name }), " ")
	}
}

// clearLoosePorts takes all settings from a port of Open vSwitch that nothing lists, and keeps its name.
func (all interfaces) clearLoosePorts() {
	owners := map[string]string{}
	for name, i := range all {
		for _, port := range portsOf(i.settings) {
			owners[port] = name
		}
	}
	for name, i := range all {
		switch {
		case !isOVSPort(i.settings["type"]):
		case owners[name] == "":
			all[name] = &iface{settings: api.Params{"type": "eth", "method": "manual"}, families: []string{"inet"}}
		case all.get(owners[name])["type"] != ovsBridge:
			delete(all, name)
		}
	}
}

// checkOVSBridge goes by the bridge's list alone, whatever bridge a port names.
func (all interfaces) checkOVSBridge(name string) error {
	for port := range strings.FieldsSeq(all.get(name)["ovs_ports"]) {
		s := all.get(port)
		switch {
		case s == nil:
			return api.Failf("OVS bridge '%s' - unable to find port '%s'", name, port)
		case s["type"] == "eth":
			s["type"] = ovsNIC
		case !isOVSPort(s["type"]):
			return api.Failf("interface '%s' is not defined as OVS port/bond", port)
		}
		s["ovs_bridge"], s["autostart"] = name, "1"
		if err := checkMTU(name, all.get(name), port, s); err != nil {
			return err
		}
	}
	return nil
}

func (all interfaces) checkOVSBond(name string) error {
	s := all.get(name)
	for member := range strings.FieldsSeq(s["ovs_bonds"]) {
		if kind := all.get(member)["type"]; kind != "eth" {
			return api.Failf("OVS bond '%s' - wrong interface type on slave '%s' ('%s' != 'eth')", name, member, kind)
		}
		all.get(member)["autostart"] = "1"
		if err := checkMTU(name, s, member, all.get(member)); err != nil {
			return err
		}
	}
	if mode := s.Or("bond_mode", "active-backup"); !slices.Contains(strings.Fields("active-backup balance-slb lacp-balance-slb lacp-balance-tcp"), mode) {
		return api.Failf("OVS does not support bond mode '%s", mode)
	}
	return nil
}

func parseOVSOptions(text string) api.Params {
	options := api.Params{}
	for word := range strings.FieldsSeq(text) {
		if key, value, found := strings.Cut(word, "="); found {
			options[key] = value
		}
	}
	return options
}

// printOVSOptions has an order of its own, as PVE's is that of a hash.
func printOVSOptions(options api.Params) string {
	var words []string
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(options))) {
		words = append(words, key+"="+options[key])
	}
	return strings.Join(words, " ")
}

// readOVSPort takes the tag and a bond's mode out of the options.
func readOVSPort(s api.Params) {
	options := parseOVSOptions(s.Take("ovs_options"))
	if s["type"] = s["ovs_type"]; s["type"] == ovsBond {
		s["bond_mode"] = options.Take("bond_mode")
		if lacp := options.Take("lacp"); s["bond_mode"] == "balance-tcp" || s["bond_mode"] == "balance-slb" && lacp == "active" {
			s["bond_mode"] = "lacp-" + s["bond_mode"]
		}
	}
	if options.Has("tag") {
		s["ovs_tag"] = options.Take("tag")
	}
	if len(options) > 0 {
		s["ovs_options"] = printOVSOptions(options)
	}
}

// foldOVSPort undoes readOVSPort.
func foldOVSPort(s api.Params) {
	options := parseOVSOptions(s["ovs_options"])
	if s.Has("ovs_tag") {
		options["tag"] = s.Take("ovs_tag")
	}
	if s["type"] == ovsBond {
		mode, lacp := strings.CutPrefix(cmp.Or(s.Take("bond_mode"), "active-backup"), "lacp-")
		options["bond_mode"] = mode
		if delete(options, "lacp"); lacp {
			options["lacp"] = "active"
		}
	}
	s["ovs_options"], s["ovs_type"] = printOVSOptions(options), s["type"]
}

// ovsTypeOf returns the one type of port that PVE recognises under a name.
func ovsTypeOf(name string, s api.Params) string {
	switch {
	case bondName.MatchString(name):
		return ovsBond
	case strings.ContainsAny(name, ".:") || name == "lo":
		return ""
	case s.Bool("exists") || nicName.MatchString(name):
		return ovsNIC
	}
	return ovsInternal
}
