package nodes

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"terraform.local/pve/proxmox/internal/pvesim/access"
	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

func poolRoutes(rt *core.Router) {
	allocate := core.Need("/pool/{poolid}", "Pool.Allocate")
	name := api.Schema{"poolid": api.Pool().Required()}
	create := name.With(api.Schema{"comment": api.String()})
	update := create.With(api.Schema{
		"vms": api.String().List(api.GuestID), "storage": api.String().List(api.StorageID), "delete": api.Bool(), "allow-move": api.Bool(),
	})
	filter := api.Schema{"poolid": api.Pool(), "type": api.Enum("qemu", "lxc", "storage").Requires("poolid")}
	rt.Get("/pools", core.Anyone, filter, listPools)
	rt.Get("/pools/{poolid}", core.Need("/pool/{poolid}", "Pool.Audit"), filter, readPool)
	rt.Post("/pools", allocate, create, access.Edit("create pool failed", createPool))
	for _, at := range []string{"/pools", "/pools/{poolid}"} {
		rt.Put(at, allocate, update, access.Edit("update pools failed", updatePool))
		rt.Delete(at, allocate, name, access.Edit("delete pool failed", deletePool))
	}
}

func visiblePools(r *core.Request) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.Access.Pools)), func(id string) bool { return !r.Can("/pool/"+id, "Pool.Audit") })
}

func findPool(r *core.Request) (string, *core.Pool, error) {
	id := r.Params["poolid"]
	if r.Access.Pools[id] == nil {
		return id, nil, api.Failf("pool '%s' does not exist", id)
	}
	return id, r.Access.Pools[id], nil
}

func listPools(r *core.Request) (any, error) {
	if r.Params.Has("poolid") {
		pool, err := readPool(r)
		return []any{pool}, err
	}
	rows := []api.Object{}
	for _, id := range visiblePools(r) {
		rows = append(rows, access.WithComment(api.Object{"poolid": id}, r.Access.Pools[id].Comment))
	}
	return rows, nil
}

func readPool(r *core.Request) (any, error) {
	id, pool, err := findPool(r)
	if err != nil {
		return nil, err
	}
	catchUp(r.Cluster)
	members := []api.Object{}
	for _, g := range r.SortedGuests() {
		if r.Access.GuestPools[g.ID] == id {
			members = append(members, guestRow(r.Cluster, g))
		}
	}
	for _, storage := range r.SortedStorages() {
		if !slices.Contains(pool.Storages, storage.ID) {
			continue
		}
		node := r.Node
		if !storage.OnNode(node) {
			node = slices.Min(storage.Options.List("nodes"))
		}
		members = append(members, storageRow(r, storage, node))
	}
	members = slices.DeleteFunc(members, func(row api.Object) bool { return r.Params.Has("type") && row["type"] != r.Params["type"] })
	return access.WithComment(api.Object{"poolid": id, "members": members}, pool.Comment), nil
}

func createPool(r *core.Request) error {
	id := r.Params["poolid"]
	switch parent := path.Dir(id); {
	case r.Access.Pools[id] != nil:
		return api.Failf("pool '%s' already exists", id)
	case strings.Contains(id, "/") && r.Access.Pools[parent] == nil:
		return api.Failf("parent '%s' of pool '%s' does not exist", parent, id)
	case r.Version >= core.PVE9 && !unicode.IsLetter(rune(path.Base(id)[0])):
		return api.Failf("pool name must start with a letter")
	}
	r.Access.Pools[id] = &core.Pool{Comment: access.Stored(r.Params["comment"])}
	return nil
}

// updatePool works on copies, because a failure saves nothing.
func updatePool(r *core.Request) error {
	id, pool, err := findPool(r)
	if err != nil {
		return err
	}
	guests, storages := maps.Clone(r.Access.GuestPools), slices.Clone(pool.Storages)
	for _, text := range r.Params.List("vms") {
		vmid, _ := strconv.Atoi(text)
		if err := moveGuest(r, guests, vmid, id); err != nil {
			return err
		}
	}
	for _, storage := range r.Params.List("storage") {
		if err := access.MayGrant(r, "/storage/"+storage); err != nil {
			return err
		}
		switch at := slices.Index(storages, storage); {
		case r.Params.Bool("delete") && at < 0:
			return api.Failf("Storage '%s' is not a pool member", storage)
		case r.Params.Bool("delete"):
			storages = slices.Delete(storages, at, at+1)
		case at >= 0:
			return api.Failf("Storage '%s' is already a pool member", storage)
		default:
			storages = append(storages, storage)
		}
	}
	r.Access.GuestPools, pool.Storages, pool.Comment = guests, storages, access.Stored(r.Params.Or("comment", pool.Comment))
	return nil
}

func moveGuest(r *core.Request, guests map[int]string, vmid int, pool string) error {
	if err := access.MayGrant(r, core.GuestPath(vmid)); err != nil {
		return err
	}
	switch current := guests[vmid]; {
	case r.Params.Bool("delete") && current != pool:
		return api.Failf("VM %d is not a pool member", vmid)
	case r.Params.Bool("delete"):
		delete(guests, vmid)
		return nil
	case current == pool:
		return api.Failf("VM %d is already a pool member", vmid)
	case current != "" && !r.Params.Bool("allow-move"):
		return api.Failf("VM %d belongs already to pool '%s' and 'allow-move' is not set", vmid, current)
	case current != "":
		if err := r.Check("/pool/"+current, "Pool.Allocate"); err != nil {
			return err
		}
	}
	guests[vmid] = pool
	return nil
}

func deletePool(r *core.Request) error {
	id, pool, err := findPool(r)
	if err != nil {
		return err
	}
	for _, other := range slices.Sorted(maps.Keys(r.Access.Pools)) {
		if strings.HasPrefix(other, id+"/") {
			return api.Failf("pool '%s' is not empty (contains pool '%s')", id, other)
		}
	}
	for _, g := range r.SortedGuests() {
		if r.Access.GuestPools[g.ID] == id {
			return api.Failf("pool '%s' is not empty (contains VM %d)", id, g.ID)
		}
	}
	for _, storage := range r.SortedStorages() {
		if slices.Contains(pool.Storages, storage.ID) {
			return api.Failf("pool '%s' is not empty (contains storage '%s')", id, storage.ID)
		}
	}
	delete(r.Access.Pools, id)
	maps.DeleteFunc(r.Access.GuestPools, func(_ int, in string) bool { return in == id })
	r.Access.RemoveACL(func(e core.ACLEntry) bool { return strings.HasPrefix(e.Path+"/", "/pool/"+id+"/") })
	return nil
}
