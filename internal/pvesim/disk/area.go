// Package disk simulates the nodes' own disks, and the ZFS pools, volume groups, thin pools and mounts on them.
// Each node has the system on sda, and blank disks: sdb to sdi, nvme0n1, and vda, which is small and has no serial number.
package disk

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// Area is this part of the API.
var Area = core.Area{Routes: func(rt *core.Router) {
	rt.Get(base+"/list", core.Either(mayRead, core.Need("/nodes/{node}", "Sys.Audit")),
		api.Schema{"include-partitions": api.Bool(), "skipsmart": api.Bool(), "type": api.Enum("unused", "journal_disks")}, listDisks)
	rt.Put(base+"/wipedisk", nil, api.Schema{"disk": api.String().Pattern(`^/dev/[a-zA-Z0-9\/]+$`).Required()}, wipeDisk)
	zfsRoutes(rt)
	lvmRoutes(rt)
	mountRoutes(rt)
}}

const base = "/nodes/{node}/disks"

var (
	mayRead   = core.Need("/", "Sys.Audit")
	mayModify = core.Need("/", "Sys.Modify")

	creation  = api.Schema{"name": api.Storage().Required(), "add_storage": api.Bool()}
	oneDevice = api.Schema{"device": api.String().Required()}
	removal   = api.Schema{"name": api.Storage().Required(), "cleanup-config": api.Bool(), "cleanup-disks": api.Bool()}
)

// host is what one node has.
type host struct {
	disks  []*device
	zpools map[string]*zpool
	groups map[string]*group
	mounts map[string]*mount
}

type state struct{ hosts map[string]*host }

func (*state) KeptOnNodes() {}

func hostOf(c *core.Cluster, node string) *host {
	st := core.State[state](c)
	if st.hosts == nil {
		st.hosts = map[string]*host{}
	}
	if st.hosts[node] == nil {
		st.hosts[node] = newHost(slices.Index(c.Nodes, c.FindNode(node)) + 1)
	}
	return st.hosts[node]
}

func newHost(number int) *host {
	h := &host{zpools: map[string]*zpool{}, mounts: map[string]*mount{}}
	for i, letter := range "abcdefghi" {
		h.disks = append(h.disks, &device{name: "sd" + string(letter), bus: "ata", serial: fmt.Sprintf("S%d%02d", number, i), wwn: fmt.Sprintf("0x5000c5000000%02d%02d", number, i), size: api.TiB})
	}
	h.disks = append(h.disks,
		&device{name: "nvme0n1", bus: "nvme", serial: fmt.Sprintf("N%d00", number), wwn: fmt.Sprintf("eui.00253800000000%02d", number), size: api.TiB},
		&device{name: "vda", size: 2 * api.GiB})
	system := h.disks[0]
	system.size = 1042 * api.GiB
	system.partition(1, api.MiB, "BIOS boot")
	system.partition(2, api.GiB, "EFI")
	h.groups = map[string]*group{"pve": {member: system.partition(3, 1040*api.GiB, "LVM"), thinPool: "data", thinSize: api.TiB}}
	return h
}

// locked starts a task that holds the node's lock on its disks.
func locked(r *core.Request, kind, id string, work func(w *core.Worker, h *host) error) (any, error) {
	return r.Fork(kind, id, func(w *core.Worker) error {
		return w.WithFlock("/run/lock/pve-diskmanage.lck", core.Exclusive, core.LockTimeout, func() error { return work(w, hostOf(w.Cluster, w.Node)) })
	}).UPID, nil
}

// checkStorageRight is for the flags with which these calls edit the storages' definitions.
func checkStorageRight(r *core.Request) error {
	if r.Params.Bool("add_storage") || r.Params.Bool("cleanup-config") {
		return r.Check("/storage", "Datastore.Allocate")
	}
	return nil
}

// addStorage defines the storage for a new pool if the request asks for it, or adds the node to it.
func addStorage(w *core.Worker, params api.Params, kind string, options api.Params) {
	switch name := params["name"]; {
	case !params.Bool("add_storage"):
	case w.Storages[name] == nil:
		options["nodes"], options["content"] = w.Node, options.Or("content", "images,rootdir")
		w.Storages[name] = &core.Storage{ID: name, Type: kind, Options: options}
	case !w.Storages[name].OnNode(w.Node):
		w.Storages[name].Options["nodes"] += "," + w.Node
	}
}

// removeStorages takes the node out of the storages that match if the request asks for it, and removes those that were only for it.
func removeStorages(w *core.Worker, params api.Params, matches func(*core.Storage) bool) {
	for _, s := range w.SortedStorages() {
		if !params.Bool("cleanup-config") || !matches(s) {
			continue
		}
		var others []string
		for _, node := range w.Nodes {
			if node.Name != w.Node && s.OnNode(node.Name) {
				others = append(others, node.Name)
			}
		}
		if s.Options["nodes"] = strings.Join(others, ","); others == nil {
			delete(w.Storages, s.ID)
		}
	}
}

// volumesOn returns the worker's node's volumes that were made through matching storages, whether those are still defined or not.
func volumesOn(w *core.Worker, matches func(*core.Storage) bool) []*core.Volume {
	return slices.DeleteFunc(w.AllVolumes(), func(v *core.Volume) bool { return v.Node != w.Node || !matches(v.Storage) })
}

func usedBy(volumes []*core.Volume) (used int64) {
	for _, v := range volumes {
		used += v.Used()
	}
	return used
}

func dropVolumes(w *core.Worker, matches func(*core.Storage) bool) {
	w.DropVolumes(func(v *core.Volume) bool { return v.Node == w.Node && matches(v.Storage) })
}

func isWithin(path, top string) bool { return strings.HasPrefix(path+"/", top+"/") }

func sortedNames[T any](byName map[string]T) []string { return slices.Sorted(maps.Keys(byName)) }
