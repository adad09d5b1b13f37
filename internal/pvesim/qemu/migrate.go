package qemu

import (
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
	"terraform.local/pve/proxmox/internal/pvesim/job"
)

func migrateRoutes(rt *core.Router) {
	mayMigrate := guest.On("VM.Migrate")
	params := api.Schema{
		"target": api.Node().Required(), "online": flag, "force": flag, "with-local-disks": flag, "targetstorage": guest.StorageMapParam,
		"bwlimit": api.Int().Min(0), "migration_type": choice("secure insecure"), "migration_network": text.Format(api.CIDR),
	}
	if rt.Version >= core.PVE9 {
		params["with-conntrack-state"] = flag
	}
	rt.Get(path+"/migrate", mayMigrate, api.Schema{"target": api.Node()}, opened(vm.previewMigration))
	rt.Post(path+"/migrate", mayMigrate, params, unopened(func(v vm, p api.Params) (any, error) {
		if err := guest.First(v.CheckMigrationTarget(p["target"]), v.RootOnly(p, "force", "migration_type", "migration_network"), v.LoadUnlocked(),
			guest.FailIf(v.IsRunning() && !p.Bool("online"), "can't migrate running VM without --online")); err != nil {
			return nil, err
		}
		m, err := v.NewMigration(p, "targetstorage")
		if err == nil && !m.Mapped() {
			err = v.CheckStoragesOn(m, v.Disks(v.Config))
		}
		if err != nil {
			return nil, err
		}
		return v.ForkMigration(m).UPID, nil
	}))
}

// hostDevices returns the keys of devices that belong to this node, and of those that go through a mapping.
func (v vm) hostDevices() (local, mapped []string) {
	local, mapped = []string{}, []string{}
	for _, key := range guest.Keys(v.Config) {
		value := v.Config[key]
		if key != "ivshmem" && !guest.Numbered(key, "usb", "hostpci", "serial", "parallel", "virtiofs") ||
			value == "socket" || strings.EqualFold(guest.ReadProps(value, "host")["host"], "spice") {
			continue
		}
		if _, id := mappingOf(key, value); id != "" {
			mapped = append(mapped, key)
		} else {
			local = append(local, key)
		}
	}
	return local, mapped
}

// unmappedOn returns those of the mapped devices that a node lacks.
func (v vm) unmappedOn(node string, mapped []string) []string {
	return slices.DeleteFunc(slices.Clone(mapped), func(key string) bool {
		kind, id := mappingOf(key, v.Config[key])
		devices, _ := kind.Devices(v.Cluster, id, node)
		return len(devices) > 0
	})
}

func (v vm) previewMigration(api.Params) (any, error) {
	if err := guest.First(v.CheckQuorum(), v.CheckLock()); err != nil {
		return nil, err
	}
	local, mapped := v.hostDevices()
	allowed, refused, mappings, disks := []string{}, api.Object{}, api.Object{}, []api.Object{}
	for _, node := range v.Nodes {
		if node.Name == v.Node {
			continue
		}
		obstacles, storages := api.Object{}, []string{}
		for _, d := range v.Disks(v.Config) {
			if _, err := v.On(node.Name).ActiveStorage(d.Storage()); err != nil && d.Storage() != "" && !slices.Contains(storages, d.Storage()) {
				storages = append(storages, d.Storage())
				obstacles["unavailable_storages"] = storages
			}
		}
		if missing := v.unmappedOn(node.Name, mapped); len(missing) > 0 {
			obstacles["unavailable-resources"] = missing
		}
		if refused[node.Name] = obstacles; len(obstacles) == 0 {
			allowed = append(allowed, node.Name)
		}
	}
	for _, key := range mapped {
		_, id := mappingOf(key, v.Config[key])
		mappings[key] = api.Object{"name": id}
	}
	for _, d := range v.LocalDisks() {
		row := api.Object{
			"volid": d.Volume, "cdrom": api.Flag(d.IsCDROM()), "is_unused": api.Flag(guest.IsUnused(d.Key)),
			"is_attached": api.Flag(guest.Holds(v.Disks(v.Config), d.Volume)), "is_cloudinit": api.Flag(d.IsCloudInit()),
			"is_tpmstate": api.Flag(d.Key == "tpmstate0"), "is_vmstate": api.Flag(d.Key == "vmstate"),
			"replicate": api.Flag(d.Options.BoolOr("replicate", true)), "shared": 0,
		}
		if d.Size() > 0 {
			row["size"] = d.Size()
		}
		if isDrive(d.Key) {
			row["drivename"] = d.Key
		}
		disks = append(disks, row)
	}
	return api.Object{
		"running": api.Flag(v.IsRunning()), "allowed_nodes": allowed, "not_allowed_nodes": refused, "local_disks": disks,
		"local_resources": local, "mapped-resources": mapped, "mapped-resource-info": mappings, "has-dbus-vmstate": 1,
	}, nil
}

// Migrate moves the VM, live if it runs. What is pending stays pending.
func (k kind) Migrate(h *guest.Handle, m guest.Migration) error {
	v := vm{h}
	if err := v.Locked(v.CheckLock); err != nil {
		return err
	}
	live := v.IsRunning()
	local, mapped := v.hostDevices()
	missing := v.unmappedOn(m.Target, mapped)
	jobs := job.ReplicationsOf(v.Cluster, v.ID)
	if err := guest.First(
		guest.FailIf(jobs[m.Target].Has("remove_job"), "refusing to migrate replicated VM whose replication job is marked for removal"),
		guest.FailIf(live && !m.Params.Bool("online"), "can't migrate running VM without --online"),
		guest.FailIf(live && len(jobs) > 0 && jobs[m.Target] == nil && !m.Params.Bool("force"),
			"Cannot live-migrate replicated VM to node '%s' - not a replication target. Use 'force' to override.", m.Target),
		guest.FailIf(len(local) > 0 && (live || !m.Params.Bool("force")), "can't migrate VM which uses local devices: %s", strings.Join(local, ", ")),
		guest.FailIf(len(missing) > 0, "can't migrate to '%s': missing mapped devices %s", m.Target, strings.Join(missing, ", ")),
		guest.FailIf(live && len(mapped) > 0, "can't live migrate running VM which uses following mapped devices: %s", strings.Join(mapped, ", ")),
		v.CheckStoragesOn(m, v.AllDisks(v.Config)), v.CheckReachable(m),
	); err != nil {
		return err
	}
	if err := v.scanVolumes(m, live); err != nil {
		return api.Failf("Problem found while scanning volumes - %v", err)
	}
	if err := v.recordRealSizes(); err != nil {
		return err
	}
	if !live {
		return v.Relocate(m, nil)
	}
	return v.Relocate(m, &guest.Live{
		Start: func(there *guest.Handle) error {
			return guest.Steps(func() error { return k.CheckSavable(there) }, vm{there}.checkStartable)
		},
		Offer: v.checkOffer, Mirror: v.checkMirror,
	})
}

// isIdle reports whether the drive is an EFI disk that the VM's firmware does not use. QEMU is not given that.
func (v vm) isIdle(d guest.Disk) bool { return d.Key == "efidisk0" && v.Config["bios"] != "ovmf" }

func (v vm) checkOffer(d guest.Disk) error {
	const failed = "VM %d qmp command 'block-export-add' failed - "
	return guest.First(
		guest.FailIf(v.isIdle(d), failed+"Invalid parameter type for 'node-name', expected: string", v.ID),
		guest.FailIf(d.Options.Bool("ro"), failed+"Cannot export read-only node as writable", v.ID),
	)
}

// checkMirror fails if QEMU cannot copy a drive of the running VM to a volume.
func (v vm) checkMirror(d guest.Disk, to *core.Volume) error {
	return guest.First(
		guest.FailIf(v.isIdle(d) || v.lostDrives()[driveOfRun{v.Life().PID, d.Key}], "no block node found for drive 'drive-%s'", d.Key),
		guest.FailIf(!isFirmware(d.Key) && to.Size != v.FindVolume(d.Volume).Size,
			"block job (mirror) error: mirror-%s: Source and target image have different sizes (io-status: ok)", d.Key),
	)
}

// recordRealSizes corrects the size of each local drive, whatever becomes of the migration.
func (v vm) recordRealSizes() error {
	local := v.LocalDisks()
	for _, d := range v.Disks(v.Config) {
		switch {
		case isFirmware(d.Key):
			d.SetSize(firmwareSize(v.Config, d))
		case guest.Holds(local, d.Volume):
			d.SetSize(v.FindVolume(d.Volume).Size)
		default:
			continue
		}
		v.Config[d.Key] = d.String()
	}
	return v.Save()
}

// scanVolumes logs why each local volume cannot move, and fails if one cannot.
func (v vm) scanVolumes(m guest.Migration, live bool) error {
	var failure, clone error
	for _, d := range v.LocalDisks() {
		if err := v.checkSendable(d, m, live); err != nil {
			v.LogMigration("can't migrate local disk '%s': %v", d.Volume, err)
			failure = api.Failf("can't migrate VM - check log")
		} else if base := v.FindVolume(d.Volume).Base; base != "" {
			clone = api.Failf("can't migrate '%s' as it's a clone of '%s'", d.Volume, base)
		}
	}
	return guest.First(failure, clone)
}

func (v vm) checkSendable(d guest.Disk, m guest.Migration, live bool) error {
	if d.Storage() == "" {
		return guest.First(guest.FailIf(d.IsPath(), "local file/device"), api.Failf("can't migrate local cdrom drive"))
	}
	volume, err := v.Activate(d.Volume)
	if err := guest.First(v.CheckStoragesOn(m, []guest.Disk{d}), err); err != nil {
		return err
	}
	mirrored, inSnapshot := live && v.IsMirrored(d), v.InSnapshot(d.Volume) && d.Key != "vmstate" && !d.IsCDROM()
	replicated := job.ReplicationsOf(v.Cluster, v.ID)[m.Target] != nil && d.Options.BoolOr("replicate", true)
	withSnapshots := guest.Among(volume.Storage.Type, "zfspool btrfs") || volume.Format == "qcow2" && !volume.Storage.Options.Bool("snapshot-as-volume-chain")
	return guest.First(
		guest.FailIf(d.IsMedium(), "local cdrom image"),
		guest.FailIf(volume.Owner != v.ID, "owned by other VM (owner = VM %d)", volume.Owner),
		guest.FailIf(live && inSnapshot && !replicated, "online storage migration not possible if non-replicated snapshot exists"),
		guest.FailIf(inSnapshot && !withSnapshots, "non-migratable snapshot exists"),
		guest.FailIf(v.BaseInUse(d.Volume), "referenced by linked clone(s)"),
		guest.FailIf(mirrored && !m.Params.Bool("with-local-disks"), "can't live migrate attached local disks without with-local-disks option"),
	)
}
