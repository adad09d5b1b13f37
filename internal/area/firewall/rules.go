package firewall

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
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

var reference = regexp.MustCompile(`^(\+(dc/|guest/|sdn/)?|dc/|guest/)?` + namePattern + `$`)

func withoutSpace(text string) string { return strings.Join(strings.Fields(text), "") }

func addresses(name string) *option.Option {
	return option.String(name).Normalize(func(text string) string {
		// The names of IP sets are kept in lower case, and those of aliases compared so.
		return strings.ToLower(withoutSpace(text))
	}).Check(object.AtMost(512)).Check(func(v option.Value) error {
		text := withoutSpace(v.Text())
		if text == "" || reference.MatchString(text) {
			return nil
		}
		for _, item := range strings.Split(strings.Replace(text, "-", ",", 1), ",") {
			if prefix, err := netip.ParsePrefix(item); err == nil && prefix != prefix.Masked() {
				return fmt.Errorf("must be a network, not an address in one; write %q or %q", prefix.Masked(), prefix.Addr())
			} else if _, notAddress := netip.ParseAddr(item); err != nil && notAddress != nil {
				return fmt.Errorf(`must be addresses or networks joined by commas, a range such as "10.0.0.5-10.0.0.9", an alias, or "+" and an IP set, not %q`, v.Text())
			}
		}
		return nil
	})
}

func ports(name string) *option.Option {
	return option.String(name).Normalize(withoutSpace).Check(func(v option.Value) error {
		for item := range strings.SplitSeq(withoutSpace(v.Text()), ",") {
			match := portItem.FindStringSubmatch(item)
			if v.Text() != "" && (match == nil || max(option.Of(match[1]).Int(), option.Of(match[2]).Int()) > 65535) {
				return fmt.Errorf(`must be ports up to 65535, service names or ranges, joined by commas, such as "80,443,8000:8080", not %q`, v.Text())
			}
		}
		return nil
	})
}

var portItem = regexp.MustCompile(`^(?:(\d{1,5})(?::(\d{1,5}))?|[a-zA-Z][\w-]*)$`)

var ruleRows = option.Rows{
	option.Enum("direction", "in", "out", "forward").Key("type").Doc("Which traffic the rule is for. Required, unless it applies a `group`."),
	option.Enum("action", "ACCEPT", "DROP", "REJECT").Doc("What happens to that traffic. Required, unless it applies a `group`."),
	name("group", 18).Doc("A security group whose rules apply here. Only `interface`, `enabled` and `comment` go with it."),
	option.String("macro").Pattern(`[\w-]+`, `the name of a macro, such as "SSH"`).Fold(strings.ToLower).Doc("One of Proxmox's named services, such as `SSH` or `Web`."),
	option.String("protocol").Key("proto").Normalize(strings.ToLower).Pattern(`[\w.+-]+`, `a protocol's name or number, such as "tcp"`).Doc("The protocol, such as `tcp`, `udp` or `icmp`."),
	addresses("source").Doc("Where it comes from: addresses or networks joined by commas, a range, an alias, or `+` and an IP set."),
	addresses("destination").Key("dest").Doc("Where it goes, in the same way."),
	ports("source_port").Key("sport").Doc("The ports that it comes from, such as `80,443,8000:8080`. Needs `protocol`."),
	ports("destination_port").Key("dport").Doc("The ports that it goes to, in the same way."),
	option.String("icmp_type").Key("icmp-type").Normalize(strings.ToLower).Pattern(`[\w-]+`, `a type such as "echo-request"`).Doc("The ICMP type, such as `echo-request`."),
	option.String("interface").Key("iface").Pattern(`[a-zA-Z][\w.:-]+`, `an interface, such as "net0"`).Doc("Limits it to one interface: on a guest a NIC's slot, such as `net0`."),
	logLevel("log").Doc("The level at which matches are logged."),
	object.On("enabled").Key("enable").Doc("Whether the rule applies."),
	object.Comment(),
}

func ruleBlocks() *option.Option {
	return object.Sequence("rule", ruleRows...).Key(rulesKey).Fold(foldRules).Doc("One rule. The first that matches decides.")
}

// foldRules leaves out the case of macros, which PVE respells.
func foldRules(text string) string {
	rules := object.SplitItems(text)
	for _, rule := range rules {
		rule.Put("macro", strings.ToLower(rule["macro"]))
	}
	return object.JoinItems(rules)
}

// checkRules finds what PVE would refuse half-way through a list, or drop in silence.
func checkRules(config option.Value, inGroup bool) contract.Problems {
	var problems contract.Problems
	for i, rule := range config.Get("rule").Items() {
		if attribute, err := checkRule(rule, levelOf(config), inGroup); err != nil && rule.IsSet() {
			problems = append(problems, contract.Invalid(fmt.Sprintf("rule.%d.%s", i, attribute), "%v", err)...)
		}
	}
	return problems
}

var nicSlot = regexp.MustCompile(`^net\d+$`)

func checkRule(rule option.Value, at level, inGroup bool) (attribute string, err error) {
	has := func(name string) bool { return rule.Get(name).Text() != "" }
	lacks := func(name string) bool { return !rule.Get(name).IsUnknown() && !has(name) }
	forwards := strings.EqualFold(rule.Get("direction").Text(), "forward")
	switch {
	case inGroup && has("group"):
		return "group", errors.New("cannot be set in a security group, because groups do not nest")
	case inGroup && has("interface"):
		return "interface", errors.New("cannot be set in a security group; set it on the rule that applies the group")
	case at == ofGuest && has("interface") && !nicSlot.MatchString(rule.Get("interface").Text()):
		return "interface", errors.New(`must be a NIC's slot, such as "net0"`)
	case has("group"):
		for _, row := range ruleRows {
			if v := rule.Get(row.Name); v.IsSet() && !row.Same(v, row.Spec.Default) && !slices.Contains([]string{"group", "interface", "enabled", "comment"}, row.Name) {
				return row.Name, errors.New("cannot be set together with group; the group's own rules say it")
			}
		}
	case lacks("group") && lacks("direction"):
		return "direction", errors.New("is required, unless the rule applies a group")
	case lacks("group") && lacks("action"):
		return "action", errors.New("is required, unless the rule applies a group")
	case forwards && at == ofGuest:
		return "direction", errors.New(`must be "in" or "out" on a guest`)
	case forwards && strings.EqualFold(rule.Get("action").Text(), "REJECT"):
		return "action", errors.New(`must be "ACCEPT" or "DROP" for forwarded traffic`)
	case lacks("protocol") && (has("source_port") || has("destination_port") || has("icmp_type")):
		return "protocol", errors.New("is required beside a port or an ICMP type")
	}
	return "", nil
}

// reviewMacros holds the rules' macros against the cluster's.
func reviewMacros(ctx context.Context, c *object.Cluster, change contract.Change) contract.Problems {
	var used, known []string
	for _, rule := range change.Planned.Get("rule").Items() {
		if macro := rule.Get("macro").Text(); macro != "" {
			used = append(used, macro)
		}
	}
	if used == nil {
		return nil
	}
	macros, err := c.List(ctx, "/cluster/firewall/macros", nil)
	for _, macro := range macros {
		known = append(known, macro["macro"])
		used = slices.DeleteFunc(used, func(name string) bool { return strings.EqualFold(name, macro["macro"]) })
	}
	if err != nil || len(used) == 0 {
		return nil //nolint:nilerr // A check that cannot be made is skipped.
	}
	slices.Sort(known)
	return object.Refuse("no such macro", "macro cannot be %s. This cluster knows: %s.", option.Alternatives(used), strings.Join(known, ", "))
}

// Rules is the whole list of rules of one firewall.
var Rules = &object.Resource{
	Name: oneRules.name, Noun: string(rulesKind), Identity: scoped(levelForm, "node", "vm_id"), Singleton: true, Store: lists{},
	Peers: object.Peers{Types: []string{"firewall_rules"}, ID: peerScope},
	Doc: "All rules of the cluster's firewall, or with `node` or `vm_id` of a node's or a guest's. " +
		"A rule that stays is never absent during a change, and a new one is switched on only when it is in its place.",
	Rows: option.Rows{
		nodeRow, guestRow, ruleBlocks(),
		object.Explicit("overwrite").Input().Doc("Whether creating the resource may take over or remove rules that are there already. A guest of the same configuration needs it only to remove rules, such as those that it got from its template."),
	},
	Check:  func(config option.Value) contract.Problems { return checkRules(config, false) },
	Review: review(rulesKind, reviewMacros, oneRules.reviewCreation),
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
	if err := checkNames(ctx, c, rulesKind, edit.Object); err != nil {
		return err
	}
	return l.write(ctx, c, edit, edit.Was.IsNull())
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
	return guarded(ctx, c, rulesKind, edit.Object, parts{part: allOnWire(want)}, func(isSafe func(parts) bool) error {
		defer readingsOf(c).Delete(path)
		err := writeSafely(ctx, c, path, want, func(rules []option.Config) bool { return isSafe(parts{part: rules}) })
		if creates && err != nil {
			halfWritten.Put(c.Session, part.Name, true)
		} else {
			halfWritten.Drop(c.Session, part.Name)
		}
		return err
	})
}
