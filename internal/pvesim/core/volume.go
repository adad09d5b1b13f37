package core

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
)

// Contents stands for the data in a volume. It follows the data through
// copies, clones, moves and snapshots.
type Contents struct {
	// Marker is text that a test wrote, to see later whether the data survived.
	Marker string
	// Origin is the SHA-256 of the image that the data came from, or "" if blank.
	Origin string
	// Bootable says that a guest which boots from it runs Linux with an agent.
	Bootable bool
	// FileSystemSize is that of the ext4 which PVE makes on a container's raw volume, or 0.
	FileSystemSize int64
	// RootUID owns the top folder of that file system, or of a subvol.
	RootUID int
}

// Snapshot is a volume's saved state.
type Snapshot struct {
	Contents
	Size int64
}

// Volume is a disk or a file on a storage.
type Volume struct {
	VolumeName
	Contents
	// Node is where the volume is, or "" on shared storage.
	Node string
	// Size is the size that a guest sees, in bytes.
	Size      int64
	Created   time.Time
	Snapshots map[string]Snapshot
	// File describes the bytes of an uploaded or downloaded file.
	File *File
	// Archive, Notes and Protected are those of a backup.
	Archive   *Archive
	Notes     string
	Protected bool
}

type volumeKey struct{ node, storage, leaf string }

func (w *Worker) keyOf(name VolumeName) volumeKey {
	if name.Storage.Shared() {
		return volumeKey{"", name.Storage.ID, name.leaf()}
	}
	return volumeKey{w.Node, name.Storage.ID, name.leaf()}
}

func (w *Worker) put(v *Volume) *Volume {
	key := w.keyOf(v.VolumeName)
	v.Node = key.node
	w.volumes[key] = v
	return v
}

// FindVolume returns the volume that the worker's node sees under id, or nil.
func (w *Worker) FindVolume(id string) *Volume {
	name, err := w.ParseVolume(id)
	if err != nil || w.Lost(name.Storage) {
		return nil
	}
	if strings.HasPrefix(name.Format, "ova+") {
		return w.archivedDisk(name)
	}
	if name.Content == "snippets" {
		w.syncSnippets(name.Storage)
	}
	return w.volumes[w.keyOf(name)]
}

// Volume is FindVolume with the errors of asking PVE for a volume's size. For a
// missing file PVE gets no size rather than an error, and each caller words
// its own: then Volume returns nil and no error.
func (w *Worker) Volume(id string) (*Volume, error) {
	name, err := w.ParseVolume(id)
	if err != nil {
		return nil, err
	}
	if _, err := w.ActiveStorage(name.Storage.ID); err != nil {
		return nil, err
	}
	if v := w.FindVolume(id); v != nil || name.Storage.FileBased() {
		return v, nil
	}
	return nil, missingVolume(name)
}

func missingVolume(name VolumeName) error {
	s := name.Storage
	switch {
	case s.rules().layout == layoutLVM:
		return api.Failf(`can't get size of '%s':   Failed to find logical volume "%s/%s"`, name.Path(), s.Options["vgname"], name.Name)
	case s.Type == "rbd":
		return api.Failf("rbd error: rbd: error opening image %s: (2) No such file or directory", name.Name)
	case s.OffersLUNs():
		return api.Failf("resolved realpath '%s' is not a block device", name.Path())
	case s.FileBased():
		return api.Failf("volume '%s' does not exist", name.ID)
	}
	return api.Failf("zfs error: cannot open '%s/%s': dataset does not exist", s.Options["pool"], name.Name)
}

// ExistingVolume is Volume, but fails for a missing file too.
func (w *Worker) ExistingVolume(id string) (*Volume, error) {
	v, err := w.Volume(id)
	if v == nil && err == nil {
		err = api.Failf("volume '%s' does not exist", id)
	}
	return v, err
}

// Volumes lists what the worker's node sees on a storage, by id.
func (w *Worker) Volumes(storage *Storage) []*Volume {
	if w.Lost(storage) {
		return nil
	}
	w.syncSnippets(storage)
	at := w.keyOf(VolumeName{Storage: storage})
	var found []*Volume
	for key, v := range w.volumes {
		if key.node == at.node && key.storage == at.storage {
			found = append(found, v)
		}
	}
	slices.SortFunc(found, compareVolumes)
	return found
}

// AddLUN makes the target of an iSCSI storage offer a blank LUN.
func (w *Worker) AddLUN(id string, size int64) error {
	name, err := w.ParseVolume(id)
	if err != nil {
		return err
	}
	if !name.Storage.OffersLUNs() {
		return api.Failf("storage '%s' is not an iSCSI storage", name.Storage.ID)
	}
	w.put(&Volume{VolumeName: name, Size: size})
	return nil
}

// AllVolumes lists the volumes of every node and storage.
func (c *Cluster) AllVolumes() []*Volume {
	return slices.SortedFunc(maps.Values(c.volumes), compareVolumes)
}

func compareVolumes(a, b *Volume) int {
	return cmp.Or(strings.Compare(a.ID, b.ID), strings.Compare(a.Node, b.Node))
}

// BaseInUse reports whether linked clones keep a base volume from being freed.
func (w *Worker) BaseInUse(id string) bool {
	name, err := w.ParseVolume(id)
	return err == nil && name.IsBase &&
		slices.ContainsFunc(w.Volumes(name.Storage), func(v *Volume) bool { return v.Base == name.Name })
}

// TakeSnapshot saves the volume's contents under a name.
func (v *Volume) TakeSnapshot(name string) {
	if v.Snapshots == nil {
		v.Snapshots = map[string]Snapshot{}
	}
	v.Snapshots[name] = Snapshot{v.Contents, v.Size}
}

// At returns the volume's state at a snapshot, or now if there is none of that name.
func (v *Volume) At(snapshot string) Snapshot {
	if saved, ok := v.Snapshots[snapshot]; ok {
		return saved
	}
	return Snapshot{v.Contents, v.Size}
}

// Rollback returns the volume to a snapshot.
func (v *Volume) Rollback(snapshot string) {
	saved := v.At(snapshot)
	v.Contents, v.Size = saved.Contents, saved.Size
}

// Used is the space that the volume takes up. Disks are sparse.
func (v *Volume) Used() int64 {
	const block = 4 * api.KiB
	switch {
	case v.File != nil:
		return api.RoundUp(v.File.Size, block)
	case v.Origin != "":
		return api.RoundUp(v.Size/4, block)
	}
	return block
}

// Used is the space taken on a storage, as the worker's node sees it.
func (w *Worker) Used(storage *Storage) int64 {
	var used int64
	for _, v := range w.Volumes(storage) {
		used += v.Used()
	}
	return min(used, storage.Capacity())
}
