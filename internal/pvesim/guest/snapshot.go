package guest

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// MemorySaver is a Kind whose snapshots can hold the guest's memory.
type MemorySaver interface {
	// CheckSavable fails if the guest's devices forbid it.
	CheckSavable(h *Handle) error
	// SaveMemory allocates the state's volume and records it in section.
	SaveMemory(h *Handle, name string, section api.Params) error
}

// RunKeys describe the run whose memory a snapshot saved.
const RunKeys = "vmstate runningmachine runningcpu running-nets-host-mtu"

func snapshotRoutes(rt *core.Router, kind Kind) {
	list, mayWrite := Path(kind)+"/snapshot", On("VM.Snapshot")
	one, named := list+"/{snapname}", api.Schema{"snapname": SnapshotName.Required()}
	described := named.With(api.Schema{"description": api.String()})
	create := described
	if _, ok := kind.(MemorySaver); ok {
		create = create.With(api.Schema{"vmstate": api.Bool()})
	}
	forked := func(verb string, work func(h *Handle, p api.Params) error) core.Handler {
		return func(r *core.Request) (any, error) {
			h := For(r.Worker, kind, r.VMID())
			if r.Params.Bool("start") {
				if err := h.Need("VM.PowerMgmt"); err != nil {
					return nil, err
				}
			}
			return h.SpawnLocked(h.TaskType(verb), func(h *Handle) error { return work(h, r.Params) }).UPID, nil
		}
	}
	rt.Get(list, On("VM.Audit"), nil, Opened(kind, listSnapshots))
	rt.Post(list, mayWrite, create, func(r *core.Request) (any, error) {
		if err := checkNewSnapshot(For(r.Worker, kind, r.VMID()), r.Params); err != nil {
			return nil, err
		}
		return forked("snapshot", takeSnapshot)(r)
	})
	Index(rt, one, "cmd", "rollback", "config")
	rt.Delete(one, mayWrite, named.With(api.Schema{"force": api.Bool()}), forked("delsnapshot", deleteSnapshot))
	rt.Post(one+"/rollback", On("VM.Snapshot", "VM.Snapshot.Rollback"), named.With(api.Schema{"start": api.Bool()}), forked("rollback", rollBack))
	rt.Get(one+"/config", On("VM.Snapshot", "VM.Snapshot.Rollback", "VM.Audit"), named, Opened(kind, func(h *Handle, p api.Params) (any, error) {
		snapshot, err := h.Snapshot(p["snapname"])
		return h.typedSection(snapshot), err
	}))
	rt.Put(one+"/config", mayWrite, described, func(r *core.Request) (any, error) {
		if !r.Params.Has("description") {
			return nil, nil
		}
		h := For(r.Worker, kind, r.VMID())
		return nil, h.Locked(func() error {
			snapshot, err := h.Snapshot(r.Params["snapname"])
			if err := First(h.CheckLock(), err); err != nil {
				return err
			}
			snapshot["description"] = r.Params["description"]
			return h.Save()
		})
	})
}

func listSnapshots(h *Handle, _ api.Params) (any, error) {
	var rows []api.Object
	add := func(section api.Params, row api.Object) {
		if section.Has("parent") {
			row["parent"] = section["parent"]
		}
		rows = append(rows, row)
	}
	for name, snapshot := range h.Snapshots {
		row := api.Object{"name": name, "snaptime": snapshot.Int("snaptime"), "description": snapshot["description"]}
		if h.Kind.Type() == core.QEMU {
			row["vmstate"] = api.Flag(snapshot.Has("vmstate"))
		}
		add(snapshot, row)
	}
	add(h.Config, api.Object{"name": "current", "digest": h.Digest(), "running": api.Flag(h.Entry.Running), "description": "You are here!"})
	return rows, nil
}

func checkNewSnapshot(h *Handle, p api.Params) error {
	name := p["snapname"]
	if name == "current" || name == h.pick("", "vzdump") || strings.ToLower(name) == h.pick("pending", "") {
		return api.Failf("unable to use snapshot name '%s' (reserved name)", strings.ToLower(name))
	}
	saver, ok := h.Kind.(MemorySaver)
	if !ok {
		return nil
	}
	if err := h.Load(); err != nil || !p.Bool("vmstate") {
		return err
	}
	return saver.CheckSavable(h)
}

// savedPart returns the keys that a snapshot saves and a rollback restores.
func savedPart(section api.Params) api.Params {
	saved := maps.Clone(section)
	maps.DeleteFunc(saved, func(key, _ string) bool {
		return IsUnused(key) || Among(key, "snaptime snapstate vmstate lock description")
	})
	return saved
}

// snapshotVolumes finds the volumes whose contents a snapshot's section covers.
func (h *Handle) snapshotVolumes(section api.Params) (volumes []*core.Volume, err error) {
	for _, d := range h.Disks(section) {
		if d.IsCDROM() {
			continue
		}
		volume, err := h.ExistingVolume(d.Volume)
		if err != nil {
			return nil, err
		}
		volumes = append(volumes, volume)
	}
	return volumes, nil
}

// checkWritable fails for a read-only drive whose snapshot the running QEMU would have to write itself.
func (h *Handle) checkWritable(d Disk) error {
	name, err := h.ParseVolume(d.Volume)
	if err != nil || h.Kind.Type() != core.QEMU || !h.IsRunning() || d.IsCDROM() || !d.Options.Bool("ro") {
		return nil //nolint:nilerr // A path has no snapshots, which the caller reports.
	}
	options := name.Storage.Options
	internal := name.Format == "qcow2" && !options.Bool("snapshot-as-volume-chain") || name.Storage.Type == "rbd" && !options.Bool("krbd")
	return FailIf(internal, "VM %d qmp command 'blockdev-snapshot-internal-sync' failed - Device 'drive-%s' is read only\n", h.ID, d.Key)
}

func takeSnapshot(h *Handle, p api.Params) error {
	name := p["snapname"]
	volumes, err := h.snapshotVolumes(h.Config)
	if err := First(
		FailIf(h.IsTemplate(), "you can't take a snapshot if it's a template"),
		h.CheckLock(),
		FailIf(h.Snapshots[name] != nil, "snapshot name '%s' already used", name),
		FailIf(!h.HasFeature(h.Config, core.FeatureSnapshot, ""), "snapshot feature is not available"),
		err,
		Each(h.Disks(h.Config), h.checkWritable),
	); err != nil {
		return err
	}
	snapshot := savedPart(h.Config)
	snapshot["snaptime"], snapshot["description"] = strconv.FormatInt(time.Now().Unix(), 10), p["description"]
	if saver, ok := h.Kind.(MemorySaver); ok && p.Bool("vmstate") && h.IsRunning() {
		if err := saver.SaveMemory(h, name, snapshot); err != nil {
			return err
		}
	}
	for _, volume := range volumes {
		volume.TakeSnapshot(name)
	}
	h.Snapshots[name], h.Config["parent"] = snapshot, name
	return h.Save()
}

func deleteSnapshot(h *Handle, p api.Params) error {
	name := p["snapname"]
	snapshot, err := h.Snapshot(name)
	if err := First(err, h.CheckLock(), FailIf(h.IsTemplate(), "you can't delete a snapshot if vm is a template")); err != nil {
		return err
	}
	volumes, err := h.snapshotVolumes(snapshot)
	if err == nil && snapshot.Has("vmstate") {
		err = h.Free(snapshot["vmstate"])
	}
	if err != nil && !p.Bool("force") {
		h.Config["lock"] = "snapshot-delete"
		return First(h.Save(), err)
	}
	delete(h.Snapshots, name)
	for _, volume := range volumes {
		delete(volume.Snapshots, name)
		h.Note(h.AddUnused(volume.ID))
	}
	for _, section := range h.Sections() {
		if section["parent"] != name {
			continue
		}
		if section["parent"] = snapshot["parent"]; section["parent"] == "" {
			delete(section, "parent")
		}
	}
	return h.Save()
}

// checkNewest fails where a storage can only return to its latest snapshot.
func (h *Handle) checkNewest(volume *core.Volume, name string) error {
	if !Among(volume.Storage.Type, "zfs zfspool") && !volume.Storage.Options.Bool("snapshot-as-volume-chain") {
		return nil
	}
	for later := range volume.Snapshots {
		if h.Snapshots[later]["parent"] == name {
			return api.Failf("can't rollback, '%s' is not most recent snapshot on '%s'", name, volume.ID)
		}
	}
	return nil
}

func rollBack(h *Handle, p api.Params) error {
	name := p["snapname"]
	snapshot, missing := h.Snapshot(name)
	volumes, err := h.snapshotVolumes(snapshot)
	if err := First(
		FailIf(h.IsTemplate(), "you can't rollback if vm is a template"), missing, err,
		Each(volumes, func(volume *core.Volume) error { return h.checkNewest(volume, name) }), h.CheckLock(),
	); err != nil {
		return err
	}
	if h.IsRunning() {
		if err := h.Kind.Stop(h, Stop{}); err != nil {
			return err
		}
	}
	for _, volume := range volumes {
		volume.Rollback(name)
	}
	h.restoreConfig(name)
	if err := h.Save(); err != nil {
		return err
	}
	if snapshot.Has("vmstate") {
		h.Resume()
		return nil
	}
	if p.Bool("start") {
		h.ForkStart(false)
	}
	return nil
}

// restoreConfig returns to a snapshot's configuration. Volumes that were attached since become unused.
func (h *Handle) restoreConfig(name string) {
	snapshot := h.Snapshots[name]
	for _, d := range slices.DeleteFunc(h.Disks(h.Config), Disk.IsMedium) {
		if !Holds(h.Disks(snapshot), d.Volume) && !d.IsPath() {
			h.Note(h.AddUnused(d.Volume))
		}
	}
	maps.DeleteFunc(h.Config, func(key, _ string) bool { return !IsUnused(key) && key != "description" })
	maps.Copy(h.Config, savedPart(snapshot))
	maps.DeleteFunc(h.Config, func(key, _ string) bool { return Among(key, RunKeys) })
	clear(h.Pending)
	clear(h.Deleted)
	if h.Config["parent"] = name; h.Config.Bool("vmgenid") {
		h.Config["vmgenid"] = NewUUID()
	}
}
