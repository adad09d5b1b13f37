package firewall

import (
	"context"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
)

const (
	rulesKey    = "rules"
	namePattern = `[A-Za-z][A-Za-z0-9_-]+`
)

var ruleRows = option.Rows{
	option.Enum("direction", "in", "out", "forward").Key("type").Doc("The direction of the traffic that the rule matches. On a vnet it must be `forward`. " +
		"Required, unless the rule sets `group`."),
	option.Enum("action", "ACCEPT", "DROP", "REJECT").Doc("What happens to traffic that matches the rule. Required, unless the rule sets `group`."),
	name("group", 18).Doc("The name of a security group whose rules apply at this position. A rule that sets it can otherwise set only `interface`, `enabled` and `comment`."),
	option.String("macro").Pattern(`\w+`, `the name of a macro, such as "SSH"`).Fold(strings.ToLower).
		Doc("The name of one of Proxmox's firewall macros, such as `SSH` or `Web`. A macro stands for the protocols and ports of a service."),
	oneOf("protocol", spellProtocol, protocols, `a name or a number from Debian's /etc/protocols, such as "tcp" or "gre"`).Key("proto").Doc("The protocol, such as `tcp`, `udp` or `icmp`."),
	addresses("source").Doc("The source to match: addresses or networks separated by commas, a range such as `10.0.0.5-10.0.0.9`, an alias, or `+name` of an IP set."),
	addresses("destination").Key("dest").Doc("The destination to match: addresses or networks separated by commas, a range such as `10.0.0.5-10.0.0.9`, an alias, " +
		"or `+name` of an IP set."),
	ports("source_port").Key("sport").Doc("Source ports or service names, such as `80,https,8000:8080`, with at most 15 numbers, of which a range uses two. " +
		"Needs `protocol`."),
	ports("destination_port", allICMPTypes...).Key("dport").Doc("Destination ports or service names, such as `80,https,8000:8080`, with at most 15 numbers, of which a range uses two. " +
		"Needs `protocol`."),
	oneOf("icmp_type", spellName, allICMPTypes, `the name of a type as iptables spells it, such as "echo-request"`).Key("icmp-type").Doc("The ICMP type, such as `echo-request`."),
	option.String("interface").Key("iface").Pattern(`[a-zA-Z]\w+([:.]\d+)?`, `an interface of letters, digits and _, such as "net0" or "eno1.20"`).Check(object.AtMost(20)).
		Doc("Limits the rule to one network interface. On a guest's firewall this is the key of a NIC, such as `net0`."),
	logLevel("log").Doc("The log level for packets that match the rule."),
	object.On("enabled").Key("enable").Doc("Whether the rule applies."),
	comment().Check(notDash),
}

func ruleBlocks() *option.Option {
	return object.Sequence("rule", ruleRows...).Key(rulesKey).Fold(foldRules).
		Doc("One firewall rule. Rules are checked in the order of the blocks, and the first that matches decides.")
}

// foldRules leaves out the case of macros, which PVE respells, and of the names that it finds in any case.
func foldRules(text string) string {
	rules := object.SplitItems(text)
	for _, rule := range rules {
		rule.Put("macro", strings.ToLower(rule["macro"]))
		rule.Put("source", foldAddresses(rule["source"]))
		rule.Put("dest", foldAddresses(rule["dest"]))
	}
	return object.JoinItems(rules)
}

// reviewMacros holds the rules' macros against the cluster's.
func reviewMacros(ctx context.Context, c *object.Cluster, change contract.Change) contract.Problems {
	var used []string
	for _, rule := range change.Planned.Get("rule").Items() {
		if macro := rule.Get("macro").Text(); macro != "" {
			used = append(used, macro)
		}
	}
	if used == nil {
		return nil
	}
	known, err := c.FirewallMacros(ctx)
	for _, macro := range known {
		used = slices.DeleteFunc(used, func(name string) bool { return strings.EqualFold(name, macro) })
	}
	if err != nil || len(used) == 0 {
		return nil //nolint:nilerr // A check that cannot be made is skipped.
	}
	return object.Refuse("no such macro", "macro cannot be %s. This cluster knows: %s.", option.Alternatives(used), strings.Join(known, ", "))
}

// Rules is the whole list of rules of one firewall.
var Rules = &object.Resource{
	Name: oneRules.name, Noun: string(rulesKind), Identity: scoped(levelForm, "node", "vm_id", "vnet"), Singleton: true, List: listRules, Store: lists{},
	Peers: object.Peers{Types: []string{"firewall_rules"}, ID: peerScope},
	Doc: "The complete list of rules of one firewall. " +
		"Set `node`, `vm_id` or `vnet` for the firewall of a node, a guest or a vnet, or none of them for the cluster's. While the provider changes the list, " +
		"the rules that you keep stay in effect, and a new rule is enabled only once it is in the right position. " +
		"If Proxmox rejects a rule, the provider restores the previous list.",
	Rows: option.Rows{
		nodeRow, guestRow, vnetRow, ruleBlocks(),
		object.Explicit("overwrite").Input().Doc("Whether the provider may take over or remove existing rules when it creates this resource. " +
			"For a guest that the same configuration manages, you need this only if rules would be removed, such as those that the guest got from its template."),
	},
	Check:  func(config option.Value) contract.Problems { return checkRules(config, false) },
	Review: review(rulesKind, reviewMacros, reviewChanges, oneRules.reviewCreation),
	Guest:  object.InGuest, Ref: refTo(rulesKind), Uses: uses, Taken: rulesTaken, IfTaken: oneRules.ifTaken,
}

type lists struct{}

func (lists) Read(ctx context.Context, c *object.Cluster, v option.Value) (option.Config, error) {
	path, err := pathOf(ctx, c, v, "rules")
	if err != nil {
		return nil, err
	}
	rules, err := showRules(ctx, c, path)
	return option.Config{rulesKey: object.JoinItems(rules)}, err
}

func (l lists) Create(ctx context.Context, c *object.Cluster, edit object.Edit) (option.Config, error) {
	return nil, l.Update(ctx, c, edit)
}

func (l lists) Update(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	err := checkNames(ctx, c, rulesKind, edit.Object)
	if err == nil {
		err = l.write(ctx, c, edit, edit.Was.IsNull())
	}
	interlockOf(c, edit.Object).rulesEnded(ctx, edit, err)
	return err
}

func (l lists) Delete(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	return l.write(ctx, c, edit, false)
}

func (lists) write(ctx context.Context, c *object.Cluster, edit object.Edit, creates bool) error {
	path, err := pathOf(ctx, c, edit.Object, "rules")
	if err != nil {
		return err
	}
	part, want := refOf(rulesKind, edit.Object), object.SplitItems(edit.Want[rulesKey])
	spellSets(ctx, c, edit.Object, want)
	return guarded(ctx, c, rulesKind, edit.Object, parts{part: allOnWire(want)}, func(isSafe stateSafety) error {
		defer readingsOf(c).Delete(path)
		err := writeSafely(ctx, c, path, want, func(rules []option.Config, by swap) bool { return isSafe(parts{part: rules}, by) })
		if creates && err != nil {
			halfWritten.Put(c.Session, part.Name, true)
		} else {
			halfWritten.Drop(c.Session, part.Name)
		}
		return err
	})
}
