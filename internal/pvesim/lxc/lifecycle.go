package lxc

import (
	"fmt"
	"maps"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

const defaultMemory, defaultRootGiB = 512, 4

func lifecycleRoutes(rt *core.Router) {
	create := api.Schema{
		"ostemplate": text.MaxLen(255).Required(), "password": text.MinLen(5), "ssh-public-keys": text, "unprivileged": flag,
		"pool": api.Pool(), "storage": api.Storage(), "start": flag, "bwlimit": api.Number().Min(0), "ignore-unpack-errors": flag,
		"force": flag, "restore": flag, "unique": flag.Requires("restore"),
	}
	if rt.Version >= core.PVE9 {
		create["ha-managed"] = flag
	}
	rt.Post("/nodes/{node}/lxc", core.Anyone, optionsOf(rt.Version).With(create, api.Schema{"vmid": api.VMID().Required()}),
		unopened(func(c ct, config api.Params) (any, error) { return c.create(config, guest.Extract(config, create)) }))
	rt.Delete(path, guest.On("VM.Allocate"), guest.DestroyParams.With(api.Schema{"force": flag}), opened(ct.destroy))
	rt.Post(path+"/template", guest.On("VM.Allocate"), nil, unopened(func(c ct, _ api.Params) (any, error) {
		// PVE forks a task and drops its id.
		return nil, c.Locked(func() error {
			err := c.CheckTemplatable(false)
			if err == nil {
				_, err = c.task("vztemplate", ct.makeTemplate)
			}
			return err
		})
	}))
}

func (c ct) checkCreate(config, p api.Params) error {
	var mayBePrivileged, mayUseHA error
	if !c.Config.Bool("unprivileged") && c.Version >= core.PVE9 {
		mayBePrivileged = c.Check("/", "Sys.Modify")
	}
	if p.Bool("ha-managed") {
		mayUseHA = c.Check("/", "Sys.Console")
	}
	return guest.First(
		c.CheckQuorum(), mayBePrivileged, mayUseHA,
		c.CheckUnusedID(c.ID), guest.CheckSSHKeys(p["ssh-public-keys"]), c.CheckPoolParam(p), c.CheckMayCreate(p["pool"]),
		c.checkKeys(p["pool"], guest.Keys(config), config), c.CheckVolumeAccess(c.ID, p["ostemplate"], "vztmpl"),
	)
}

// takeMounts removes the mount points from a request. A bare size is on the default storage.
func (c ct) takeMounts(config api.Params, storage string) (mounts []guest.Disk, err error) {
	if !config.Has("rootfs") {
		if len(guest.KeysOf(config, "mp")) > 0 {
			return nil, api.Failf("mount points configured, but 'rootfs' not set - aborting")
		}
		config["rootfs"] = fmt.Sprint(defaultRootGiB)
	}
	for _, d := range c.Disks(config) {
		d = parseMount(d.Key, config.Take(d.Key))
		if onDefault := (guest.Disk{Volume: storage + ":" + d.Volume}); onDefault.IsNew() {
			d.Volume = onDefault.Volume
		}
		mounts = append(mounts, d)
	}
	return mounts, guest.Each(mounts, func(d guest.Disk) error {
		if d.IsPath() {
			return nil
		}
		storage, err := c.ActiveStorage(d.Storage())
		if err := guest.First(api.VolumeID(d.Volume), err); err != nil {
			return err
		}
		if !storage.Holds("rootdir") {
			return api.BadParamf("storage", "storage '%s' does not support container directories", storage.ID)
		}
		return c.NeedSpace(storage.ID)
	})
}

func (c ct) create(config, p api.Params) (any, error) {
	if p.Bool("restore") {
		return c.restore(config, p)
	}
	if p.BoolOr("unprivileged", c.Version >= core.PVE9) {
		c.Config["unprivileged"] = "1"
	}
	guest.ClampCPUUnits(config)
	if err := c.checkCreate(config, p); err != nil {
		return nil, err
	}
	mounts, err := c.takeMounts(config, p.Or("storage", "local"))
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(config, func(key, _ string) bool { return guest.IsUnused(key) })
	if err := c.update(config, nil); err != nil {
		return nil, err
	}
	file := c.File
	return c.ForkCreate(p, core.LockTimeout, func(h *guest.Handle) (made []string, err error) {
		h.File = file
		for _, d := range mounts {
			if d.IsNew() {
				if d, err = (ct{h}).allocate(d); err != nil {
					return made, err
				}
				made = append(made, d.Volume)
			}
			h.Put(d)
		}
		return made, ct{h}.unpack(p)
	})
}

// unpack fills the root disk from the template, and the configuration from what it finds there.
func (c ct) unpack(p api.Params) error {
	archive, err := c.ExistingVolume(p["ostemplate"])
	if err != nil {
		return err
	}
	if err := guest.Steps(c.checkMountable, c.mountAll); err != nil {
		return err
	}
	if root := c.FindVolume(c.Disk("rootfs").Volume); root != nil {
		root.Origin, root.Bootable = archive.Origin, true
	}
	if archive.File != nil && archive.File.Members["oci-layout"] != nil && c.Version >= core.PVE9 {
		c.adoptImage()
	}
	for key, value := range map[string]string{
		"arch": "amd64", "ostype": detectOS(archive.Name), "hostname": fmt.Sprintf("CT%d", c.ID), "memory": fmt.Sprint(defaultMemory), "swap": fmt.Sprint(defaultMemory),
	} {
		c.Config[key] = c.Config.Or(key, value)
	}
	c.Life().Secrets = api.Params{"password": p["password"], "ssh-public-keys": p["ssh-public-keys"]}
	return c.Save()
}

// detectOS goes by the archive's name, since the simulator does not unpack it.
func detectOS(name string) string {
	for ostype := range strings.FieldsSeq(ostypes) {
		if strings.Contains(strings.ToLower(name), ostype) {
			return ostype
		}
	}
	return "alpine"
}

// adoptImage takes over the settings of an OCI image. They replace those of the request.
func (c ct) adoptImage() {
	c.Logf("Detected OCI archive")
	c.Config["entrypoint"], c.Config["cmode"] = "/docker-entrypoint.sh", "console"
	c.Config["env"] = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	c.Raw = append(c.Raw, [2]string{"lxc.signal.halt", "SIGTERM"})
	for _, key := range guest.KeysOf(c.Config, "net") {
		if !guest.ReadProps(c.Config[key], "").Has("host-managed") {
			c.Config[key] = c.completeNIC(c.Config[key] + ",host-managed=1")
		}
	}
}

func (c ct) destroy(p api.Params) (any, error) {
	check := func(c ct) error {
		return guest.First(c.CheckProtection("can't remove CT %d", c.ID), c.CheckLock(), c.CheckRemovable(p),
			guest.FailIf(c.IsRunning() && !p.Bool("force"), "unable to destroy CT %d - container is running", c.ID))
	}
	if err := check(c); err != nil {
		return nil, err
	}
	return c.task("vzdestroy", func(c ct) error {
		if err := check(c); err != nil {
			return err
		}
		if c.IsRunning() {
			c.Logf("forced to stop CT %d before destroying!", c.ID)
			guest.PowerOff(c.Entry, false)
		}
		return c.Destroy(p, func(_ string, err error) error { return err })
	})
}

func (c ct) makeTemplate() error {
	mounts := c.Disks(c.Config)
	return guest.Steps(func() error {
		return guest.Each(mounts, func(d guest.Disk) error {
			return guest.FailIf(!c.Supports(d.Volume, core.FeatureTemplate, ""), "Template feature is not available for '%s'", d.Volume)
		})
	}, func() error {
		c.Config["template"] = "1"
		return guest.Each(mounts, c.MakeBaseOf)
	})
}
