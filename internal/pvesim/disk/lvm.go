package disk

import (
	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// group is a volume group, with at most one thin pool.
type group struct {
	member   *device
	thinPool string
	thinSize int64
}

const (
	thinMetadata = api.GiB
	thinReserve  = 128 * api.MiB
)

func lvmRoutes(rt *core.Router) {
	rt.Get(base+"/lvm", mayRead, nil, listGroups)
	rt.Post(base+"/lvm", mayModify, creation.With(oneDevice), func(r *core.Request) (any, error) { return createGroup(r, false) })
	rt.Delete(base+"/lvm/{name}", mayModify, removal, destroyGroup)
	rt.Get(base+"/lvmthin", mayRead, nil, listThinPools)
	rt.Post(base+"/lvmthin", mayModify, creation.With(oneDevice), func(r *core.Request) (any, error) { return createGroup(r, true) })
	rt.Delete(base+"/lvmthin/{name}", mayModify, removal.With(api.Schema{"volume-group": api.Storage().Required()}), destroyThinPool)
}

// found returns a volume group whose disk the node has, or nil.
func (h *host) found(name string) *group {
	if g := h.groups[name]; g != nil && !g.member.disk().unplugged && g.member.used != "" {
		return g
	}
	return nil
}

func inGroup(name string) func(*core.Storage) bool {
	return func(s *core.Storage) bool { return s.Options["vgname"] == name }
}

func inThinPool(group, name string) func(*core.Storage) bool {
	return func(s *core.Storage) bool { return s.Options["vgname"] == group && s.Options["thinpool"] == name }
}

func listGroups(r *core.Request) (any, error) {
	h, rows := hostOf(r.Cluster, r.Node), []api.Object{}
	for _, name := range sortedNames(h.groups) {
		g := h.found(name)
		if g == nil {
			continue
		}
		volumes, free := volumesOn(r.Worker, inGroup(name)), g.member.size-g.thinSize
		for _, v := range volumes {
			if v.Storage.Type == "lvm" {
				free -= v.Size
			}
		}
		rows = append(rows, api.Object{
			"name": name, "size": g.member.size, "free": free, "lvcount": len(volumes) + api.Flag(g.thinPool != ""), "leaf": 0,
			"children": []api.Object{{"name": g.member.path(), "size": g.member.size, "free": free, "leaf": 1}},
		})
	}
	return api.Object{"leaf": 0, "children": rows}, nil
}

func listThinPools(r *core.Request) (any, error) {
	h, rows := hostOf(r.Cluster, r.Node), []api.Object{}
	for _, name := range sortedNames(h.groups) {
		if g := h.found(name); g != nil && g.thinPool != "" {
			rows = append(rows, api.Object{
				"lv": g.thinPool, "vg": name, "lv_size": g.thinSize, "lv_state": "a", "lv_type": "t", "ctime": "1700000000",
				"used": usedBy(volumesOn(r.Worker, inThinPool(name, g.thinPool))), "metadata_size": thinMetadata, "metadata_used": thinMetadata / 500,
			})
		}
	}
	return rows, nil
}

// createGroup leaves the group behind if its thin pool does not fit.
func createGroup(r *core.Request, thin bool) (any, error) {
	devices, err := unusedDevices(r, r.Params["device"])
	if err != nil {
		return nil, err
	}
	name, d, kind := r.Params["name"], devices[0], "lvm"
	if thin {
		kind = "lvmthin"
	}
	return locked(r, kind+"create", name, func(w *core.Worker, h *host) error {
		if err := checkUnused(d); err != nil {
			return err
		}
		if h.found(name) != nil {
			return api.Failf("volume group with name '%s' already exists on node '%s'", name, w.Node)
		}
		g, options := &group{member: d}, api.Params{"vgname": name}
		d.used, h.groups[name] = "LVM", g
		if size := d.size - thinReserve - 2*thinMetadata; thin && size <= 0 {
			return api.Failf("command '/sbin/lvcreate --type thin-pool -L%dK --poolmetadatasize %dK -n %s %[3]s' failed: exit code 3", size/api.KiB, thinMetadata/api.KiB, name)
		} else if thin {
			g.thinPool, g.thinSize, options["thinpool"] = name, size, name
		}
		addStorage(w, r.Params, kind, options)
		return nil
	})
}

// destroyGroup takes all logical volumes along. The disk keeps LVM's label unless it is wiped.
func destroyGroup(r *core.Request) (any, error) {
	if err := checkStorageRight(r); err != nil {
		return nil, err
	}
	name := r.Params["name"]
	return locked(r, "lvmremove", name, func(w *core.Worker, h *host) error {
		g := h.found(name)
		if g == nil {
			return api.Failf("no such volume group '%s'", name)
		}
		delete(h.groups, name)
		dropVolumes(w, inGroup(name))
		removeStorages(w, r.Params, func(s *core.Storage) bool { return s.Type == "lvm" && inGroup(name)(s) })
		if r.Params.Bool("cleanup-disks") {
			g.member.wipe()
		}
		return nil
	})
}

// destroyThinPool takes its volumes along, and leaves the group unless the disk is wiped.
func destroyThinPool(r *core.Request) (any, error) {
	if err := checkStorageRight(r); err != nil {
		return nil, err
	}
	group, name := r.Params["volume-group"], r.Params["name"]
	return locked(r, "lvmthinremove", group+"-"+name, func(w *core.Worker, h *host) error {
		g := h.found(group)
		if g == nil || g.thinPool != name {
			return api.Failf("no such thin pool %s/%s", group, name)
		}
		g.thinPool, g.thinSize = "", 0
		dropVolumes(w, inThinPool(group, name))
		removeStorages(w, r.Params, inThinPool(group, name))
		if !r.Params.Bool("cleanup-disks") {
			return nil
		}
		if len(volumesOn(w, inGroup(group))) > 0 {
			return api.Failf("volume group '%s' still in use", group)
		}
		delete(h.groups, group)
		g.member.wipe()
		return nil
	})
}
