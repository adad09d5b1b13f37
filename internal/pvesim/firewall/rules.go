package firewall

import (
	"maps"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

var (
	digestParam = api.Schema{"digest": api.Digest()}
	editParams  = digestParam.With(api.Schema{"delete": api.String().List(api.ConfigID)})
	position    = api.Schema{"pos": api.Int().Min(0)}
	addresses   = api.String().Format(checkAddresses).MaxLen(512)
)

var ruleProps = api.Schema{
	"type":   api.Enum("in", "out", "forward", "group"),
	"action": nameProp.MaxLen(20),
	"enable": api.Int().Min(0),
	"macro":  api.String().MaxLen(128),
	"iface":  api.String().Format(api.Iface).MinLen(2).MaxLen(20),
	"source": addresses, "dest": addresses, "log": logLevel, "comment": api.String(),
	"proto": api.String().Format(api.Satisfying(func(name string) bool { return name == "" || protocols.has(name) }, "unknown protocol '%s'")),
	"sport": api.String().Format(func(text string) error { return checkPorts(text, false) }),
	"dport": api.String().Format(func(text string) error { return checkPorts(text, true) }),
	"icmp-type": api.String().Format(api.Satisfying(func(name string) bool {
		return name == "" || icmpTypes.has(name) || icmpv6Types.has(name)
	}, "invalid icmp-type value '%s'")),
}

func (l level) ruleRoutes(rt *core.Router, path string, key api.Schema) {
	required := api.Schema{"type": ruleProps["type"].Required(), "action": ruleProps["action"].Required()}
	one := path + "/{pos}"
	rt.Get(path, l.audit, key, l.reading(func(c *call) (any, error) {
		rules, err := c.ruleList()
		if err != nil {
			return nil, err
		}
		return c.ruleRows(rules), nil
	}))
	rt.Get(one, l.audit, position.With(key), l.reading(func(c *call) (any, error) {
		rules, at, err := c.findRule()
		if err != nil {
			return nil, err
		}
		row := c.ruleRows(rules)[at]
		row["pos"] = c.Params["pos"]
		return row, nil
	}))
	rt.Post(path, l.modify, ruleProps.With(key, required, position, digestParam), l.writing(createRule))
	rt.Put(one, l.modify, ruleProps.With(key, position, editParams, api.Schema{"moveto": api.Int().Min(0)}), l.writing(updateRule))
	rt.Delete(one, l.modify, position.With(key, digestParam), l.writing(func(c *call) error {
		rules, at, err := c.findRule()
		if err == nil {
			c.saveRules(rules, slices.Delete(slices.Clone(rules.items), at, at+1))
		}
		return err
	}))
}

func (c *call) inGroup() bool { return c.level.name == "group" }

func (c *call) ruleList() (*list, error) {
	if !c.inGroup() {
		return &c.local.rules, nil
	}
	if group := c.shared.groups[c.Params["group"]]; group != nil {
		return group, nil
	}
	return nil, api.Failf("no such security group '%s'", c.Params["group"])
}

// findRule checks the digest, which covers the whole list, and the position.
func (c *call) findRule() (rules *list, at int, err error) {
	if rules, err = c.ruleList(); err != nil {
		return nil, 0, err
	}
	if err := c.checkDigest(c.ruleRows(rules)...); err != nil {
		return nil, 0, err
	}
	if at = c.Params.IntOr("pos", len(rules.items)); at >= len(rules.items) {
		return nil, 0, api.Failf("no rule at position %s", c.Params["pos"])
	}
	return rules, at, nil
}

// ruleRows checks each rule again, so one whose alias has gone shows errors.
func (c *call) ruleRows(rules *list) []api.Object {
	rows := make([]api.Object, len(rules.items))
	for i, rule := range rules.items {
		rows[i] = ruleProps.JSON(rule)
		verdict := c.verify(rule)
		if verdict.version != 0 {
			rows[i]["ipversion"] = verdict.version
		}
		if verdict.first != nil {
			rows[i]["errors"] = verdict.problems
		}
	}
	stamp(rows...)
	for i, row := range rows {
		row["pos"] = i
	}
	return rows
}

func (c *call) saveRules(rules *list, items []api.Params) {
	scope := c.level.scope(c.Request)
	if c.inGroup() {
		scope = Scope("group/" + c.Params["group"])
	}
	rules.items = items
	history := core.State[state](c.Cluster).history
	history[scope] = append(history[scope], items)
}

// createRule puts the rule first and disabled, and ignores pos and digest.
func createRule(c *call) error {
	rules, err := c.ruleList()
	if err != nil {
		return err
	}
	rule, err := c.edited(api.Params{"enable": "0"})
	if err == nil {
		c.saveRules(rules, append([]api.Params{rule}, rules.items...))
	}
	return err
}

// updateRule either moves a rule before the one now at moveto, or edits it.
func updateRule(c *call) error {
	rules, at, err := c.findRule()
	if err != nil {
		return err
	}
	items := slices.Clone(rules.items)
	if target := c.Params.IntOr("moveto", at); target != at {
		target = min(target, len(items)) - api.Flag(target > at)
		items = slices.Insert(slices.Delete(items, at, at+1), target, rules.items[at])
	} else if items[at], err = c.edited(items[at]); err != nil {
		return err
	}
	c.saveRules(rules, items)
	return nil
}

// edited returns a copy of a rule with the request's changes, as it reads back.
func (c *call) edited(old api.Params) (api.Params, error) {
	rule := maps.Clone(old)
	for name := range ruleProps {
		if c.Params.Has(name) {
			rule[name] = c.Params[name]
		}
	}
	maps.DeleteFunc(rule, func(_, value string) bool { return value == "" || value == "-" })
	for _, name := range c.Params.List("delete") {
		if _, known := ruleProps[name]; !known {
			return nil, api.BadParamf("delete", "no such property ('%s')", name)
		}
		if name == "type" || name == "action" {
			return nil, api.BadParamf("delete", "unable to delete required property '%s'", name)
		}
		delete(rule, name)
	}
	if err := c.verify(rule).first; err != nil {
		return nil, err
	}
	// Only a rule that says it is disabled is written so.
	rule["enable"] = map[bool]string{false: "0", true: "1"}[rule.BoolOr("enable", true)]
	rule["comment"] = comment(rule["comment"])
	rule["macro"] = macros()[strings.ToLower(rule["macro"])].name
	maps.DeleteFunc(rule, func(name, _ string) bool {
		return name != "enable" && !rule.Bool(name) || rule["type"] == "group" && !groupRuleKeys.has(name)
	})
	return rule, nil
}

// groupRuleKeys are all that is kept of a rule which applies a group.
var groupRuleKeys = words{"type", "action", "enable", "iface", "comment"}
