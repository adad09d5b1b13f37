package ha

import (
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/section"
)

var resourceTypes = map[core.GuestType]string{core.QEMU: "vm", core.LXC: "ct"}

func resourceOptions(version core.Version) api.Schema {
	options := api.Schema{
		"comment": comment, "group": api.String().Format(api.ConfigID), "max_relocate": api.Int().Min(0), "max_restart": api.Int().Min(0),
		"state": api.Enum(started, stopped, "enabled", disabled, ignored),
	}
	if version >= core.PVE9 {
		options["failback"] = api.Bool()
	}
	return options
}

func resourceRoutes(rt *core.Router) {
	const all, one = "/cluster/ha/resources", "/cluster/ha/resources/{sid}"
	sid := api.Schema{"sid": api.String().Format(api.Matching(`[a-z]+:\S+|\d+`, "value does not look like a valid ha resource id")).Required()}
	kind, options, removal := api.Schema{"type": api.Enum("ct", "vm")}, resourceOptions(rt.Version), sid
	if rt.Version >= core.PVE9 {
		removal = sid.With(api.Schema{"purge": api.Bool()})
	}
	rt.Get(all, mayRead, kind, listResources)
	rt.Post(all, mayWrite, sid.With(kind, options), withSID(createResource))
	rt.Get(one, mayRead, sid, withSID(func(r *core.Request, sid string, res *resource) (any, error) {
		if res == nil {
			return nil, api.Failf("no such resource '%s'", sid)
		}
		s := stackOf(r.Cluster)
		return s.describe(res, s.resourceDigest()), nil
	}))
	rt.Put(one, mayWrite, sid.With(options, editParams), withSID(updateResource))
	rt.Delete(one, mayWrite, removal, withSID(func(r *core.Request, sid string, res *resource) (any, error) {
		if res == nil {
			return nil, api.Failf("cannot delete service '%s', not HA managed!", sid)
		}
		return locked(r, "delete resource failed", func(s *stack) error {
			s.remove(res.guest.ID, r.Params.BoolOr("purge", true))
			return nil
		})
	}))
	for _, verb := range []string{"/migrate", "/relocate"} {
		rt.Post(one+verb, mayWrite, sid.With(api.Schema{"node": api.Node().Required()}), withSID(moveResource))
	}
}

func (s *stack) find(sid string) *resource {
	for _, res := range s.resources {
		if res.sid() == sid {
			return res
		}
	}
	return nil
}

// withSID completes a bare guest id, and finds the resource if there is one.
func withSID(handle func(r *core.Request, sid string, res *resource) (any, error)) core.Handler {
	return func(r *core.Request) (any, error) {
		if r.Params.Has("comment") {
			r.Params["comment"] = section.Garbled(r.Params["comment"])
		}
		sid := r.Params["sid"]
		if id, err := strconv.Atoi(sid); err == nil {
			if r.Guests[id] == nil {
				return nil, api.Failf("unable to detect SID from VMID - VM/CT %d does not exist", id)
			}
			sid = resourceTypes[r.Guests[id].Type] + ":" + sid
		}
		return handle(r, sid, stackOf(r.Cluster).find(sid))
	}
}

func (s *stack) resourceDigest() string {
	sections := map[int]api.Params{}
	for id, res := range s.resources {
		sections[id] = res.options
	}
	return digestOf(sections)
}

func (s *stack) describe(res *resource, digest string) api.Object {
	row := resourceOptions(s.cluster.Version).JSON(res.options)
	row["sid"], row["type"], row["digest"] = res.sid(), resourceTypes[res.guest.Type], digest
	return row
}

func listResources(r *core.Request) (any, error) {
	s, rows := stackOf(r.Cluster), []api.Object{}
	digest := s.resourceDigest()
	for _, res := range s.sorted() {
		row := s.describe(res, digest)
		if group := res.options["group"]; group != "" && s.groups[group] == nil {
			row["errors"] = api.Object{"group": "group '" + group + "' does not exist"}
		}
		if !r.Params.Has("type") || row["type"] == r.Params["type"] {
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func guestOf(r *core.Request, sid string) (*core.Guest, error) {
	kind, name, _ := strings.Cut(sid, ":")
	id, err := strconv.Atoi(name)
	noun, g := map[string]string{"vm": "VM", "ct": "container"}[kind], r.Guests[id]
	switch {
	case r.Params.Or("type", kind) != kind:
		return nil, api.Failf("types does not match")
	case r.Params.Has("group") && r.Version >= core.PVE9:
		return nil, migratedError("invalid parameter 'group'")
	case noun == "":
		return nil, api.Failf("unknown section type '%s'", kind)
	case err != nil || id < 10:
		return nil, api.Failf("invalid VMID")
	case g == nil:
		return nil, api.Failf("resource '%s' does not exist in cluster", sid)
	case resourceTypes[g.Type] != kind:
		return nil, api.Failf("resource '%s' - guest with ID %d is not a %s", sid, id, noun)
	}
	return g, nil
}

func createResource(r *core.Request, sid string, _ *resource) (any, error) {
	if err := r.CheckQuorum(); err != nil {
		return nil, err
	}
	g, err := guestOf(r, sid)
	if err != nil {
		return nil, err
	}
	options, err := merged(nil, r.Params, resourceOptions(r.Version))
	if err != nil {
		return nil, err
	}
	return locked(r, "create resource failed", func(s *stack) error { return s.add(g, options) })
}

func updateResource(r *core.Request, sid string, res *resource) (any, error) {
	s, group := stackOf(r.Cluster), r.Params["group"]
	switch {
	case group != "" && r.Version >= core.PVE9:
		return nil, migratedError("invalid parameter 'group'")
	case group != "" && s.groups[group] == nil:
		return nil, api.Failf("HA group '%s' does not exist", group)
	case res != nil && r.Params["state"] != disabled:
		if _, err := s.commandable(res.guest.ID); err != nil {
			return nil, err
		}
	}
	prefix := "update resources config failed"
	if r.Version == core.PVE8 {
		prefix = "update resource failed"
	}
	return locked(r, prefix, func(s *stack) error {
		if err := core.CheckDigest(r.Params["digest"], s.resourceDigest()); err != nil {
			return err
		}
		if res == nil {
			return api.Failf("no such resource '%s'", sid)
		}
		options, err := merged(res.options, r.Params, resourceOptions(r.Version))
		if err == nil {
			res.options, res.failures = options, 0
		}
		return err
	})
}

func moveResource(r *core.Request, sid string, res *resource) (any, error) {
	s := stackOf(r.Cluster)
	if res == nil || !s.Managed(res.guest.ID) {
		return nil, api.Failf("resource '%s' is not HA managed", sid)
	}
	if _, err := s.commandable(res.guest.ID); err != nil {
		return nil, err
	}
	target := r.Params["node"]
	if s.queue = append(s.queue, command{sid, target}); r.Version == core.PVE8 {
		return nil, nil
	}
	reply := api.Object{"sid": sid, "requested-node": target}
	var blocking []api.Object
	var together []string
	for _, other := range s.blockers(res, target) {
		blocking = append(blocking, api.Object{"sid": other.sid(), "cause": resourceAffinity})
		reply["blocking-resources"] = blocking
	}
	for _, other := range s.partners(res, "positive") {
		together = append(together, other.sid())
		reply["comigrated-resources"] = together
	}
	return reply, nil
}
