// Package content simulates /nodes/{node}/storage: the status of storages, and
// the volumes and files on them.
package content

import (
	"slices"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

const storagePath = "/nodes/{node}/storage/{storage}"

// Area is the storages as a node sees them.
var Area = core.Area{Routes: func(rt *core.Router) {
	rt.Get("/nodes/{node}/storage", core.Anyone, api.Schema{
		"storage": api.Storage(), "content": api.String().List(contentType), "enabled": api.Bool(), "format": api.Bool(), "target": api.Node(),
	}, listStorages)
	rt.Get(storagePath+"/status", mayBrowse, nil, func(r *core.Request) (any, error) {
		storage := r.Storages[r.Params["storage"]]
		if storage == nil {
			return nil, errNoSuchStorage
		}
		return status(r, storage), nil
	})
	volumeRoutes(rt)
	uploadRoutes(rt)
	downloadRoutes(rt)
	importRoutes(rt)
	applianceRoutes(rt)
	if rt.Version >= core.PVE9 {
		registryRoutes(rt)
	}
}}

var (
	mayBrowse        = core.NeedAny("/storage/{storage}", "Datastore.Audit", "Datastore.AllocateSpace")
	mayAddFiles      = core.Need("/storage/{storage}", "Datastore.AllocateTemplate")
	contentType      = api.Matching(`images|rootdir|vztmpl|iso|backup|snippets|import|none`, "invalid content type '%s'")
	errNoSuchStorage = api.BadParamf("storage", "No such storage.")
)

func enabled(r *core.Request, storage *core.Storage) bool {
	_, err := r.EnabledStorage(storage.ID)
	return err == nil
}

func status(r *core.Request, storage *core.Storage) api.Object {
	on := enabled(r, storage)
	active := on && !r.Lost(storage)
	var total, used int64
	if active {
		total, used = storage.Capacity(), r.Used(storage)
	}
	return api.Object{
		"type": storage.Type, "content": storage.Options["content"], "shared": api.Flag(storage.Shared()),
		"enabled": api.Flag(on), "active": api.Flag(active), "total": total, "used": used, "avail": total - used,
	}
}

func listStorages(r *core.Request) (any, error) {
	storages := slices.DeleteFunc(r.SortedStorages(), func(s *core.Storage) bool {
		return r.Params.Or("storage", s.ID) != s.ID ||
			r.Params.Has("content") && (!enabled(r, s) || !slices.ContainsFunc(r.Params.List("content"), s.Holds))
	})
	if r.Params.Has("storage") && len(storages) == 0 {
		return nil, errNoSuchStorage
	}
	rows, target := []api.Object{}, r.Params.Or("target", r.Node)
	for _, s := range storages {
		if !r.CanAny("/storage/"+s.ID, "Datastore.Audit", "Datastore.AllocateSpace") ||
			r.Params.Bool("enabled") && s.Options.Bool("disable") ||
			target != r.Node && (!s.Shared() || !s.OnNode(r.Node) || !s.OnNode(target)) {
			continue
		}
		row := status(r, s)
		row["storage"] = s.ID
		if enabled(r, s) && !r.Lost(s) && s.Capacity() > 0 {
			row["used_fraction"] = float64(r.Used(s)) / float64(s.Capacity())
		}
		if enabled(r, s) && r.Params.Bool("format") {
			addFormats(row, s, r.Version)
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func addFormats(row api.Object, storage *core.Storage, version core.Version) {
	formats, valid := storage.Formats(), api.Object{}
	for _, format := range formats {
		valid[format] = 1
	}
	row["format"] = []any{valid, formats[0]}
	if version >= core.PVE9 {
		row["formats"] = api.Object{"default": formats[0], "supported": slices.Sorted(slices.Values(formats))}
	}
}
