package firewall

import (
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

var errNoAlias = api.BadParamf("name", "no such alias")

func (l level) aliasRoutes(rt *core.Router) {
	path, key := l.path+"/aliases", api.Schema{"name": nameProp.Required()}
	settings := key.With(api.Schema{"cidr": api.String().Format(ipOrCIDR).Required(), "comment": api.String()})
	rt.Get(path, l.audit, nil, l.reading(func(c *call) (any, error) { return c.aliasRows(), nil }))
	rt.Post(path, l.modify, settings, l.writing(func(c *call) error { return c.putAlias("", c.Params["name"]) }))
	rt.Get(path+"/{name}", l.audit, key, l.reading(func(c *call) (any, error) {
		if alias := c.local.aliases[c.aliasKey()]; alias != nil {
			return aliasRow(alias), nil
		}
		return nil, errNoAlias
	}))
	rt.Put(path+"/{name}", l.modify, settings.With(digestParam, api.Schema{"rename": nameProp}), l.writing(updateAlias))
	rt.Delete(path+"/{name}", l.modify, key.With(digestParam), l.writing(func(c *call) error {
		err := c.checkDigest(c.aliasRows()...)
		if err == nil {
			delete(c.local.aliases, c.aliasKey())
		}
		return err
	}))
}

func (c *call) aliasKey() string { return strings.ToLower(c.Params["name"]) }

func aliasRow(alias api.Params) api.Object {
	return withComment(api.Object{"name": alias["name"], "cidr": alias["cidr"], "ipversion": ipVersion(alias["cidr"])}, alias["comment"])
}

func (c *call) aliasRows() []api.Object {
	rows := []api.Object{}
	for _, key := range sortedKeys(c.local.aliases) {
		rows = append(rows, aliasRow(c.local.aliases[key]))
	}
	stamp(rows...)
	return rows
}

// updateAlias replaces the alias as a whole: a comment that is not sent is
// lost, and the name takes the case that the path has.
func updateAlias(c *call) error {
	if err := c.checkDigest(c.aliasRows()...); err != nil {
		return err
	}
	if c.local.aliases[c.aliasKey()] == nil {
		return errNoAlias
	}
	name := c.Params["name"]
	if rename := c.Params.Or("rename", name); !strings.EqualFold(rename, name) {
		name = rename
	}
	return c.putAlias(c.aliasKey(), name)
}

func (c *call) putAlias(oldKey, name string) error {
	key := strings.ToLower(name)
	if key != oldKey && c.local.aliases[key] != nil {
		return api.BadParamf("name", "alias '%s' already exists", name)
	}
	delete(c.local.aliases, oldKey)
	c.local.aliases[key] = api.Params{"name": name, "cidr": withoutHostMask(c.Params["cidr"]), "comment": comment(c.Params["comment"])}
	return nil
}

// findAlias resolves a name in a scope: "dc/", "guest/", or "" for either.
func (c *call) findAlias(scope, name string) api.Params {
	key := strings.ToLower(name)
	if alias := c.local.aliases[key]; alias != nil && scope != "dc/" && c.local != c.shared {
		return alias
	}
	if scope == "guest/" {
		return nil
	}
	return c.shared.aliases[key]
}
