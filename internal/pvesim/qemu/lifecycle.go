package qemu

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

func lifecycleRoutes(rt *core.Router) {
	create := api.Schema{
		"archive": text.MaxLen(255), "bwlimit": api.Int().Min(0), "force": flag.Requires("archive"), "unique": flag.Requires("archive"),
		"pool": api.Pool(), "start": flag, "storage": api.Storage(), "live-restore": flag, "import-working-storage": api.Storage(),
	}
	if rt.Version >= core.PVE9 {
		create["ha-managed"] = flag
	}
	rt.Post("/nodes/{node}/qemu", core.Anyone, optionsOf(rt.Version).With(create, api.Schema{"vmid": api.VMID().Required()}),
		unopened(func(v vm, config api.Params) (any, error) { return v.create(config, guest.Extract(config, create)) }))
	rt.Delete(path, guest.On("VM.Allocate"), guest.DestroyParams.With(api.Schema{"skiplock": flag}), unopened(vm.destroy))
	rt.Post(path+"/template", guest.On("VM.Allocate"), api.Schema{"disk": api.Enum(slots...)}, opened(vm.makeTemplate))
}

func (v vm) checkCreate(config, p api.Params) error {
	pool := p["pool"]
	when := func(param string, err error) error {
		if !p.Bool(param) {
			return nil
		}
		return err
	}
	guest.ClampCPUUnits(config)
	resolveCDROMAlias(config)
	mayStart := v.CheckGuest(v.ID, pool, "VM.PowerMgmt")
	if v.Version == core.PVE8 {
		mayStart = nil
	}
	return guest.First(
		guest.CheckSSHKeys(guest.Unescape(config["sshkeys"])), v.CheckQuorum(), v.CheckPoolParam(p),
		when("storage", v.NeedSpace(p["storage"])), when("ha-managed", v.Check("/", "Sys.Console")), when("start", mayStart),
		v.CheckMayRestore(p), guest.FailIf(p["archive"] == "-", "pipe requires cli environment"),
		v.checkStorages(config, p["import-working-storage"]), v.checkKeys(pool, guest.Keys(config)),
		guest.Each(guest.Keys(config), func(key string) error { return v.checkDevice(pool, key, config[key], "set") }),
		v.CheckBridges(config), v.checkCustomModel(config, nil), v.normaliseDrives(config, func(guest.Disk) error { return nil }),
	)
}

func (v vm) create(config, p api.Params) (any, error) {
	if err := v.checkCreate(config, p); err != nil {
		return nil, err
	}
	if v.completeNICs(config); p.Bool("archive") {
		return v.restore(config, p)
	}
	return v.ForkCreate(p, time.Second, func(h *guest.Handle) ([]string, error) {
		disks := &allocation{vm: vm{h}}
		err := disks.build(config)
		return disks.made, err
	})
}

// build makes a new VM's disks, fills in what PVE generates, and writes the file.
func (a *allocation) build(request api.Params) error {
	config := maps.Clone(request)
	a.File = guest.NewFile(config)
	config["meta"] = fmt.Sprintf("creation-qemu=%s,ctime=%d", emulators[a.Version].version, time.Now().Unix())
	for _, d := range requestDrives(request) {
		d, err := a.provide(d)
		if err != nil {
			return err
		}
		a.Put(d)
	}
	if !config.Bool("boot") {
		config["boot"] = printBootOrder(a.defaultBootOrder())
	}
	if !config.Bool("smbios1") {
		config["smbios1"] = "uuid=" + guest.NewUUID()
	}
	if config.Or("vmgenid", "1") == "1" && config["arch"] != "aarch64" {
		config["vmgenid"] = guest.NewUUID()
	}
	machine, err := a.pinnedMachine(config["ostype"])
	if err := guest.First(checkDisplay(config["vga"]), err); err != nil {
		return err
	}
	if machine != "" {
		config["machine"] = machine
	}
	if config.Has("tags") && a.Version >= core.PVE9 {
		if err := a.CheckTags("", config["tags"]); err != nil {
			return err
		}
		config["tags"] = a.UniqueTags(config["tags"])
	}
	return a.Save()
}

// defaultBootOrder is the first disk, the first CD-ROM drive and the first NIC.
func (v vm) defaultBootOrder() (order []string) {
	drives := v.Disks(v.Config)
	for _, cdrom := range []bool{false, true} {
		if i := slices.IndexFunc(drives, func(d guest.Disk) bool { return !isFirmware(d.Key) && d.IsCDROM() == cdrom }); i >= 0 {
			order = append(order, drives[i].Key)
		}
	}
	nics := guest.Series("net", 32)
	if i := slices.IndexFunc(nics, v.Config.Has); i >= 0 {
		order = append(order, nics[i])
	}
	return order
}

func (v vm) destroy(p api.Params) (any, error) {
	check := func(v vm) error {
		return guest.First(v.CheckRemovable(p), guest.FailIf(v.IsRunning(), "VM %d is running - destroy failed", v.ID))
	}
	if err := guest.First(v.RootOnly(p, "skiplock"), v.Load(), check(v)); err != nil {
		return nil, err
	}
	return v.task("qmdestroy", func(v vm) error {
		if err := check(v); err != nil {
			return err
		}
		if err := v.CheckLock(); err != nil && !p.Bool("skiplock") && v.Config["lock"] != "suspended" {
			return err
		}
		for _, d := range v.AllDisks(v.Config) {
			if v.IsTemplate() && v.BaseInUse(d.Volume) {
				return api.Failf("base volume '%s' is still in use by linked cloned", d.Volume)
			}
		}
		return v.Destroy(p, func(volume string, err error) error {
			v.Warnf("Could not remove disk '%s', check manually: %v", volume, err)
			return nil
		})
	})
}

func (v vm) makeTemplate(p api.Params) (any, error) {
	if err := v.CheckTemplatable(p.Has("disk")); err != nil {
		return nil, err
	}
	return v.task("qmtemplate", func(v vm) error {
		if err := v.CheckTemplatable(p.Has("disk")); err != nil {
			return err
		}
		v.Config["template"] = "1"
		return guest.Steps(v.Save, func() error { return v.makeBases(p["disk"]) })
	})
}

// makeBases turns the volume in one slot, or in all for "", into a base volume where its storage can.
func (v vm) makeBases(only string) error {
	return guest.Each(v.Disks(v.Config), func(d guest.Disk) error {
		if d.IsCDROM() || only != "" && d.Key != only || !v.Supports(d.Volume, core.FeatureTemplate, "") {
			return nil
		}
		return v.MakeBaseOf(d)
	})
}
