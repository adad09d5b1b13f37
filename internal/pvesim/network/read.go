package network

import (
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
)

// iface is one interface of /etc/network/interfaces.
type iface struct {
	// settings has the API's keys, as text.
	settings api.Params
	families []string
	// priority is its place in the file, or 0 if it is not there.
	priority int
}

// interfaces is a node's configuration, by name.
type interfaces map[string]*iface

func (all interfaces) names() []string { return slices.Sorted(maps.Keys(all)) }

func (all interfaces) ensure(name string) *iface {
	if all[name] == nil {
		all[name] = &iface{settings: api.Params{}}
	}
	return all[name]
}

// get returns an interface's settings, or nil.
func (all interfaces) get(name string) api.Params {
	if all[name] == nil {
		return nil
	}
	return all[name].settings
}

// fileKeys maps the file's spelling of an option to the API's.
var fileKeys = map[string]string{
	"bond-slaves": "slaves", "bond-miimon": "bond_miimon", "bond-mode": "bond_mode", "bond-xmit-hash-policy": "bond_xmit_hash_policy",
	"bridge-ports": "bridge_ports", "bridge-stp": "bridge_stp", "bridge-fd": "bridge_fd",
	"bridge-vlan-aware": "bridge_vlan_aware", "bridge-vids": "bridge_vids", "ovs_mtu": "mtu",
}

var (
	bondName   = regexp.MustCompile(`^bond\d+$`)
	aliasName  = regexp.MustCompile(`^\S+:\d+$`)
	dottedVLAN = regexp.MustCompile(`^(\S+)\.(\d+)$`)
	namedVLAN  = regexp.MustCompile(`^vlan(\d+)$`)
	nicName    = regexp.MustCompile(`^(eth\d+|en[^:.]+|ib[^:.]+|(nic|if)\d+)$`)
)

// parse reads the file's text. Physical NICs are listed whether it has them or not.
func parse(text string, nics []string) interfaces {
	all := interfaces{}
	var current *iface
	suffix, priority := "", 1
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		word, rest, _ := strings.Cut(line, " ")
		switch {
		case word == "auto":
			all.ensure(rest).settings["autostart"] = "1"
		case word == "iface":
			fields := strings.Fields(rest)
			current, suffix = all.ensure(fields[0]), strings.TrimPrefix(fields[1], "inet")
			if current.priority == 0 {
				priority++
				current.priority = priority
			}
			current.families = append(current.families, fields[1])
			current.settings["method"+suffix] = fields[2]
		case strings.HasPrefix(line, "#"):
			current.settings["comments"] += line[1:] + "\n"
		case rest != "":
			current.readOption(word, strings.TrimSpace(rest), suffix)
		}
	}
	for _, name := range nics {
		all.ensure(name).settings["exists"] = "1"
	}
	for _, name := range all.names() {
		all.complete(name)
	}
	return all
}

func (i *iface) readOption(key, value, suffix string) {
	if name, ok := fileKeys[key]; ok {
		key = name
	}
	switch key {
	case "address", "gateway":
		key += suffix
	case "bridge_vlan_aware":
		value = "1"
	case "slaves", "bridge_ports":
		ports := slices.DeleteFunc(strings.Fields(value), func(port string) bool { return port == "none" })
		slices.Sort(ports)
		value = strings.Join(slices.Compact(ports), " ")
	}
	i.settings[key] = value
}

// complete adds what PVE derives on reading. The type is not stored: it is
// guessed from the name and the options, whatever the caller had said.
func (all interfaces) complete(name string) {
	i := all[name]
	s := i.settings
	dotted := dottedVLAN.FindStringSubmatch(name)
	switch {
	case s.Has("bridge_ports"):
		s["type"], s["bridge_stp"], s["bridge_fd"] = "bridge", s.Or("bridge_stp", "off"), s.Or("bridge_fd", "0")
	case s["ovs_type"] == ovsBridge:
		s["type"] = ovsBridge
	case s.Has("ovs_type") && s["ovs_type"] == ovsTypeOf(name, s):
		readOVSPort(s)
	case s.Has("ovs_type") && dotted == nil:
		s["type"] = "unknown"
	case bondName.MatchString(name):
		s["type"] = "bond"
	case aliasName.MatchString(name):
		s["type"] = "alias"
	case dotted != nil:
		s["type"], s["vlan-raw-device"], s["vlan-id"] = "vlan", s.Or("vlan-raw-device", dotted[1]), dotted[2]
	case s.Has("vlan-raw-device"):
		s["type"] = "vlan"
		if named := namedVLAN.FindStringSubmatch(name); named != nil {
			s["vlan-id"] = named[1]
		}
	case s.Bool("exists") || nicName.MatchString(name):
		s["type"] = "eth"
	case name == "lo":
		s["type"] = "loopback"
	default:
		s["type"] = "unknown"
	}
	if s["type"] == "vlan" {
		s["exists"] = all.get(s["vlan-raw-device"])["exists"]
	}
	for _, suffix := range []string{"", "6"} {
		if cidr, ok := s["address"+suffix]; ok {
			s["cidr"+suffix] = cidr
			s["address"+suffix], s["netmask"+suffix], _ = strings.Cut(cidr, "/")
		}
		s["method"+suffix] = s.Or("method"+suffix, "manual")
	}
	if i.families == nil {
		i.families = []string{"inet"}
	}
}

// prefixLength converts a netmask such as 255.255.0.0, and keeps a number.
func prefixLength(netmask string) string {
	if ip := net.ParseIP(netmask).To4(); ip != nil {
		if ones, bits := net.IPMask(ip).Size(); bits != 0 {
			return strconv.Itoa(ones)
		}
	}
	return netmask
}

// object is the interface in a reply. Most numbers come back as text.
func (i *iface) object(active bool) api.Object {
	object := api.Object{"families": i.families}
	for key, value := range i.settings {
		switch flag := key == "autostart" || key == "bridge_vlan_aware" || key == "exists"; {
		case !flag:
			object[key] = value
		case value == "":
			object[key] = nil
		default:
			object[key] = 1
		}
	}
	if i.priority != 0 {
		object["priority"] = i.priority
	}
	if active {
		object["active"] = 1
	}
	return object
}
