package guest

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// errWhileLive ends a migration that failed after the VM was to start on the target.
var errWhileLive = api.Failf("migration problems")

// Live is what a running VM adds to a migration.
type Live struct {
	// Start starts it on the target.
	Start func(there *Handle) error
	// Offer fails if the target's QEMU cannot take the data of a drive.
	Offer func(d Disk) error
	// Mirror fails if QEMU cannot copy a drive.
	Mirror func(d Disk, to *core.Volume) error
}

// relocation is a migration under way.
type relocation struct {
	Migration
	here, there *Handle
	// copies maps each local volume to its copy on the target.
	copies map[string]string
}

// Relocate copies the local volumes and moves the configuration, under the lock "migrate". live is nil unless
// the guest runs meanwhile. Its attached disks are then mirrored, which can change their format; all else is sent as it is.
func (h *Handle) Relocate(m Migration, live *Live) error {
	if err := h.SetLock("migrate"); err != nil {
		return err
	}
	h.LogMigration("starting migration of %s %d to node '%s' (%s)", h.Noun(), h.ID, m.Target, h.FindNode(m.Target).Address)
	r := relocation{m, h, For(h.On(m.Target), h.Kind, h.ID), map[string]string{}}
	r.there.File, r.there.Entry = h.clone(), h.Entry
	var mirrored []Disk
	disks := slices.SortedFunc(slices.Values(h.LocalDisks()), func(a, b Disk) int { return strings.Compare(a.Volume, b.Volume) })
	err := Each(disks, func(d Disk) error {
		if live != nil && h.IsMirrored(d) {
			mirrored = append(mirrored, d)
			return nil
		}
		return r.send(d)
	})
	if err != nil {
		h.LogMigration("ERROR: %v", err)
	} else if live == nil {
		r.there.replaceVolumes(r.copies)
	} else if err = r.goLive(mirrored, live); err != nil {
		h.LogMigration("ERROR: online migrate failure - %v", err)
		err = errWhileLive
	}
	if err == nil {
		err = h.CheckReachable(m)
	}
	if err != nil {
		if h.CheckReachable(m) == nil {
			r.there.FreeAll(slices.Collect(maps.Values(r.copies)))
		}
		h.Note(h.RemoveLock())
		return err
	}
	delete(r.there.Config, "lock")
	if err := r.there.Save(); err != nil {
		return err
	}
	h.Entry.Node = m.Target
	h.FreeAll(Keys(r.copies))
	return nil
}

// IsMirrored reports whether a live migration copies the disk while the guest writes to it.
func (h *Handle) IsMirrored(d Disk) bool {
	return !d.IsCDROM() && d.Key != "tpmstate0" && Holds(h.Disks(h.Config), d.Volume)
}

// goLive allocates the disks anew in the order of their keys, and then offers each to the source. The source learns
// only of those that were offered, and so frees no others after a failure.
func (r relocation) goLive(disks []Disk, live *Live) error {
	slices.SortFunc(disks, func(a, b Disk) int { return strings.Compare(a.Key, b.Key) })
	renamed, made := maps.Clone(r.copies), map[string]*core.Volume{}
	err := Each(disks, func(d Disk) error {
		source, err := r.here.ExistingVolume(d.Volume)
		if err == nil {
			made[d.Key], err = r.copy(source, core.NewDisk{Size: d.Size()})
		}
		if err == nil {
			renamed[d.Volume] = made[d.Key].ID
		}
		return err
	})
	if err == nil {
		r.there.replaceVolumes(renamed)
		err = live.Start(r.there)
	}
	for _, d := range disks {
		if err == nil {
			err = live.Offer(d)
		}
		if err != nil {
			break
		}
		r.noteCopy(d, made[d.Key])
		arrived := r.there.Disk(d.Key)
		arrived.Options["format"] = made[d.Key].Format
		r.there.Config[d.Key] = arrived.String()
	}
	if err != nil {
		r.here.LogMigration("[%s] %v", r.Target, err)
		return api.Failf("remote command failed with exit code 255")
	}
	return Each(disks, func(d Disk) error { return live.Mirror(d, made[d.Key]) })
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

func (r relocation) copy(source *core.Volume, target core.NewDisk) (*core.Volume, error) {
	target.Storage, target.Owner = r.storageFor(source.Storage), r.here.ID
	copied, err := r.there.Copy(source, "", target, r.here.BandwidthLimit("migration", r.Params))
	if err != nil {
		return nil, err
	}
	if copied.Snapshots = maps.Clone(source.Snapshots); source.IsBase && copied.Supports(core.FeatureTemplate, "") {
		err = r.there.MakeBase(copied)
	}
	return copied, err
}

func (r relocation) noteCopy(d Disk, copied *core.Volume) {
	r.copies[d.Volume] = copied.ID
	r.here.LogMigration("volume '%s' is '%s' on the target", d.Volume, copied.ID)
}

// send copies a volume as a stream, which converts nothing.
func (r relocation) send(d Disk) error {
	source, err := r.here.ExistingVolume(d.Volume)
	if err != nil {
		return err
	}
	storage := r.here.Storages[r.storageFor(source.Storage)]
	name, taken := r.keptName(source, storage)
	if err = checkStream(source, storage, r.here.InSnapshot(d.Volume) && d.Key != "vmstate" && !d.IsCDROM()); err == nil && taken {
		if d.IsCloudInit() || d.Key == "vmstate" { // These may not be renamed.
			r.here.LogMigration("volume '%s' already exists", name)
			err = api.Failf("command 'set -o pipefail && pvesm export %s' failed: exit code 255", d.Volume)
		}
		name = ""
	}
	var copied *core.Volume
	if err == nil {
		copied, err = r.copy(source, core.NewDisk{Name: name})
	}
	if err != nil {
		return api.Failf("storage migration for '%s' to storage '%s' failed - %v", d.Volume, storage.ID, err)
	}
	r.noteCopy(d, copied)
	return nil
}

// checkStream fails unless both storages know a stream format for the volume.
func checkStream(source *core.Volume, to *core.Storage, withSnapshots bool) error {
	var fits bool
	from := source.Storage
	switch {
	case from.Type != to.Type && !slices.Contains(to.Formats(), source.Format):
		return api.Failf("unsupported format '%s' for storage type %s", source.Format, to.Type)
	case from.Type == "zfspool" || to.Type == "zfspool":
		fits = from.Type == to.Type
	case source.Format == "qcow2" || source.Format == "vmdk":
		fits = from.FileBased() && to.FileBased()
	default:
		fits = !withSnapshots || from.Type == "btrfs" && to.Type == "btrfs"
	}
	return FailIf(!fits, "cannot migrate from storage type '%s' to '%s'", from.Type, to.Type)
}

// keptName is the volume's name on the target's storage.
func (r relocation) keptName(source *core.Volume, target *core.Storage) (name string, taken bool) {
	name = strings.TrimSuffix(source.Name, "."+source.Format)
	name = strings.NewReplacer("basevol-", "subvol-", "base-", "vm-").Replace(name)
	folder := ""
	if target.FileBased() {
		name, folder = name+"."+source.Format, strconv.Itoa(source.Owner)+"/"
	}
	return name, r.there.FindVolume(target.ID+":"+folder+name) != nil
}
