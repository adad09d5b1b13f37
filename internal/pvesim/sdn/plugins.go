package sdn

import (
	"cmp"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/section"
)

// Address managers and DNS servers are not staged. PVE contacts the server before it saves one; here every server answers.
const (
	ipams      kind = "ipam"
	dnsServers kind = "dns"
)

// builtInIPAM comes back whenever it is deleted.
const builtInIPAM = "pve"

func (st *state) pluginsOf(k kind) section.File {
	if k == ipams {
		st.plugins[k][builtInIPAM] = api.Params{"type": builtInIPAM}
	}
	return st.plugins[k]
}

func pluginRoutes(rt *core.Router, token api.Schema) {
	common := api.Schema{
		"url":         api.String(),
		"fingerprint": api.String().Pattern(`([A-Fa-f0-9]{2}:){31}[A-Fa-f0-9]{2}`),
	}
	addPlugins(rt, token, ipams, "/sdn/ipams", section.Table{
		Props: common.With(api.Schema{"token": api.String(), "section": api.Int()}),
		Types: map[string]section.Options{
			builtInIPAM: section.Takes(""), "netbox": section.Takes("url* token* fingerprint"), "phpipam": section.Takes("url* token* section* fingerprint"),
		},
	})
	addPlugins(rt, token, dnsServers, "/sdn/dns", section.Table{
		Props: common.With(api.Schema{"key": api.String(), "ttl": api.Int(), "reversemaskv6": api.Int(), "reversev6mask": api.Int()}),
		Types: map[string]section.Options{"powerdns": section.Takes("url* key* ttl reversemaskv6 fingerprint")},
	})
}

func addPlugins(rt *core.Router, token api.Schema, k kind, aclPath string, table section.Table) {
	key, allocate := string(k), core.Need(aclPath, "SDN.Allocate")
	col := &section.Collection{
		Table: table, Path: "/cluster" + aclPath, Key: key, KeyProp: api.String().Pattern(`[a-zA-Z][a-zA-Z0-9]*[a-zA-Z0-9]`).MinLen(2),
		Allow:  map[section.Verb]core.Permission{section.Create: allocate, section.Update: allocate, section.Delete: allocate},
		Params: map[section.Verb]api.Schema{section.Create: token.With(api.Schema{"type": table.TypeProp().Required()}), section.Update: token, section.Delete: token},
		Exists: "sdn " + key + " object ID '%s' already defined", Missing: "sdn '%s' does not exist",
		Load: func(c *core.Cluster) section.File { return stateOf(c).pluginsOf(k) },
		Locked: func(c *section.Change, write func() error) error {
			noun := cmp.Or(map[string]string{"delete ipam": "zone"}[string(c.Verb)+" "+key], key)
			return locked(c.Request, string(c.Verb)+" sdn "+noun+" object failed", write)
		},
	}
	if k == dnsServers { // With one type, what that needs is a required parameter.
		col.Params[section.Create]["url"], col.Params[section.Create]["key"] = api.String().Required(), api.String().Required()
	}
	col.AddWrites(rt)
	describe := func(file section.File, id string) api.Object {
		object := table.Props.JSON(file[id])
		object[key], object["digest"] = id, file.Digest()
		return object
	}
	rt.Get(col.Path, core.Anyone, api.Schema{"type": table.TypeProp()}, func(r *core.Request) (any, error) {
		file, rows := col.Load(r.Cluster), []api.Object{}
		for _, id := range file.IDs() {
			if r.CanAny(aclPath+"/"+id, readers...) && r.Params.Or("type", file[id]["type"]) == file[id]["type"] {
				rows = append(rows, describe(file, id))
			}
		}
		return rows, nil
	})
	rt.Get(col.EntryPath(), core.Need(aclPath+"/{"+key+"}", "SDN.Allocate"), col.KeySchema(), func(r *core.Request) (any, error) {
		file, id := col.Load(r.Cluster), r.Params[key]
		if file[id] == nil {
			return nil, api.Failf(col.Missing, id)
		}
		return describe(file, id), nil
	})
}
