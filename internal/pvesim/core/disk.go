package core

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
)

// NewDisk describes a volume to allocate.
type NewDisk struct {
	Storage string
	Owner   int
	// Format defaults to the storage's.
	Format string
	// Name, such as "vm-100-cloudinit", defaults to the lowest free disk number.
	Name string
	// Size is in bytes. The storage rounds it up.
	Size int64
}

// Allocate makes a blank volume.
func (w *Worker) Allocate(disk NewDisk) (v *Volume, err error) {
	storage, err := w.ActiveStorage(disk.Storage)
	if err != nil {
		return nil, err
	}
	disk.Format = cmp.Or(disk.Format, storage.Formats()[0])
	err = w.withStorageLock(storage, func() error {
		name, err := w.nameDisk(storage, disk)
		if err != nil {
			return err
		}
		if err := w.checkAllocation(name, disk); err != nil {
			return err
		}
		v = w.put(&Volume{VolumeName: name, Size: api.RoundUp(disk.Size, name.unit()), Created: time.Now()})
		return nil
	})
	return v, err
}

func (w *Worker) nameDisk(s *Storage, disk NewDisk) (VolumeName, error) {
	if err := checkDiskFormat(s, disk.Format); err != nil {
		return VolumeName{}, err
	}
	prefix := "vm"
	if disk.Format == "subvol" {
		prefix = "subvol"
	}
	prefix = fmt.Sprintf("%s-%d-", prefix, disk.Owner)
	name := disk.Name
	if name == "" {
		name = prefix + "disk-" + strconv.Itoa(w.freeDiskNumber(s, disk.Owner))
		if s.FileBased() || s.Type == "lvm" && disk.Format == "qcow2" {
			name += "." + disk.Format
		}
	}
	if s.FileBased() {
		name = strconv.Itoa(disk.Owner) + "/" + name
	} else if !strings.HasPrefix(name, prefix) {
		return VolumeName{}, api.Failf("illegal name '%s' - should be '%s*'", name, prefix)
	}
	return w.ParseVolume(s.ID + ":" + name)
}

func checkDiskFormat(s *Storage, format string) error {
	switch {
	case s.OffersLUNs():
		return api.Failf("can't allocate space in iscsi storage")
	case s.rules().layout == layoutNone:
		return api.Failf("can't allocate space in %s storage", s.Type)
	case s.Type == "rbd", s.Type == "btrfs", slices.Contains(s.Formats(), format):
		return nil
	case s.Type == "lvmthin":
		return api.FailAt("Storage/LvmThinPlugin.pm", 102, "unsupported format '"+format+"'")
	case s.Type == "lvm" && format == "qcow2":
		return api.Failf("snapshot-as-volume-chain option need to be enabled to use qcow2 format")
	}
	return api.Failf("unsupported format '%s'", format)
}

func (w *Worker) freeDiskNumber(s *Storage, owner int) int {
	taken, infix := map[int]bool{}, fmt.Sprintf("-%d-disk-", owner)
	for _, v := range w.Volumes(s) {
		if _, tail, ok := strings.Cut(v.Name, infix); ok && v.Content == "images" {
			var n int
			if _, err := fmt.Sscanf(tail, "%d", &n); err == nil {
				taken[n] = true
			}
		}
	}
	n := 0
	for taken[n] {
		n++
	}
	return n
}

func (w *Worker) checkAllocation(name VolumeName, disk NewDisk) error {
	s, exists := name.Storage, w.volumes[w.keyOf(name)] != nil
	group := s.Options["vgname"]
	lvcreate := "lvcreate '" + group + "/" + name.Name + "' error:   "
	switch lvm := s.rules().layout == layoutLVM; {
	case s.FileBased() && name.Format != disk.Format:
		return api.Failf("illegal name '%s' - wrong extension for format ('%s != '%s')", name.Name, name.Format, disk.Format)
	case s.FileBased() && exists:
		return api.Failf("disk image '%s' already exists", name.Path())
	case s.Type == "btrfs" && disk.Format == "subvol" && disk.Size != 0:
		return api.Failf("btrfs quotas are currently not supported, use an unsized subvolume or a raw file")
	case lvm && w.Lost(s):
		return api.Failf("no such volume group '%s'", group)
	case lvm && exists:
		return api.Failf(`%sLogical Volume "%s" already exists in volume group "%s"`, lvcreate, name.Name, group)
	case lvm && disk.Size == 0:
		return api.Failf("%sRun `lvcreate --help' for more information.", lvcreate)
	case exists && s.Type == "rbd":
		return api.Failf("rbd create '%s' error: rbd: create error: (17) File exists", name.Name)
	case exists:
		return api.Failf("zfs error: cannot create '%s/%s': dataset already exists", s.Options["pool"], name.Name)
	}
	return nil
}

// Free destroys a volume or a file. A missing one is not an error.
func (w *Worker) Free(id string) error {
	name, err := w.ParseVolume(id)
	if err != nil {
		return err
	}
	if _, err := w.ActiveStorage(name.Storage.ID); err != nil {
		return err
	}
	return w.withStorageLock(name.Storage, func() error {
		switch s := name.Storage; {
		case s.OffersLUNs():
			return api.Failf("can't free space in iscsi storage")
		case w.Lost(s):
			return api.Failf("lvremove '%s/%s' error:   Cannot process volume group %[1]s", s.Options["vgname"], name.Name)
		case w.BaseInUse(id):
			return api.Failf("base volume '%s' is still in use by linked clones", strings.TrimPrefix(id, name.Storage.ID+":"))
		}
		delete(w.volumes, w.keyOf(name))
		return w.removeSnippet(name)
	})
}

// Resize sets a volume's size, which the storage rounds up. It does not refuse to shrink.
func (w *Worker) Resize(v *Volume, size int64) error {
	switch {
	case v.Storage.OffersLUNs():
		return api.Failf("volume resize is not possible on iscsi device")
	case v.Storage.Type == "btrfs" && v.Format == "subvol":
		return api.Failf("cannot resize subvolume - btrfs quotas are currently not supported")
	case v.Format == "vmdk":
		return api.Failf("can't resize this image format")
	case v.IsBase && v.Storage.FileBased():
		// A base image is a read-only file.
		preallocation := map[string]string{"qcow2": "metadata", "raw": "off"}[v.Format]
		return api.Failf("command '/usr/bin/qemu-img resize '--preallocation=%s' -f %s %s %d' failed: exit code 1", preallocation, v.Format, v.Path(), size)
	}
	v.Size = api.RoundUp(size, v.unit())
	return nil
}

// Copy makes a full copy of a volume, or of a snapshot of it, on the worker's
// node. A format that the target lacks falls back to its default, and none
// means the source's. A snapshot's copy has the volume's present size. With a limit in KiB/s the copy takes time, and frees the
// new volume if it is interrupted.
func (w *Worker) Copy(source *Volume, snapshot string, target NewDisk, limit int) (*Volume, error) {
	storage, err := w.ActiveStorage(target.Storage)
	if err != nil {
		return nil, err
	}
	state := source.At(snapshot)
	target.Format = storage.ResolveFormat(cmp.Or(target.Format, source.Format))
	target.Size = cmp.Or(target.Size, source.Size)
	v, err := w.Allocate(target)
	if err != nil {
		return nil, err
	}
	w.Logf("allocated target volume '%s'", v.ID)
	duration, rate := w.Timing.Copy, ""
	if limit > 0 {
		duration += w.Scaled(time.Duration(float64(state.Size/api.KiB) / float64(limit) * float64(time.Second)))
		rate = fmt.Sprintf(" -r %dK", limit)
	}
	if w.Sleep(duration) != nil {
		delete(w.volumes, w.keyOf(v.VolumeName))
		return nil, api.Failf("copy failed: command '/usr/bin/qemu-img convert -p -n%s -f %s -O %s %s zeroinit:%s' failed: interrupted by signal",
			rate, source.Format, v.Format, source.Path(), v.Path())
	}
	v.Contents = state.Contents
	return v, nil
}

// LinkedClone makes a volume for owner that starts from a base volume or a snapshot.
func (w *Worker) LinkedClone(base *Volume, snapshot string, owner int) (v *Volume, err error) {
	s := base.Storage
	if !base.Supports(FeatureClone, snapshot) {
		return nil, api.Failf("clone_image only works on base images")
	}
	err = w.withStorageLock(s, func() error {
		disk := NewDisk{Owner: owner, Format: base.Format}
		if s.FileBased() && s.rules().chained {
			disk.Format = "qcow2"
		}
		name, err := w.nameDisk(s, disk)
		if err != nil {
			return err
		}
		if s.rules().chained && snapshot == "" {
			name.ID, name.Base = s.ID+":"+base.leaf()+"/"+name.leaf(), base.Name
		}
		state := base.At(snapshot)
		v = w.put(&Volume{VolumeName: name, Contents: state.Contents, Size: state.Size, Created: time.Now()})
		return nil
	})
	return v, err
}

// MakeBase turns a volume into a template's base volume. Its ID changes.
func (w *Worker) MakeBase(v *Volume) error {
	if v.IsBase {
		return api.Failf("create_base not possible with base image")
	}
	name := strings.Replace(v.Name, "vm-", "base-", 1)
	if strings.HasPrefix(v.Name, "subvol-") {
		name = strings.Replace(v.Name, "subvol-", "basevol-", 1)
	}
	return w.withStorageLock(v.Storage, func() error { return w.rename(v, strings.TrimSuffix(v.ID, v.Name)+name) })
}

// Reassign gives a volume to another guest, under that guest's next free name. Its ID changes.
func (w *Worker) Reassign(v *Volume, owner int) error {
	return w.withStorageLock(v.Storage, func() error {
		name, err := w.nameDisk(v.Storage, NewDisk{Owner: owner, Format: v.Format})
		if err != nil {
			return err
		}
		return w.rename(v, strings.TrimSuffix(v.ID, v.leaf())+name.leaf())
	})
}

func (w *Worker) rename(v *Volume, id string) error {
	name, err := w.ParseVolume(id)
	if err != nil {
		return err
	}
	if w.volumes[w.keyOf(name)] != nil {
		return api.Failf("file '%s' already exists", name.Path())
	}
	delete(w.volumes, w.keyOf(v.VolumeName))
	v.VolumeName = name
	w.put(v)
	return nil
}
