package disk

import (
	"fmt"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

type zpool struct {
	// vdevs names the top-level groups, among which members are divided evenly. A pool of one disk has none.
	vdevs   []string
	members []*device
}

// ownRecords is the space that an empty pool takes.
const ownRecords = 480 * api.KiB

var fewestDisks = map[string]int{"single": 1, "mirror": 2, "raid10": 4, "raidz": 3, "raidz2": 4, "raidz3": 5, "draid": 3, "draid2": 4, "draid3": 5}

var draidConfig = api.Schema{"data": api.Int().Min(1).Required(), "spares": api.Int().Min(0).Required()}

func zfsRoutes(rt *core.Router) {
	const path = base + "/zfs"
	rt.Get(path, mayRead, nil, listZPools)
	rt.Get(path+"/{name}", mayRead, api.Schema{"name": api.Storage().Required()}, zpoolStatus)
	rt.Post(path, mayModify, creation.With(api.Schema{
		"devices":      api.String().List(nil).Required(),
		"raidlevel":    api.Enum("single", "mirror", "raid10", "raidz", "raidz2", "raidz3", "draid", "draid2", "draid3").Required(),
		"draid-config": api.String().Props(draidConfig),
		"ashift":       api.Int().Range(9, 16),
		"compression":  api.Enum("on", "off", "gzip", "lz4", "lzjb", "zle", "zstd"),
	}), createZPool)
	rt.Delete(path+"/{name}", mayModify, removal, destroyZPool)
	rt.Get("/nodes/{node}/scan/zfs", core.Need("/storage", "Datastore.Allocate"), nil, listDatasets)
}

// imported returns a pool of which the node has a disk, or nil.
func (h *host) imported(name string) *zpool {
	if p := h.zpools[name]; p != nil && slices.ContainsFunc(p.members, func(d *device) bool { return !d.disk().unplugged }) {
		return p
	}
	return nil
}

func onZPool(name string) func(*core.Storage) bool {
	return func(s *core.Storage) bool {
		return s.Type == "zfspool" && isWithin(s.Options["pool"], name) || s.Type == "dir" && isWithin(s.Path(), "/"+name)
	}
}

func listZPools(r *core.Request) (any, error) {
	h, rows := hostOf(r.Cluster, r.Node), []api.Object{}
	for _, name := range sortedNames(h.zpools) {
		if p := h.imported(name); p != nil {
			size, alloc := p.members[0].size, ownRecords+usedBy(volumesOn(r.Worker, onZPool(name)))
			rows = append(rows, api.Object{"name": name, "size": size, "alloc": alloc, "free": size - alloc, "frag": 0, "dedup": 1, "health": "ONLINE"})
		}
	}
	return rows, nil
}

// listDatasets takes a dataset to exist while a storage names it, or it has volumes.
func listDatasets(r *core.Request) (any, error) {
	h, storages, rows := hostOf(r.Cluster, r.Node), r.SortedStorages(), []api.Object{}
	for _, v := range r.AllVolumes() {
		storages = append(storages, v.Storage)
	}
	for _, name := range sortedNames(h.zpools) {
		datasets := map[string]bool{name: true}
		for _, s := range storages {
			if s.Type == "zfspool" && s.OnNode(r.Node) && onZPool(name)(s) {
				datasets[s.Options["pool"]] = true
			}
		}
		for _, dataset := range sortedNames(datasets) {
			if p := h.imported(name); p != nil {
				rows = append(rows, api.Object{"pool": dataset, "size": p.members[0].size, "free": p.members[0].size - ownRecords})
			}
		}
	}
	return rows, nil
}

func statusLine(name string, children []api.Object) api.Object {
	line := api.Object{"name": name, "state": "ONLINE", "read": 0, "write": 0, "cksum": 0, "msg": "", "leaf": api.Flag(children == nil)}
	if children != nil {
		line["children"] = children
	}
	return line
}

func zpoolStatus(r *core.Request) (any, error) {
	name := r.Params["name"]
	p := hostOf(r.Cluster, r.Node).imported(name)
	if p == nil {
		return nil, api.Failf("command '/sbin/zpool status -P %s' failed: exit code 1", name)
	}
	var lines []api.Object
	for _, d := range p.members {
		lines = append(lines, statusLine(append(d.links(), d.path())[0], nil))
	}
	if p.vdevs != nil {
		leaves, each := lines, len(lines)/len(p.vdevs)
		lines = nil
		for i, vdev := range p.vdevs {
			lines = append(lines, statusLine(fmt.Sprint(vdev, "-", i), leaves[i*each:(i+1)*each]))
		}
	}
	return api.Object{"name": name, "state": "ONLINE", "errors": "No known data errors", "leaf": 0, "children": []api.Object{statusLine(name, lines)}}, nil
}

// vdevsFor names the groups of a new pool as ZFS does.
func vdevsFor(level string, count int, draid api.Params) ([]string, error) {
	parity := fewestDisks[level] - 2
	switch {
	case level == "raid10" && count%2 != 0:
		return nil, api.Failf("raid10 needs an even number of disks")
	case level == "single" && count > 1:
		return nil, api.Failf("please give only one disk for single disk mode")
	case count < fewestDisks[level]:
		return nil, api.Failf("%s needs at least %d disks", level, fewestDisks[level])
	case level == "single":
		return nil, nil
	case level == "mirror":
		return []string{level}, nil
	case level == "raid10":
		return slices.Repeat([]string{"mirror"}, count/2), nil
	case strings.HasPrefix(level, "raidz"):
		return []string{fmt.Sprint("raidz", parity)}, nil
	}
	if least := parity + draid.Int("data") + draid.Int("spares"); count < least {
		return nil, api.Failf("At least %d disks needed for current dRAID config", least)
	}
	const usualData = 8
	return []string{fmt.Sprintf("draid%d:%dd:%dc:%ds", parity, draid.IntOr("data", min(usualData, count-parity)), count, draid.Int("spares"))}, nil
}

func createZPool(r *core.Request) (any, error) {
	name, level := r.Params["name"], r.Params["raidlevel"]
	if r.Params.Has("draid-config") && !strings.HasPrefix(level, "draid") {
		return nil, api.Failf("draid-config set without using dRAID level")
	}
	devices, err := unusedDevices(r, r.Params.List("devices")...)
	if err != nil {
		return nil, err
	}
	if hostOf(r.Cluster, r.Node).imported(name) != nil {
		return nil, api.Failf("pool '%s' already exists on node '%s'", name, r.Node)
	}
	draid, _ := draidConfig.Parse(r.Params["draid-config"]) // The schema has checked one that was sent.
	vdevs, err := vdevsFor(level, len(devices), draid)
	if err != nil {
		return nil, err
	}
	return locked(r, "zfscreate", name, func(w *core.Worker, h *host) error {
		if err := checkUnused(devices...); err != nil {
			return err
		}
		p := &zpool{vdevs: vdevs}
		for _, d := range devices {
			if whole := d; d.parent == nil {
				d = whole.partition(1, whole.size-8*api.MiB, "")
				whole.partition(9, 8*api.MiB, "ZFS reserved")
			}
			d.used, p.members = "ZFS", append(p.members, d)
		}
		h.zpools[name] = p
		addStorage(w, r.Params, "zfspool", api.Params{"pool": name, "mountpoint": "/" + name})
		return nil
	})
}

// destroyZPool does not ask what is on the pool.
func destroyZPool(r *core.Request) (any, error) {
	if err := checkStorageRight(r); err != nil {
		return nil, err
	}
	name := r.Params["name"]
	return locked(r, "zfsremove", name, func(w *core.Worker, h *host) error {
		p := h.imported(name)
		if p == nil {
			return api.Failf("command 'zpool destroy %s' failed: exit code 1", name)
		}
		delete(h.zpools, name)
		dropVolumes(w, onZPool(name))
		removeStorages(w, r.Params, func(s *core.Storage) bool { return s.Type == "zfspool" && s.Options["pool"] == name })
		for _, d := range p.members {
			if parts := d.disk().partitions; len(parts) == 2 && parts[1].used == "ZFS reserved" {
				d = d.parent
			}
			if r.Params.Bool("cleanup-disks") {
				d.wipe()
			}
		}
		return nil
	})
}
