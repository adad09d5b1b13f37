package lxc

import (
	"maps"
	"slices"
	"strconv"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

// restoration is a container on its way out of a backup.
type restoration struct {
	ct
	p api.Params
	// given is the file that the request's options make, and mounts are its mount points. Without any, the backup's count.
	given  guest.File
	mounts []guest.Disk
	// existed says that a container is overwritten, and harmed that it is too late to keep it.
	existed, harmed bool
}

func (c ct) restore(config, p api.Params) (any, error) {
	old := c.Other(c.ID)
	unusable := c.CheckUnusedID(c.ID)
	if p.Bool("force") && old.Load() == nil {
		unusable = guest.First(guest.FailIf(old.IsRunning(), "can't overwrite running container"), old.CheckProtection("unable to restore CT %d", c.ID))
	}
	if p.Bool("unprivileged") {
		c.Config["unprivileged"] = "1"
	}
	if err := guest.First(c.CheckQuorum(), unusable, c.CheckPoolParam(p), c.CheckMayRestore(p),
		c.checkKeys(p["pool"], guest.Keys(config), config), c.CheckVolumeAccess(c.ID, p["ostemplate"], "backup")); err != nil {
		return nil, err
	}
	r, hasMounts := &restoration{p: p}, config.Has("rootfs")
	mounts, err := c.takeMounts(config, p.Or("storage", "local"))
	if err != nil {
		return nil, err
	}
	if err := c.update(config, nil); err != nil {
		return nil, err
	}
	if r.given = c.File; hasMounts {
		r.mounts = mounts
	}
	refusal := func(err error) error { return api.Failf("unable to restore CT %d - %v", c.ID, err) }
	if r.existed, err = c.ClaimOrOverwrite(p.Bool("force")); err != nil {
		return nil, refusal(err)
	}
	return c.SpawnHolding("vzrestore", func(h *guest.Handle) error {
		r.ct = ct{h}
		return h.Locked(func() error {
			if made, err := r.unpack(); err != nil {
				h.FreeAll(made)
				return refusal(err)
			}
			return h.JoinPool(h.ID, p["pool"])
		})
	}, func() {
		if !r.existed || r.harmed {
			c.Abandon()
		}
	}).UPID, nil
}

func (r *restoration) unpack() (made []string, err error) {
	r.Logf("recovering backed-up configuration from '%s'", r.p["ostemplate"])
	backup, saved, err := r.Unpack(r.p["ostemplate"])
	if err != nil {
		return nil, err
	}
	old := r.File
	if r.File = r.given; !r.p.Has("unprivileged") && saved.Config.Has("unprivileged") {
		r.Config["unprivileged"] = saved.Config["unprivileged"]
	}
	if err := guest.First(r.checkSaved(saved.Config, old.Config), r.takeSavedMounts(saved.Config)); err != nil {
		return nil, err
	}
	r.harmed = true
	for _, d := range r.mounts {
		if d.IsNew() {
			if d, err = r.allocate(d); err != nil {
				return made, err
			}
			made = append(made, d.Volume)
		}
		r.Put(d)
	}
	for _, d := range r.AllDisks(old.Config) {
		if r.Owns(d.Volume) {
			r.Note(r.Free(d.Volume))
		}
	}
	if r.Sleep(r.Timing.Copy) != nil {
		return made, api.Failf("interrupted by signal")
	}
	r.fill(backup.Archive, saved.Config)
	if r.merge(saved); saved.IsTemplate() {
		return made, r.makeTemplate()
	}
	return made, r.Save()
}

func (r *restoration) checkSaved(saved, old api.Params) error {
	nics := maps.Clone(saved)
	maps.DeleteFunc(nics, func(key, _ string) bool { return r.Config.Has(key) })
	if err := r.CheckBridges(nics); err != nil || r.Config.Bool("unprivileged") || r.existed && !old.Bool("unprivileged") || r.Version == core.PVE8 {
		return err
	}
	return r.Check("/", "Sys.Modify")
}

// takeSavedMounts asks for a new volume for each of the backup's mount points, whether or not it has their data.
func (r *restoration) takeSavedMounts(saved api.Params) error {
	if r.mounts != nil {
		return nil
	}
	for _, d := range r.Disks(saved) {
		if !d.IsPath() {
			d.Volume = r.p.Or("storage", "local") + ":" + strconv.FormatFloat(float64(d.Size())/float64(api.GiB), 'f', -1, 64)
		} else if !r.IsRoot() {
			return api.Failf("restoring '%s' to %s mount is only possible for root", d.Key, mountType(d))
		}
		r.mounts = append(r.mounts, d)
	}
	return nil
}

// fill puts the data of each mount point into the volume that is now at its path.
func (r *restoration) fill(archive *core.Archive, saved api.Params) {
	mounts := r.Disks(r.Config)
	for key, disk := range archive.Disks {
		at := slices.IndexFunc(mounts, func(d guest.Disk) bool { return d.Options["mp"] == guest.ReadDisk(key, saved[key]).Options["mp"] })
		if at < 0 {
			continue
		}
		if volume := r.FindVolume(mounts[at].Volume); volume != nil {
			volume.Marker, volume.Origin, volume.Bootable = disk.Marker, disk.Origin, disk.Bootable
		}
	}
	if archive.Firewall != nil {
		archive.Firewall(r.Cluster, r.ID)
	}
}

// merge takes from the backup the options that the request does not have.
func (r *restoration) merge(saved guest.File) {
	for key, value := range saved.Config {
		switch {
		case isMount(key), guest.IsUnused(key), guest.Among(key, "unprivileged template"):
		case key == "features" && !r.IsRoot() && !r.Config.Bool("unprivileged") && saved.Config.Bool("unprivileged"):
		case guest.Numbered(key, "net") && r.p.Bool("unique"):
			nic := guest.ReadProps(value, "")
			nic["hwaddr"] = r.NewMAC()
			r.Config[key] = r.completeNIC(nicKeys.Print(nic))
		case !r.Config.Has(key):
			r.Config[key] = value
		}
	}
	if r.IsRoot() {
		r.Raw = saved.Raw
	} else if len(saved.Raw) > 0 {
		r.Warnf("skipping custom lxc options, restore manually as root:")
	}
}
