package firewall_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/firewall"
)

func TestEveryKeyOfProxmoxHasAnAttributeOrAReason(t *testing.T) {
	const rule, order = "action|dest|dport|enable|icmp-type|iface|log|macro|proto|source|sport|type", "is the order of the blocks"
	areatest.RunKeys(t, firewall.Area(), areatest.Reasons{
		"firewall_rules": {rule + "|comment": "are the attributes of a rule block", "pos|moveto": order},
		"firewall_group": {rule: "are the attributes of a rule block", "pos": order, "group|rename": "is the name"},
		"firewall_ipset": {"cidr|nomatch": "are the attributes of an entry block", "rename": "would leave behind the rules that name it"},
		"firewall_alias": {"rename": "would leave behind the rules that name it"},
	}, "firewall_rules.rule", "firewall_group.rule", "firewall_ipset.entry", "firewall_ipset.entries")
}
