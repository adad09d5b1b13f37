package guest

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// StorageMapParam declares "1", one storage, or pairs such as "a:b,c:d".
var StorageMapParam = api.String().List(func(entry string) error {
	if entry == "1" {
		return nil
	}
	return Each(strings.SplitN(entry, ":", 2), api.StorageID)
})

// Migration is a request to move a guest.
type Migration struct {
	Target string
	Params api.Params
	// storages maps a storage to the one to use on the target, and "" to the default.
	storages map[string]string
}

// Mapped reports whether the request names other storages.
func (m Migration) Mapped() bool { return len(m.storages) > 0 }

func (m Migration) storageFor(source *core.Storage) string {
	if source.Shared() {
		return source.ID
	}
	return cmp.Or(m.storages[source.ID], m.storages[""], source.ID)
}

// CheckMigrationTarget makes the checks that come before the guest is looked at.
func (h *Handle) CheckMigrationTarget(target string) error {
	if target == h.Node {
		return api.BadParamf("target", "target is local node.")
	}
	return First(h.CheckQuorum(), h.CheckNode(target))
}

// NewMigration reads a request whose storage map is in the parameter mapParam.
func (h *Handle) NewMigration(p api.Params, mapParam string) (Migration, error) {
	m := Migration{Target: p["target"], Params: p, storages: map[string]string{}}
	for _, entry := range p.List(mapParam) {
		source, target, paired := strings.Cut(entry, ":")
		if !paired {
			source, target = "", entry
		}
		if entry == "1" {
			continue
		}
		if m.storages[source] != "" {
			reason := "duplicate mapping for source '" + source + "'"
			if !paired {
				reason = "default target ID can only be provided once"
			}
			return m, api.BadParamf(mapParam, "failed to parse storage map: %s\n", reason)
		}
		m.storages[source] = target
		storage, err := h.On(m.Target).ActiveStorage(target)
		if err := First(h.Need("VM.Config.Disk"), err, h.NeedSpace(target)); err != nil {
			return m, err
		}
		if !storage.Holds(h.diskContent()) {
			return m, api.Failf("storage '%s' does not support %s", target, h.pick("vm images", "CT rootdirs"))
		}
	}
	return m, nil
}

// ForkMigration moves the guest in a task, or asks HA to if that manages it.
func (h *Handle) ForkMigration(m Migration) *core.Task {
	if !h.UnderHA() {
		return h.forkMigration(m)
	}
	return h.Spawn("hamigrate", func(h *Handle) error {
		h.Logf("Requesting HA migration for %s %d to node %s", h.Noun(), h.ID, m.Target)
		return h.haCommand("migrate "+h.resourceID()+" "+m.Target, h.Hooks.HA.Migrate(h.ID, m.Target))
	})
}

func (h *Handle) forkMigration(m Migration) *core.Task {
	return h.Spawn(h.pick("qmigrate", "vzmigrate"), func(h *Handle) error {
		if err := h.Kind.Migrate(h, m); err != nil {
			h.Logf("ERROR: migration aborted (duration 00:00:00): %v", err)
			return api.Failf("migration aborted")
		}
		h.Logf("migration finished successfully (duration 00:00:00)")
		return nil
	})
}

// CheckStoragesOn fails unless the target has a fitting storage for each of the disks.
func (h *Handle) CheckStoragesOn(m Migration, disks []Disk) error {
	return Each(disks, func(d Disk) error {
		if d.Storage() == "" || d.IsNew() {
			return nil
		}
		name, err := h.ParseVolume(d.Volume)
		if err != nil {
			return err
		}
		storage, err := h.On(m.Target).ActiveStorage(m.storageFor(name.Storage))
		if err != nil {
			return err
		}
		content := h.pick(name.Content, "rootdir")
		return FailIf(!storage.Holds(content), "%s: content type '%s' is not available on storage '%s'", d.Volume, content, storage.ID)
	})
}

// CheckReachable fails if the target is down.
func (h *Handle) CheckReachable(m Migration) error {
	return FailIf(!h.FindNode(m.Target).Online, "Can't connect to destination address using public key")
}

// LocalDisks returns each disk of any section that the other nodes cannot see, once.
func (h *Handle) LocalDisks() (disks []Disk) {
	for _, section := range h.Sections() {
		for _, d := range h.AllDisks(section) {
			storage := h.Storages[d.Storage()]
			everywhere := d.Volume == "none" || d.IsNew() || d.IsPath() && d.Options.Bool("shared") || storage != nil && storage.Shared()
			if !everywhere && !Holds(disks, d.Volume) {
				disks = append(disks, d)
			}
		}
	}
	return disks
}

// SnapshotsTravel reports whether a local volume can be sent with its snapshots.
func SnapshotsTravel(volume *core.Volume) bool {
	return Among(volume.Storage.Type, "zfspool btrfs") || volume.Format == "qcow2" && !volume.Storage.Options.Bool("snapshot-as-volume-chain")
}

// Relocate copies the local volumes and moves the configuration, under the lock "migrate".
// With live, attached disks are mirrored, which can change their format; others are sent as they are.
// arrive runs on the target before the point of no return.
func (h *Handle) Relocate(m Migration, live bool, arrive func(there *Handle) error) error {
	if err := h.SetLock("migrate"); err != nil {
		return err
	}
	h.Logf("starting migration of %s %d to node '%s' (%s)", h.Noun(), h.ID, m.Target, h.FindNode(m.Target).Address)
	there := For(h.On(m.Target), h.Kind, h.ID)
	there.File, there.Entry = h.clone(), h.Entry
	copies := map[string]string{}
	isMirrored := func(d Disk) bool { return live && h.IsMirrored(d) }
	// Volumes that keep their names go first, as in PVE.
	disks := h.LocalDisks()
	slices.SortStableFunc(disks, func(a, b Disk) int { return api.Flag(isMirrored(a)) - api.Flag(isMirrored(b)) })
	err := Each(disks, func(d Disk) error {
		copied, err := h.send(d, m, isMirrored(d))
		if err == nil {
			copies[d.Volume] = copied.ID
		}
		return err
	})
	if err == nil {
		there.replaceVolumes(copies)
		err = First(h.CheckReachable(m), arrive(there))
	}
	if err != nil {
		there.FreeAll(slices.Collect(maps.Values(copies)))
		h.Note(h.RemoveLock())
		return err
	}
	delete(there.Config, "lock")
	if err := there.Save(); err != nil {
		return err
	}
	h.Entry.Node = m.Target
	h.FreeAll(Keys(copies))
	return nil
}

// IsMirrored reports whether a live migration copies the disk while the guest writes to it.
func (h *Handle) IsMirrored(d Disk) bool {
	return !d.IsCDROM() && d.Key != "tpmstate0" && Holds(h.Disks(h.Config), d.Volume)
}

// replaceVolumes renames all at once, since one volume's new id may be another's old one.
func (h *Handle) replaceVolumes(renamed map[string]string) {
	for _, section := range h.Sections() {
		for _, d := range h.AllDisks(section) {
			if replacement, ok := renamed[d.Volume]; ok {
				d.Volume = replacement
				section[d.Key] = d.String()
			}
		}
	}
}

func (h *Handle) send(d Disk, m Migration, mirrored bool) (*core.Volume, error) {
	source, err := h.ExistingVolume(d.Volume)
	if err != nil {
		return nil, err
	}
	there, storage := h.On(m.Target), h.Storages[m.storageFor(source.Storage)]
	target := core.NewDisk{Storage: storage.ID, Owner: h.ID}
	if !mirrored {
		if !canSend(source, storage) {
			return nil, api.Failf("storage migration for '%s' to storage '%s' failed - cannot migrate from storage type '%s' to '%s'",
				d.Volume, storage.ID, source.Storage.Type, storage.Type)
		}
		target.Name = keptName(there, source, storage)
	}
	copied, err := there.Copy(source, "", target, h.BandwidthLimit("migration", m.Params))
	if err != nil {
		return nil, err
	}
	if copied.Snapshots = maps.Clone(source.Snapshots); source.IsBase && copied.Supports(core.FeatureTemplate, "") {
		err = there.MakeBase(copied)
	}
	h.Logf("volume '%s' is '%s' on the target", d.Volume, copied.ID)
	return copied, err
}

// canSend reports whether two storages share a stream format for the volume.
func canSend(source *core.Volume, target *core.Storage) bool {
	from := source.Storage
	switch {
	case from.Type == target.Type:
		return true
	case source.Format == "qcow2", source.Format == "vmdk":
		return target.FileBased()
	case len(source.Snapshots) > 0, from.Type == "zfspool", target.Type == "zfspool":
		return false
	}
	return source.Format == "raw" || target.FileBased()
}

// keptName is the volume's name on another storage, or "" if it is taken there.
func keptName(there *core.Worker, source *core.Volume, target *core.Storage) string {
	name := strings.TrimSuffix(source.Name, "."+source.Format)
	name = strings.NewReplacer("basevol-", "subvol-", "base-", "vm-").Replace(name)
	folder := ""
	if target.FileBased() {
		name, folder = name+"."+source.Format, strconv.Itoa(source.Owner)+"/"
	}
	if there.FindVolume(target.ID+":"+folder+name) != nil {
		return ""
	}
	return name
}
