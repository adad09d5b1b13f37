package lxc

import (
	"fmt"
	"slices"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

func volumeRoutes(rt *core.Router) {
	mayEdit, digest, anySlot := guest.On("VM.Config.Disk"), text.MaxLen(40), api.Enum(slices.Concat(slots, guest.UnusedSlots)...)
	rt.Put(path+"/resize", mayEdit, api.Schema{"disk": api.Enum(slots...).Required(), "size": guest.SizeParam, "digest": digest},
		opened(func(c ct, p api.Params) (any, error) {
			if _, _, err := c.checkResize(p); err != nil {
				return nil, err
			}
			return c.task("resize", func(c ct) error { return c.resize(p) })
		}))
	rt.Post(path+"/move_volume", mayEdit, api.Schema{
		"volume": anySlot.Required(), "storage": api.Storage(), "delete": flag, "digest": digest, "bwlimit": api.Number().Min(0),
		"target-vmid": api.VMID(), "target-volume": anySlot, "target-digest": digest,
	}, unopened(func(c ct, p api.Params) (any, error) {
		if err := guest.First(guest.FailIf(p.Has("storage") && p.Has("target-vmid"), "either set storage or target-vmid, but not both"),
			guest.MoveTarget(p)); err != nil {
			return nil, err
		}
		if p.Has("target-vmid") {
			return c.forkReassign(p)
		}
		return c.forkMove(p)
	}))
}

// newDisk describes a container's volume. ZFS holds it as a dataset, and a directory does if it has no size.
func (c ct) newDisk(storageID string, owner int, size int64) (core.NewDisk, error) {
	disk := core.NewDisk{Storage: storageID, Owner: owner, Format: "raw", Size: size}
	storage, err := c.Storage(storageID)
	if err != nil {
		return disk, err
	}
	if storage.Type == "zfspool" || storage.FileBased() && size == 0 {
		disk.Format = "subvol"
	}
	return disk, guest.FailIf(storage.Type != "zfspool" && !storage.Holds("rootdir"), "content type 'rootdir' is not available or configured on storage '%s'", storageID)
}

// allocate makes the volume that "storage:size" asks for.
func (c ct) allocate(d guest.Disk) (guest.Disk, error) {
	gib, _ := d.NewSize()
	disk, err := c.newDisk(d.Storage(), c.ID, int64(gib*1024)*api.MiB)
	if err != nil {
		return d, err
	}
	volume, err := c.Allocate(disk)
	if err == nil {
		c.format(volume)
		d.Volume = volume.ID
		d.SetSize(disk.Size)
	}
	return d, err
}

// copyMount copies a mount point's files to a new volume, and returns it with that volume.
func (c ct) copyMount(d guest.Disk, storage string, owner int, snapshot string, limit int) (guest.Disk, error) {
	if d.IsPath() {
		return d, api.Failf("cannot copy volumes of type %s", mountType(d))
	}
	source, err := c.Activate(d.Volume)
	if err != nil {
		return d, err
	}
	disk, err := c.newDisk(storage, owner, source.Size)
	if err != nil {
		return d, err
	}
	volume, err := c.Copy(source, snapshot, disk, limit)
	if err == nil {
		c.format(volume)
		d.Volume = volume.ID
		d.SetSize(source.Size)
	}
	return d, err
}

// errNoMount is how PVE fails to parse an empty slot.
func errNoMount(key string) error {
	const missing = "property is missing and it is not optional"
	err := &api.Error{Message: "format error\n", Params: map[string]string{"volume": missing}}
	if guest.Numbered(key, "mp") {
		err.Params["mp"] = missing
	}
	return err
}

func (c ct) checkResize(p api.Params) (volume *core.Volume, size int64, err error) {
	d := c.Disk(p["disk"])
	name, invalid := c.ParseVolume(d.Volume)
	if !c.Config.Has(d.Key) {
		invalid = errNoMount(d.Key)
	}
	// PVE checks the parameter disk as if it were an option, so that takes a second privilege.
	if err := guest.First(c.CheckLock(), c.Need("VM.Config.Options"), core.CheckDigest(p["digest"], c.Digest()), invalid); err != nil {
		return nil, 0, err
	}
	if name.Owner != c.ID {
		return nil, 0, api.FailAt("API2/LXC.pm", 2210, fmt.Sprintf("can't resize mount point owned by another container (%d)", name.Owner))
	}
	if volume, err = c.VolumeToResize(d); err != nil {
		return nil, 0, err
	}
	size = guest.GrownSize(p["size"], volume.Size)
	return volume, size, guest.First(guest.FailIf(size < volume.Size, "unable to shrink disk size"), guest.FailIf(size == volume.Size, "disk is already at specified size"))
}

func (c ct) resize(p api.Params) error {
	volume, size, err := c.checkResize(p)
	if err != nil {
		return err
	}
	if err = c.Grow(parseMount(p["disk"], c.Config[p["disk"]]), volume, size); err == nil {
		c.growFileSystem(volume)
	}
	return err
}

func (c ct) forkMove(p api.Params) (any, error) {
	key := p["volume"]
	if err := c.NeedSpace(p["storage"]); err != nil {
		return nil, err
	}
	if err := c.Locked(func() error {
		var missing error
		if !c.Config.Has(key) {
			missing = errNoMount(key)
		}
		if err := guest.First(c.CheckLock(), guest.FailIf(c.IsRunning(), "cannot move volumes of a running container"),
			guest.FailIf(guest.IsUnused(key), "cannot move volume '%s', only configured volumes can be moved to another storage", key), missing,
			guest.FailIf(p.Bool("delete") && c.InSnapshot(c.Disk(key).Volume), "you can't move a volume with snapshots and delete the source"),
			core.CheckDigest(p["digest"], c.Digest())); err != nil {
			return err
		}
		return c.SetLock("disk")
	}); err != nil {
		return nil, err
	}
	return c.SpawnHolding("move_volume", func(h *guest.Handle) error { return guest.Steps(h.Load, func() error { return ct{h}.move(p) }) }, nil).UPID, nil
}

func (c ct) move(p api.Params) error {
	source := c.Disk(p["volume"])
	moved, err := c.copyMount(source, p["storage"], c.ID, "", c.BandwidthLimit("move", p))
	if err != nil {
		return err
	}
	if c.Put(moved); c.IsTemplate() {
		if err := c.MakeBaseOf(moved); err != nil {
			return err
		}
	}
	if !p.Bool("delete") || c.Free(source.Volume) != nil {
		c.Note(c.AddUnused(source.Volume))
	}
	return c.Save()
}

func (c ct) forkReassign(p api.Params) (any, error) {
	targetID, targetKey := p.Int("target-vmid"), p.Or("target-volume", p["volume"])
	if err := guest.First(c.Other(targetID).Need("VM.Config.Disk"), c.checkReassign(ct{c.Other(targetID)}, targetKey, p),
		c.NeedSpace(c.Disk(p["volume"]).Storage())); err != nil {
		return nil, err
	}
	return c.SpawnAs("move_volume", fmt.Sprintf("%d-%s>%d-%s", c.ID, p["volume"], targetID, targetKey), func(h *guest.Handle) error {
		target := ct{h.Other(targetID)}
		return h.Locked(func() error { return target.Locked(func() error { return ct{h}.reassign(target, targetKey, p) }) })
	}).UPID, nil
}

func (c ct) checkReassign(target ct, targetKey string, p api.Params) error {
	key := p["volume"]
	if err := guest.First(guest.FailIf(key == "rootfs" || targetKey == "rootfs", "Cannot move to/from 'rootfs'"),
		guest.FailIf(guest.IsUnused(key) && !guest.IsUnused(targetKey), "Moving an unused volume to a used one is not possible"),
		c.LoadPair(target.Handle)); err != nil {
		return err
	}
	d := c.Disk(key)
	return guest.First(
		guest.FailIf(c.IsTemplate() || target.IsTemplate(), "Can't move volumes from or to template CT"),
		c.CheckDigestOf("Container", p["digest"]), target.CheckDigestOf("Container", p["target-digest"]),
		guest.FailIf(!c.Config.Has(key), "volume '%s' for container '%d' does not exist", key, c.ID),
		guest.FailIf(target.Config.Has(targetKey), "Target volume key '%s' is already in use for container '%d'", targetKey, target.ID),
		guest.FailIf(c.InSnapshot(d.Volume), "Cannot move volume used by a snapshot to another container"),
		guest.FailIf(!c.Supports(d.Volume, core.FeatureRename, ""), "Storage does not support moving of this disk to another container"),
		guest.FailIf(c.IsRunning() && !guest.IsUnused(key), "Cannot move in-use volume while the source CT is running - detach or shutdown first"),
	)
}

// reassign renames the volume even within one container.
func (c ct) reassign(target ct, targetKey string, p api.Params) error {
	if err := c.checkReassign(target, targetKey, p); err != nil {
		return err
	}
	d := c.Disk(p["volume"])
	var err error
	if d.Volume, err = c.HandOver(d.Volume, target.ID); err != nil {
		return err
	}
	delete(c.Config, d.Key)
	return guest.Steps(c.Save, target.Load, func() error {
		if guest.IsUnused(targetKey) {
			target.Config[targetKey] = d.Volume
			return nil
		}
		return target.update(api.Params{targetKey: d.String()}, nil)
	}, target.Save)
}
