package lxc

import (
	"cmp"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

func cloneRoutes(rt *core.Router) {
	params := guest.CloneParams.With(api.Schema{"hostname": text.Format(api.DNSName), "bwlimit": api.Number().Min(0)})
	rt.Post(path+"/clone", guest.MayClone, params, unopened(ct.forkClone))
}

// forkClone holds the lock "disk" on the source throughout, so a second clone of it fails.
func (c ct) forkClone(p api.Params) (any, error) {
	if err := c.CheckCloneTarget(p); err != nil {
		return nil, err
	}
	if err := c.SetLock("disk"); err != nil {
		return nil, err
	}
	clone, full := ct{c.Other(p.Int("newid"))}, p.BoolOr("full", !c.IsTemplate())
	var mounts []guest.Disk
	if err := guest.Steps(clone.Claim, func() (err error) {
		c.GuestCloned(c.Entry, clone.Entry)
		mounts, err = c.planClone(clone, p, full)
		return err
	}, clone.Save); err != nil {
		clone.Abandon()
		c.Note(c.RemoveLock())
		return nil, err
	}
	return c.SpawnHolding("vzclone", func(h *guest.Handle) error {
		h.Logf("creating a clone of container %d with ID %d", h.ID, clone.ID)
		clone.Worker = h.Worker
		if made, err := (ct{h}).fillClone(clone, mounts, p, full); err != nil {
			h.FreeAll(made)
			return api.Failf("clone failed: %v", err)
		}
		clone.Entry.Node = cmp.Or(h.CloneTarget(p), h.Node)
		return nil
	}, clone.Abandon).UPID, nil
}

// planClone fills in the clone's configuration, and returns the mount points to copy.
func (c ct) planClone(clone ct, p api.Params, full bool) (mounts []guest.Disk, err error) {
	source, err := c.Section(p["snapname"])
	if err := guest.First(guest.FailIf(p.Has("storage") && !full, "parameter 'storage' not allowed for linked clones"), err); err != nil {
		return nil, err
	}
	for key, value := range source {
		switch {
		case isMount(key), guest.IsUnused(key), guest.Among(key, "lock parent snaptime template"):
		case guest.Numbered(key, "net"):
			nic := guest.ReadProps(value, "")
			nic["hwaddr"] = c.NewMAC()
			clone.Config[key] = c.completeNIC(nicKeys.Print(nic))
		default:
			clone.Config[key] = value
		}
	}
	for _, key := range []string{"hostname", "description"} {
		if p.Bool(key) {
			clone.Config[key] = p[key]
		}
	}
	clone.Raw, mounts = c.Raw, c.Disks(source)
	return mounts, guest.First(guest.Each(mounts, func(d guest.Disk) error { return c.checkClonable(d, p, full) }), c.CheckBridges(source))
}

func (c ct) checkClonable(d guest.Disk, p api.Params, full bool) error {
	if d.IsPath() {
		return api.Failf("unable to clone mountpoint '%s' (type %s)", d.Key, mountType(d))
	}
	storage, err := c.Storage(p.Or("storage", d.Storage()))
	if err != nil {
		return err
	}
	// A linked clone of a file is a qcow2 file, which a container cannot use.
	links := c.Supports(d.Volume, core.FeatureClone, p["snapname"]) && (storage.Type == "btrfs" || !strings.Contains(d.Volume, "."))
	return guest.First(c.NeedSpace(storage.ID),
		guest.FailIf(full && c.IsRunning() && !p.Has("snapname"), "Full clone of a running container is only possible from a snapshot"),
		guest.FailIf(!full && !links, "Linked clone feature for '%s' is not available", d.Volume),
		guest.FailIf(c.CloneTarget(p) != "" && !storage.Shared(), "can't clone CT to node '%s' (CT uses local storage)", p["target"]),
	)
}

func (c ct) fillClone(clone ct, mounts []guest.Disk, p api.Params, full bool) (made []string, err error) {
	for _, d := range mounts {
		if full {
			d, err = c.copyMount(d, p.Or("storage", d.Storage()), clone.ID, p["snapname"], c.BandwidthLimit("clone", p))
		} else {
			d.Volume, err = c.link(d.Volume, p["snapname"], clone.ID)
		}
		if err != nil {
			return made, err
		}
		made = append(made, d.Volume)
		clone.Put(d)
	}
	delete(clone.Config, "lock")
	return made, guest.Steps(func() error { return c.JoinPool(clone.ID, p["pool"]) }, clone.Save)
}

func (c ct) link(base, snapshot string, owner int) (string, error) {
	volume, err := c.Activate(base)
	if err != nil {
		return "", err
	}
	if volume, err = c.LinkedClone(volume, snapshot, owner); err != nil {
		return "", err
	}
	return volume.ID, nil
}
