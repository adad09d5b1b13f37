package ha

import (
	"maps"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

var groupOptions = api.Schema{"nodes": nodeList.Required(), "comment": comment, "nofailback": api.Bool(), "restricted": api.Bool()}

func migratedError(what string) error {
	return api.Failf("%s: ha groups have been migrated to rules", what)
}

func groupRoutes(rt *core.Router) {
	const all, one = "/cluster/ha/groups", "/cluster/ha/groups/{group}"
	until9 := func(action string, handle core.Handler) core.Handler {
		if rt.Version == core.PVE8 {
			return handle
		}
		return func(*core.Request) (any, error) { return nil, migratedError("cannot " + action) }
	}
	name := api.Schema{"group": api.String().Format(api.ConfigID).Required()}
	rt.Get(all, mayRead, nil, until9("index groups", func(r *core.Request) (any, error) {
		s, rows := stackOf(r.Cluster), []api.Object{}
		for _, id := range slices.Sorted(maps.Keys(s.groups)) {
			rows = append(rows, s.describeGroup(id))
		}
		return rows, nil
	}))
	rt.Post(all, mayWrite, name.With(groupOptions, api.Schema{"type": api.Enum("group")}), until9("create group", createGroup))
	rt.Get(one, mayRead, name, until9("read group", func(r *core.Request) (any, error) {
		s, id := stackOf(r.Cluster), r.Params["group"]
		return s.describeGroup(id), s.checkGroup(id)
	}))
	rt.Put(one, mayWrite, name.With(groupOptions.Optional(), editParams), until9("update group", updateGroup))
	rt.Delete(one, mayWrite, name, until9("delete group", deleteGroup))
}

func (s *stack) checkGroup(id string) error {
	if s.groups[id] == nil {
		return api.Failf("no such ha group '%s'", id)
	}
	return nil
}

func (s *stack) describeGroup(id string) api.Object {
	row := groupOptions.JSON(s.groups[id])
	row["group"], row["type"], row["digest"] = id, "group", digestOf(s.groups)
	return row
}

func (s *stack) saveGroup(id string, params api.Params) error {
	options, err := merged(s.groups[id], params, groupOptions)
	if err == nil {
		options["nodes"] = strings.Join(options.List("nodes"), ",")
		s.groups[id] = options
	}
	return err
}

func createGroup(r *core.Request) (any, error) {
	return locked(r, "create ha group failed", func(s *stack) error {
		if s.groups[r.Params["group"]] != nil {
			return api.Failf("ha group ID '%s' already defined", r.Params["group"])
		}
		return s.saveGroup(r.Params["group"], r.Params)
	})
}

func updateGroup(r *core.Request) (any, error) {
	return locked(r, "update ha group failed", func(s *stack) error {
		if err := core.CheckDigest(r.Params["digest"], digestOf(s.groups)); err != nil {
			return err
		}
		if err := s.checkGroup(r.Params["group"]); err != nil {
			return err
		}
		return s.saveGroup(r.Params["group"], r.Params)
	})
}

func deleteGroup(r *core.Request) (any, error) {
	return locked(r, "delete ha group failed", func(s *stack) error {
		for _, res := range s.sorted() {
			if res.options["group"] == r.Params["group"] {
				return api.Failf("ha group is used by service '%s'", res.sid())
			}
		}
		delete(s.groups, r.Params["group"])
		return nil
	})
}

// MigrateGroups does what the upgrade to PVE 9 does: each group that is in use
// becomes the node affinity rule "ha-group-NAME", and all groups go.
func MigrateGroups(c *core.Cluster) {
	s := stackOf(c)
	for _, id := range slices.Sorted(maps.Keys(s.groups)) {
		group := s.groups[id]
		var members []string
		for _, res := range s.sorted() {
			if res.options["group"] != id {
				continue
			}
			members = append(members, res.sid())
			if group.Bool("nofailback") {
				res.options["failback"] = "0"
			}
		}
		if members == nil {
			continue
		}
		options := api.Params{
			"resources": strings.Join(members, ","), "nodes": group["nodes"],
			"comment": group.Or("comment", "Generated from HA group '"+id+"'."),
		}
		if group.Has("restricted") {
			options["strict"] = group["restricted"]
		}
		s.rules = append(s.rules, newRule("ha-group-"+id, nodeAffinity, options))
	}
	for _, res := range s.resources {
		delete(res.options, "group")
	}
	clear(s.groups)
}
