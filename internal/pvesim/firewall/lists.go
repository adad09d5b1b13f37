package firewall

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// namedLists is what security groups and IP sets have in common: one POST
// creates, renames and comments them, and their names read back in lower case.
type namedLists struct {
	// noun is their name in errors, and key the parameter that names one.
	noun, key string
	prop      api.Prop
	of        func(c *call) map[string]*list
	renamed   func(c *call, from, to string)
}

func (n namedLists) routes(rt *core.Router, l level, path string, audit core.Permission) {
	rt.Get(path, audit, nil, l.reading(func(c *call) (any, error) { return n.rows(c), nil }))
	params := digestParam.With(api.Schema{n.key: n.prop.Required(), "rename": n.prop, "comment": api.String()})
	rt.Post(path, l.modify, params, l.writing(n.put))
}

func (n namedLists) rows(c *call) []api.Object {
	rows, lists := []api.Object{}, n.of(c)
	for _, name := range sortedKeys(lists) {
		rows = append(rows, withComment(api.Object{n.key: name}, lists[name].comment))
	}
	stamp(rows...)
	return rows
}

func (n namedLists) put(c *call) error {
	lists, name, from := n.of(c), c.Params[n.key], c.Params["rename"]
	entry := &list{}
	if from != "" {
		if err := c.checkDigest(n.rows(c)...); err != nil {
			return err
		}
		if entry = lists[from]; entry == nil {
			return api.BadParamf(n.key, "%s '%s' does not exist", n.noun, from)
		}
		if name != from && lists[name] != nil {
			return api.BadParamf(n.key, "%s '%s' does already exist", n.noun, name)
		}
		delete(lists, from)
		if n.renamed != nil && name != from {
			n.renamed(c, from, name)
		}
	} else if lists[name] != nil {
		return api.BadParamf(n.key, "%s '%s' already exists", n.noun, name)
	}
	entry.comment = comment(c.Params.Or("comment", entry.comment))
	// A name that differs only in case passes the checks, and is then swallowed.
	if twin := lists[strings.ToLower(name)]; twin != nil {
		twin.comment = cmp.Or(twin.comment, entry.comment)
	} else {
		lists[strings.ToLower(name)] = entry
	}
	return nil
}

func (l level) groupRoutes(rt *core.Router) {
	path, key := l.path+"/groups", api.Schema{"group": groupProp}
	groups := namedLists{
		noun: "Security group", key: "group", prop: groupProp, renamed: followRename,
		of: func(c *call) map[string]*list { return c.shared.groups },
	}
	groups.routes(rt, l, path, core.Anyone)
	l.name = "group"
	l.ruleRoutes(rt, path+"/{group}", key)
	// Rules that still apply the group do not keep it.
	rt.Delete(path+"/{group}", l.modify, key, l.writing(func(c *call) error {
		group, err := c.ruleList()
		if err != nil {
			return err
		}
		if len(group.items) > 0 {
			return api.Failf("Security group '%s' is not empty", c.Params["group"])
		}
		delete(c.shared.groups, c.Params["group"])
		return nil
	}))
}

// followRename points every rule that applies a group at its new name.
func followRename(c *call, from, to string) {
	for _, f := range core.State[state](c.Cluster).files {
		f.rules.items = slices.Clone(f.rules.items)
		for i, rule := range f.rules.items {
			if rule["type"] == "group" && rule["action"] == from {
				f.rules.items[i] = maps.Clone(rule)
				f.rules.items[i]["action"] = to
			}
		}
	}
}
