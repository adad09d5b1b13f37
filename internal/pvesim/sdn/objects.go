package sdn

import (
	"maps"
	"slices"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/section"
)

// objects is one kind of SDN object with what sets its reads apart.
type objects struct {
	section.Collection
	kind                kind
	allowList, allowGet core.Permission
	// beforeRead, if set, may refuse a list or a read.
	beforeRead func(r *core.Request) error
	// listed reports whether the caller's list has an entry.
	listed func(r *core.Request, id string, entry api.Params) bool
	// finish, if set, completes an entry of a reply.
	finish func(r *core.Request, id string, object api.Object) error
}

var (
	shortID = api.String().Pattern(`[a-zA-Z][a-zA-Z0-9]*[a-zA-Z0-9]`).MinLen(2).MaxLen(8)
	readers = []string{"SDN.Audit", "SDN.Allocate"}
)

func (o objects) add(rt *core.Router, token api.Schema) {
	o.Key = string(o.kind)
	o.Exists = "sdn " + o.Key + " object ID '%s' already defined"
	o.Load = func(c *core.Cluster) section.File { return stateOf(c).staged[o.kind] }
	o.Locked = func(c *section.Change, write func() error) error {
		return locked(c.Request, string(c.Verb)+" sdn "+o.Key+" object failed", write)
	}
	o.Params = map[section.Verb]api.Schema{section.Create: token.With(o.Params[section.Create]), section.Update: token, section.Delete: token}
	o.AddWrites(rt)

	views := api.Schema{"pending": api.Bool(), "running": api.Bool()}
	filters := views
	if len(o.Types) > 1 {
		filters = views.With(api.Schema{"type": o.TypeProp()})
	}
	rt.Get(o.Path, o.allowList, filters, o.reading(o.list))
	rt.Get(o.EntryPath(), o.allowGet, views.With(o.KeySchema()), o.reading(func(r *core.Request, v view) (any, error) {
		id := r.Params[o.Key]
		if v.entry(id) == nil {
			return nil, api.Failf(o.Missing, id)
		}
		return o.describe(r, v, id)
	}))
}

// view is what a read shows: one file, or with before set, how it differs from that.
type view struct {
	file, before section.File
	// digest is null unless the staged file is shown.
	digest any
}

func (v view) entry(id string) api.Params {
	if entry := v.before[id]; entry != nil {
		return entry
	}
	return v.file[id]
}

func (o objects) reading(read func(r *core.Request, v view) (any, error)) core.Handler {
	return func(r *core.Request) (any, error) {
		if o.beforeRead != nil {
			if err := o.beforeRead(r); err != nil {
				return nil, err
			}
		}
		return read(r, viewOf(r, o.kind))
	}
}

func viewOf(r *core.Request, k kind) view {
	st := stateOf(r.Cluster)
	staged, running := st.staged[k], st.running[k]
	switch {
	case r.Params.Bool("pending"):
		return view{file: staged, before: running}
	case r.Params.Bool("running"):
		return view{file: running}
	}
	return view{file: staged, digest: staged.Digest()}
}

func (o objects) list(r *core.Request, v view) (any, error) {
	ids := append(v.file.IDs(), v.before.IDs()...)
	slices.Sort(ids)
	rows := []api.Object{}
	for _, id := range slices.Compact(ids) {
		entry := v.entry(id)
		if r.Params.Or("type", entry["type"]) != entry["type"] || !o.listed(r, id, entry) {
			continue
		}
		row, err := o.describe(r, v, id)
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func (o objects) describe(r *core.Request, v view, id string) (api.Object, error) {
	object := o.Props.JSON(v.file[id])
	if v.before != nil {
		object = difference(o.Props, v.before[id], v.file[id])
	}
	object[o.Key], object["digest"] = id, v.digest
	if o.finish == nil {
		return object, nil
	}
	return object, o.finish(r, id, object)
}

// difference shows the running values, with the staged ones under "pending".
func difference(props api.Schema, running, staged api.Params) api.Object {
	object := props.JSON(running)
	if maps.Equal(running, staged) {
		return object
	}
	pending := api.Object{}
	for name, value := range props.JSON(staged) {
		if name == "type" || name == "vnet" {
			object[name] = value
		} else if staged[name] != running[name] {
			pending[name] = value
		}
	}
	switch object["pending"] = pending; {
	case running == nil:
		object["state"] = "new"
	case staged == nil:
		object["state"] = "deleted"
	default:
		object["state"] = "changed"
		for name := range running {
			if !staged.Has(name) {
				pending[name] = "deleted"
			}
		}
	}
	return object
}
