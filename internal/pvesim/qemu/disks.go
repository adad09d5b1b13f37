package qemu

import (
	"fmt"
	"slices"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

func diskRoutes(rt *core.Router) {
	mayEdit, digest, anySlot := guest.On("VM.Config.Disk"), text.MaxLen(40), api.Enum(slices.Concat(slots, guest.UnusedSlots)...)
	rt.Put(path+"/resize", mayEdit, api.Schema{"disk": api.Enum(slots...).Required(), "size": guest.SizeParam, "digest": digest, "skiplock": flag},
		unopened(func(v vm, p api.Params) (any, error) {
			if err := v.RootOnly(p, "skiplock"); err != nil {
				return nil, err
			}
			return v.task("resize", func(v vm) error { return v.resize(p) })
		}))
	rt.Post(path+"/move_disk", mayEdit, api.Schema{
		"disk": anySlot.Required(), "storage": api.Storage(), "format": imageFormat, "delete": flag, "digest": digest, "bwlimit": api.Int().Min(0),
		"target-vmid": api.VMID(), "target-disk": anySlot, "target-digest": digest,
	}, unopened(func(v vm, p api.Params) (any, error) {
		if err := guest.MoveTarget(p); err != nil {
			return nil, err
		}
		if p.Has("target-vmid") {
			return v.forkReassign(p)
		}
		if err := guest.First(v.NeedSpace(p["storage"]), v.Load(), v.checkMove(p)); err != nil {
			return nil, err
		}
		return v.task("qmmove", func(v vm) error { return v.move(p) })
	}))
}

// resize edits only the current entry, never a pending one.
func (v vm) resize(p api.Params) error {
	d, locked := v.Disk(p["disk"]), v.CheckLock()
	if p.Bool("skiplock") {
		locked = nil
	}
	_, invalid := v.ParseVolume(d.Volume)
	volume, missing := v.VolumeToResize(d)
	if err := guest.First(
		guest.FailIf(p.Bool("digest") && p["digest"] != v.Digest(), "checksum mismatch (file change by other user?)"), locked,
		guest.FailIf(!v.Config.Has(d.Key), "disk '%s' does not exist", d.Key), invalid,
		guest.FailIf(d.IsCDROM(), "you can't resize a cdrom"), missing,
	); err != nil {
		return err
	}
	size := guest.GrownSize(p["size"], volume.Size)
	if size <= volume.Size {
		return guest.FailIf(size < volume.Size, "shrinking disks is not supported")
	}
	return v.Grow(d, volume, size)
}

func (v vm) checkMove(p api.Params) error {
	d := v.Disk(p["disk"])
	name, invalid := v.ParseVolume(d.Volume)
	storage, inactive := v.ActiveStorage(p["storage"])
	if err := guest.First(
		v.CheckLock(), core.CheckDigest(p["digest"], v.Digest()),
		guest.FailIf(!v.Config.Has(d.Key), "disk '%s' does not exist", d.Key), guest.FailIf(d.IsMedium(), "you can't move a cdrom"), invalid,
		guest.FailIf(d.Storage() == p["storage"] && p.Or("format", name.Format) == name.Format, "you can't move to the same storage with same format"),
		inactive,
	); err != nil {
		return err
	}
	if !storage.Holds("images") {
		return guest.NoImages(storage.ID)
	}
	return guest.FailIf(p.Bool("delete") && v.inUse(d), "you can't move a disk with snapshots and delete the source")
}

func (v vm) move(p api.Params) error {
	if err := v.checkMove(p); err != nil {
		return err
	}
	source, disks := v.Disk(p["disk"]), &allocation{vm: v}
	err := guest.Steps(func() error {
		moved, err := disks.copyDrive(source, copyRequest{owner: v.ID, storage: p["storage"], format: p["format"], limit: v.BandwidthLimit("move", p)})
		if err == nil && v.IsRunning() && v.IsMirrored(source) {
			err = v.checkMirror(source, v.FindVolume(moved.Volume))
		}
		if err != nil {
			return err
		}
		if v.Put(moved); p.Bool("delete") {
			return nil
		}
		return v.AddUnused(source.Volume)
	}, v.Save, func() error {
		if !v.IsTemplate() {
			return nil
		}
		return v.makeBases(source.Key)
	})
	if err != nil {
		v.FreeAll(disks.made)
		return api.Failf("storage migration failed: %v", err)
	}
	if p.Bool("delete") {
		v.Note(v.Free(source.Volume))
	}
	return nil
}

func (v vm) forkReassign(p api.Params) (any, error) {
	targetID, targetKey := p.Int("target-vmid"), p.Or("target-disk", p["disk"])
	if err := v.Other(targetID).Need("VM.Config.Disk"); err != nil {
		return nil, err
	}
	if targetID == v.ID {
		return nil, api.BadParamf("target-vmid", "must be different than source VMID to reassign disk")
	}
	d, err := v.checkReassign(vm{v.Other(targetID)}, targetKey, p)
	if err := guest.First(err, v.NeedSpace(d.Storage())); err != nil {
		return nil, err
	}
	return v.SpawnAs("qmmove", fmt.Sprintf("%d-%s>%d-%s", v.ID, p["disk"], targetID, targetKey), func(h *guest.Handle) error {
		target := vm{h.Other(targetID)}
		return h.Locked(func() error { return target.Locked(func() error { return vm{h}.reassign(target, targetKey, p) }) })
	}).UPID, nil
}

// checkReassign returns the drive as the other VM would hold it.
func (v vm) checkReassign(target vm, targetKey string, p api.Params) (guest.Disk, error) {
	key := p["disk"]
	if err := v.LoadPair(target.Handle); err != nil {
		return guest.Disk{}, err
	}
	d, value := v.Disk(key), v.Config[key]
	if guest.IsUnused(targetKey) {
		value = d.Volume
	}
	moved, fits := parseDrive(targetKey, value)
	reason := ""
	if err := driveKeys[guest.Family(targetKey)].Check(value); err != nil {
		reason = err.Error() + "\n"
	}
	return moved, guest.First(
		guest.FailIf(v.IsTemplate() || target.IsTemplate(), "Can't move disks from or to template VMs"),
		v.CheckDigestOf("VM", p["digest"]), target.CheckDigestOf("VM", p["target-digest"]),
		guest.FailIf(!v.Config.Has(key), "Disk '%s' for VM '%d' does not exist", key, v.ID),
		guest.FailIf(target.Config.Has(targetKey), "Target disk key '%s' is already in use for VM '%d'", targetKey, target.ID),
		guest.FailIf(d.IsMedium(), "CD drive contents can't be moved to another VM"),
		guest.FailIf(d.Storage() == "", "Volume '%s' not managed by PVE", d.Volume),
		guest.FailIf(v.inUse(d), "Can't move disk used by a snapshot to another VM"),
		guest.FailIf(!v.Supports(d.Volume, core.FeatureRename, ""), "Storage does not support moving of this disk to another VM"),
		guest.FailIf(v.IsRunning() && !guest.IsUnused(key), "Cannot move disk to another VM while the source VM is running - detach first"),
		guest.FailIf(!fits, "failed to parse source disk for target disk format - %s", reason),
	)
}

func (v vm) reassign(target vm, targetKey string, p api.Params) error {
	d, err := v.checkReassign(target, targetKey, p)
	if err != nil {
		return err
	}
	if d.Volume, err = v.HandOver(d.Volume, target.ID); err != nil {
		return err
	}
	if order := bootOrder(v.Config["boot"]); slices.Contains(order, p["disk"]) {
		v.Config["boot"] = printBootOrder(slices.DeleteFunc(order, func(key string) bool { return key == p["disk"] }))
	}
	delete(v.Config, p["disk"])
	if err := v.Save(); err != nil {
		return err
	}
	if !guest.IsUnused(targetKey) {
		return target.updateNow(api.Params{targetKey: d.String()})
	}
	target.Put(d)
	return target.Save()
}
