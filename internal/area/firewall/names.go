package firewall

import (
	"cmp"
	"regexp"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
)

// The kinds of a firewall's parts, which are also their names in messages. A part's Ref is its kind and its id.
const (
	optionsKind option.Reference = "Firewall options of"
	rulesKind   option.Reference = "Firewall rules of"
	groupKind   option.Reference = "Security group"
	setKind     option.Reference = "IP set"
	aliasKind   option.Reference = "Firewall alias"
	// sdnSetKind is the sets that Proxmox makes itself. Only their names have capitals.
	sdnSetKind option.Reference = "IP set of the SDN"
)

// firewallID is "cluster", "node/NAME", "guest/ID" or "vnet/NAME". Its last part is empty while that is not known.
type firewallID string

const clusterID = firewallID(ofCluster)

func nodeID(name string) firewallID { return firewallID("node/" + name) }

func idOf(v option.Value) firewallID {
	if at := levelOf(v); at != ofCluster {
		return firewallID(string(at) + "/" + v.Get(owners[at]).Text())
	}
	return clusterID
}

func (f firewallID) isGuest() bool { return strings.HasPrefix(string(f), string(ofGuest)) }
func (f firewallID) isKnown() bool { return !strings.HasSuffix(string(f), "/") }

// guardsNodes reports whether the firewall filters what is sent to the nodes themselves.
func (f firewallID) guardsNodes() bool {
	return f == clusterID || strings.HasPrefix(string(f), string(ofNode))
}

// part names one of the firewall's parts. Options and rules have no name of their own.
func (f firewallID) part(kind option.Reference, name string) contract.Ref {
	switch {
	case !f.isKnown():
		return contract.Ref{Kind: kind}
	case kind == optionsKind || kind == rulesKind:
		name = string(f)
	case kind != groupKind && name != "":
		name = string(f) + "/" + name
	}
	return contract.Ref{Kind: kind, Name: name}
}

func refOf(kind option.Reference, v option.Value) contract.Ref {
	return idOf(v).part(kind, strings.ToLower(v.Get("name").Text()))
}

func refTo(kind option.Reference) func(option.Value) contract.Ref {
	return func(v option.Value) contract.Ref { return refOf(kind, v) }
}

func label(part contract.Ref) string { return string(part.Kind) + " " + part.Name }

// itemsOf returns the rules or the entries of a plan under the API's keys. It is never nil.
func itemsOf(v option.Value) []option.Config {
	items := allOnWire(rulesIn(v))
	for _, entry := range v.Get("entry").Items() {
		items = append(items, object.EncodeItem(entryRows, entry))
	}
	return items
}

// mention is the name of a group, an IP set or an alias in a rule or an entry.
type mention struct {
	kind option.Reference
	// scope is "dc", "guest", "sdn" or "".
	scope, name string
}

var (
	mentionForm = regexp.MustCompile(`^(\+?)(?:(dc|guest|sdn)/)?(` + namePattern + `)$`)
	// sdnSet matches the IP sets that Proxmox derives from vnets and their guests.
	sdnSet = regexp.MustCompile(`^(?:(\w+)-(all|gateway|no-gateway|dhcp)|guest-ipam-\d+)$`)
)

// parseMention reads a source, a destination or an entry. The name of an alias means the same in any case.
func parseMention(text string) (m mention, isName bool) {
	switch match := mentionForm.FindStringSubmatch(text); {
	case match == nil || match[1] == "" && match[2] == "sdn":
		return m, false
	case match[1] == "":
		return mention{aliasKind, match[2], strings.ToLower(match[3])}, true
	default:
		return mention{setKind, match[2], match[3]}, true
	}
}

// mentionsIn returns the names in a rule or an entry, which is under the API's keys.
func mentionsIn(item option.Config) (all []mention) {
	if item["type"] == "group" && !option.HasUnknown(item["action"]) {
		return []mention{{kind: groupKind, name: item["action"]}}
	}
	for _, key := range []string{"source", "dest", "cidr"} {
		if m, isName := parseMention(item[key]); isName {
			all = append(all, m)
		}
	}
	return all
}

// meanings returns what the name can stand for in a firewall. The first that exists counts.
func (m mention) meanings(in firewallID) (parts []contract.Ref) {
	if in.isGuest() && m.kind != groupKind && cmp.Or(m.scope, "guest") == "guest" {
		parts = append(parts, in.part(m.kind, strings.ToLower(m.name)))
	}
	if cmp.Or(m.scope, "dc") == "dc" {
		parts = append(parts, clusterID.part(m.kind, strings.ToLower(m.name)))
	}
	return parts
}

// mayBeSDN reports whether the name can be that of a set which Proxmox makes itself.
func (m mention) mayBeSDN() bool {
	return m.kind == setKind && (m.scope == "sdn" || m.scope == "" && sdnSet.MatchString(m.name))
}

func (m mention) asSDNSet() contract.Ref { return contract.Ref{Kind: sdnSetKind, Name: m.name} }

// makers returns the objects whose creation can bring the name about.
func (m mention) makers(in firewallID) []contract.Ref {
	switch set := sdnSet.FindStringSubmatch(m.name); {
	case !m.mayBeSDN() || set == nil:
		return m.meanings(in)
	case set[1] != "":
		return append(m.meanings(in), contract.Ref{Kind: contract.RefBridge, Name: set[1]})
	}
	return append(m.meanings(in), contract.Ref{Kind: contract.RefGuest, Name: strings.TrimPrefix(m.name, "guest-ipam-")})
}

// uses returns all that the rules or entries of a plan can name.
func uses(v option.Value) (parts []contract.Ref) {
	for _, item := range itemsOf(v) {
		for _, m := range mentionsIn(item) {
			parts = append(parts, m.meanings(idOf(v))...)
		}
	}
	return parts
}
