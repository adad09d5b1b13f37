package firewall

import (
	"net/netip"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

var errNoEntry = api.BadParamf("cidr", "no such IP/Network")

// inSet makes a handler of a function of the IP set that the path names.
func (l level) inSet(handle func(c *call, set *list) (any, error)) core.Handler {
	return l.reading(func(c *call) (any, error) {
		set := c.local.ipsets[c.Params["name"]]
		if set == nil {
			return nil, api.Failf("no such IPSet '%s'", c.Params["name"])
		}
		return handle(c, set)
	})
}

func (l level) editingSet(edit func(c *call, set *list) error) core.Handler {
	return l.writing(func(c *call) error {
		_, err := l.inSet(func(c *call, set *list) (any, error) {
			if err := c.checkDigest(c.entryRows(set)...); err != nil {
				return nil, err
			}
			return nil, edit(c, set)
		})(c.Request)
		return err
	})
}

func (l level) ipsetRoutes(rt *core.Router) {
	sets := namedLists{noun: "IPSet", key: "name", prop: nameProp, of: func(c *call) map[string]*list { return c.local.ipsets }}
	sets.routes(rt, l, l.path+"/ipset", l.audit)

	path, key := l.path+"/ipset/{name}", api.Schema{"name": nameProp}
	entryKey := key.With(api.Schema{"cidr": api.String().Required().Format(func(text string) error {
		if aliasReference.MatchString(text) {
			return nil
		}
		return ipOrCIDR(text)
	})})
	settings := entryKey.With(api.Schema{"nomatch": api.Bool(), "comment": api.String()})

	rt.Get(path, l.audit, key, l.inSet(func(c *call, set *list) (any, error) { return c.entryRows(set), nil }))
	rt.Post(path, l.modify, settings, l.editingSet(addEntry))
	rt.Delete(path, l.modify, key.With(api.Schema{"force": api.Bool()}), l.editingSet(func(c *call, set *list) error {
		if len(set.items) > 0 && !c.Params.Bool("force") {
			return api.Failf("IPSet '%s' is not empty", c.Params["name"])
		}
		delete(c.local.ipsets, c.Params["name"])
		return nil
	}))
	// From here on an entry is found only by the very text that it reads back as.
	rt.Get(path+"/{cidr...}", l.audit, entryKey, l.inSet(func(c *call, set *list) (any, error) {
		if at := set.index(c.Params["cidr"]); at >= 0 {
			return c.entryRows(set)[at], nil
		}
		return nil, errNoEntry
	}))
	rt.Put(path+"/{cidr...}", l.modify, settings.With(digestParam), l.editingSet(func(c *call, set *list) error {
		if set.index(c.Params["cidr"]) < 0 {
			return errNoEntry
		}
		c.putEntry(set, c.Params["cidr"])
		return nil
	}))
	rt.Delete(path+"/{cidr...}", l.modify, entryKey.With(digestParam), l.editingSet(func(c *call, set *list) error {
		set.items = set.without(c.Params["cidr"])
		return nil
	}))
}

func (set *list) index(cidr string) int {
	return slices.IndexFunc(set.items, func(entry api.Params) bool { return entry["cidr"] == cidr })
}

func (set *list) without(cidr string) []api.Params {
	return slices.DeleteFunc(slices.Clone(set.items), func(entry api.Params) bool { return entry["cidr"] == cidr })
}

func (c *call) putEntry(set *list, cidr string) {
	set.items = append(set.without(cidr), api.Params{"cidr": cidr, "nomatch": c.Params["nomatch"], "comment": comment(c.Params["comment"])})
	slices.SortFunc(set.items, func(a, b api.Params) int { return strings.Compare(a["cidr"], b["cidr"]) })
}

// checkAlias fails for an entry that names an alias which does not exist.
func (c *call) checkAlias(cidr string) error {
	if match := aliasReference.FindStringSubmatch(cidr); match != nil && c.findAlias(match[1], match[2]) == nil {
		return api.Failf("no such alias '%s'", match[2])
	}
	return nil
}

func addEntry(c *call, set *list) error {
	cidr := c.Params["cidr"]
	if err := c.checkAlias(cidr); err != nil {
		return err
	}
	if prefix, err := netip.ParsePrefix(cidr); err == nil {
		cidr = withoutHostMask(prefix.Masked().String())
	}
	switch {
	case set.index(cidr) >= 0:
		return api.BadParamf("cidr", "address '%s' already exists", cidr)
	case strings.HasSuffix(cidr, "/0"):
		return api.BadParamf("cidr", "a zero prefix is not allowed in ipset entries")
	}
	c.putEntry(set, cidr)
	return nil
}

func (c *call) entryRows(set *list) []api.Object {
	rows := make([]api.Object, len(set.items))
	for i, entry := range set.items {
		rows[i] = withComment(api.Object{"cidr": entry["cidr"]}, entry["comment"])
		if entry.Bool("nomatch") {
			rows[i]["nomatch"] = 1
		}
		if err := c.checkAlias(entry["cidr"]); err != nil {
			rows[i]["errors"] = api.Object{"cidr": err.Error()}
		}
	}
	stamp(rows...)
	return rows
}
