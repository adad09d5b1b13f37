package firewall

import (
	"fmt"
	"regexp"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
)

// verdict is what PVE makes of a rule.
type verdict struct {
	// version is the IP version that the rule is limited to, or 0.
	version int
	// first refuses a write. A read reports all problems instead.
	first    error
	problems map[string]string
}

func (v *verdict) objectIf(wrong bool, param, format string, args ...any) {
	if !wrong || v.problems[param] != "" {
		return
	}
	v.problems[param] = fmt.Sprintf(format, args...)
	if v.first == nil {
		v.first = api.BadParamf(param, "%s", v.problems[param])
	}
}

func (v *verdict) limitTo(param string, version int) {
	if version == 0 {
		return
	}
	v.objectIf(v.version != 0 && v.version != version, param, "detected mixed ipv4/ipv6 addresses in rule")
	v.version = version
}

var guestNIC = regexp.MustCompile(`^net\d+$`)

// verify checks a rule in PVE's order. That a group exists is not checked.
func (c *call) verify(rule api.Params) verdict {
	v := verdict{problems: map[string]string{}}
	kind, action, inGuest := rule["type"], rule["action"], c.level.name == "vm" || c.level.name == "ct"
	inVnet := c.level.name == "vnet"
	v.objectIf(kind == "forward" && inGuest || kind == "group" && c.inGroup() || (kind == "in" || kind == "out") && inVnet, "type", "invalid rule type '%s' for rule_env '%s'", kind, c.level.name)
	v.objectIf(kind == "forward" && action == "REJECT", "action", "cannot define REJECT rules on forward chain")
	v.objectIf(kind != "group" && !words{"ACCEPT", "DROP", "REJECT"}.has(action), "action", "unknown action '%s'", action)
	if rule.Has("iface") {
		v.objectIf(c.inGroup() || inVnet, "type", "parameter -i not allowed for this rule type")
		v.objectIf(inGuest && !guestNIC.MatchString(rule["iface"]), "iface", `value does not match the regex pattern 'net\d+'`)
	}
	named, known := macros()[strings.ToLower(rule["macro"])]
	v.objectIf(rule.Bool("macro") && !known, "macro", "unknown macro '%s'", rule["macro"])
	v.checkProtocol(rule)
	for _, param := range []string{"source", "dest"} {
		c.checkEndpoint(&v, param, rule[param])
	}
	for _, traffic := range named.trafficFor(v.version) {
		for i, value := range strings.Split(traffic, "/") {
			param := []string{"proto", "dport", "sport"}[i]
			v.objectIf(rule.Has(param) && rule[param] != value, param, "parameter '%s' already define in macro (value = '%s')", param, value)
		}
	}
	return v
}

func (v *verdict) checkProtocol(rule api.Params) {
	const needsProtocol = "missing property - '%s' requires this property"
	proto := rule["proto"]
	v.version = map[string]int{"icmp": 4, "icmpv6": 6, "ipv6-icmp": 6}[proto]
	isICMP := v.version != 0
	for _, param := range []string{"dport", "sport"} {
		if !rule.Bool(param) {
			continue
		}
		asType := isICMP && param == "dport"
		err := checkPorts(rule[param], asType)
		v.objectIf(err != nil, param, "%v", err)
		v.objectIf(proto == "", "proto", needsProtocol, param)
		v.objectIf(!protocolsWithPort.has(proto) && !asType, param, "protocol '%s' does not support ports", proto)
	}
	if name := rule["icmp-type"]; name != "" {
		v.objectIf(!isICMP, "proto", needsProtocol, "icmp-type")
		v.objectIf(rule.Bool("dport"), "icmp-type", "'icmp-type' cannot be specified together with 'dport'")
		v.objectIf(v.version == 4 && !icmpTypes.has(name) || v.version == 6 && !icmpv6Types.has(name),
			"icmp-type", "invalid icmp-type '%s' for proto '%s'", name, proto)
	}
}

// checkEndpoint checks a source or dest. A name may be in either file, whatever
// scope it claims.
func (c *call) checkEndpoint(v *verdict, param, text string) {
	version, _ := parseAddresses(text)
	v.limitTo(param, version)
	if match := ipsetReference.FindStringSubmatch(text); match != nil {
		name := match[1]
		exists := c.local.ipsets[name] != nil || c.shared.ipsets[name] != nil || words(c.sdnSets()).has(name)
		v.objectIf(!exists, param, "no such ipset '%s'", name)
		return
	}
	v.objectIf(strings.HasPrefix(text, "+"), param, "invalid ipset name '%s'", text)
	if match := aliasReference.FindStringSubmatch(text); match != nil {
		v.objectIf(c.findAlias("", match[2]) == nil, param, "no such alias '%s'", text)
		v.limitTo(param, ipVersion(c.findAlias(match[1], match[2])["cidr"]))
	}
}
