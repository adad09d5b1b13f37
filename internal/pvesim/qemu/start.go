package qemu

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
	"terraform.local/pve/proxmox/internal/pvesim/mapping"
)

const bootTime = 4 * time.Second

// Start applies what is pending, builds the cloud-init image and starts QEMU.
func (kind) Start(h *guest.Handle) error {
	v := vm{h}
	if v.HasPending() {
		v.Note(v.applyPending())
	}
	if err := guest.Steps(v.buildCloudInit, v.RunPreStartHook, v.checkStartable); err != nil {
		return err
	}
	v.warnOfIgnoredOptions()
	v.warnOfOldCertificates()
	if v.Config.Has("vmstate") {
		v.Resume()
		v.Note(v.Free(v.Config["vmstate"]))
		maps.DeleteFunc(v.Config, func(key, _ string) bool { return key == "lock" || guest.Among(key, guest.RunKeys) })
		return v.Save()
	}
	v.boot()
	v.Life().Paused = v.Config.Bool("freeze")
	return nil
}

// boot lets the firmware look for a system, and cloud-init for a new instance id.
func (v vm) boot() {
	devices := bootDevices(v.Config)
	onDisk := slices.ContainsFunc(v.Disks(v.Config), func(d guest.Disk) bool {
		volume := v.FindVolume(d.Volume)
		return volume != nil && volume.Bootable && (len(devices) == 0 || slices.Contains(devices, d.Key))
	})
	system := v.Behaviour().System
	v.PowerOn(system == guest.SystemAlways || system == guest.SystemOnDisk && onDisk, bootTime)
	if life := v.Life(); life.HasSystem && v.cloudInitSlot(v.Config, "") != "" && life.Seed["meta-data"] != life.InstanceID {
		life.InstanceID = life.Seed["meta-data"]
		life.FirstBoots++
	}
}

// checkStartable fails where building QEMU's command line, or QEMU itself, would.
func (v vm) checkStartable() error {
	config, cpus := v.Config, v.FindNode(v.Node).CPUs
	machine, emulator := v.runningMachine(config), emulators[v.Version]
	return guest.First(
		guest.FailIf(v.Behaviour().StartError != "", "%s", v.Behaviour().StartError),
		guest.FailIf(compareMachine(machine, emulator.machine) > 0,
			"Installed QEMU version '%s' is too old to run machine type '%s', please upgrade node '%s'", emulator.version, machine, v.Node),
		guest.Each(guest.KeysOf(config, "hostpci", "usb", "virtiofs"), func(key string) error { return v.checkMapped(key, config[key]) }),
		guest.FailIf(maxCPUs(config) > cpus, "MAX %d vcpus allowed per VM on this node", cpus),
		v.checkMemory(),
		guest.Each(v.Disks(config), v.checkStartableDrive),
		guest.Each(guest.KeysOf(config, "net"), func(key string) error { return v.checkMTU(key, readNIC(config[key])) }),
		v.checkQEMUStarts(),
	)
}

func (v vm) warnOfIgnoredOptions() {
	if v.Config["bios"] == "ovmf" && !v.Config.Has("efidisk0") {
		v.Warnf("no efidisk configured! Using temporary efivars disk.")
	}
	for _, d := range v.Disks(v.Config) {
		if d.Options.Bool("iothread") && guest.Family(d.Key) == "scsi" && v.Config["scsihw"] != "virtio-scsi-single" {
			v.Warnf("iothread is only valid with virtio disk or virtio-scsi-single controller, ignoring")
		}
	}
}

func (v vm) checkStartableDrive(d guest.Disk) error {
	if d.Storage() == "" {
		return nil
	}
	volume, err := v.Activate(d.Volume)
	if err != nil {
		return err
	}
	return guest.FailIf(!volume.Storage.Holds(volume.Content), "storage '%s' does not support content-type '%s'", d.Storage(), volume.Content)
}

// checkMTU compares a virtio NIC with its bridge. PVE 8 looks only if the NIC has an MTU.
func (v vm) checkMTU(key string, nic api.Params) error {
	const inherited, smallest = 1, 576
	if nic["model"] != "virtio" || !nic.Has("bridge") || v.Version == core.PVE8 && !nic.Has("mtu") {
		return nil
	}
	most, err := v.BridgeMTU(nic)
	mtu := nic.IntOr("mtu", inherited)
	return guest.First(err,
		guest.FailIf(mtu != inherited && mtu < smallest, "netdev %s: MTU '%d' is smaller than the IP minimum MTU '%d'", key, mtu, smallest),
		guest.FailIf(mtu > most, "netdev %s: MTU '%d' is bigger than the bridge MTU '%d' - adjust the MTU for the network device in the VM "+
			"configuration, while ensuring that the bridge is configured as desired.", key, mtu, most),
	)
}

func (v vm) checkQEMUStarts() error {
	var complaint string
	for _, key := range guest.KeysOf(v.Config, "net") {
		if nic := readNIC(v.Config[key]); !v.BridgeExists(nic) {
			complaint = "bridge '" + nic["bridge"] + "' does not exist"
		}
	}
	if v.Config.Int("vcpus") > maxCPUs(v.Config) {
		complaint = "kvm: Invalid CPU topology: maxcpus must be equal to or greater than smp"
	}
	if complaint == "" {
		return nil
	}
	v.Logf("%s", complaint)
	return api.Failf("start failed: QEMU exited with code 1")
}

func (v vm) checkMemory() error {
	config, memory := v.Config, memoryMiB(v.Config["memory"])
	nodes, inNodes := guest.KeysOf(config, "numa"), 0
	for _, key := range nodes {
		inNodes += guest.ReadProps(config[key], "").Int("memory")
	}
	if slices.Contains(hotplugFeatures(config.Or("hotplug", "1")), "memory") {
		total, dimm := dimmsUpTo(memory)
		return guest.First(
			guest.FailIf(!config.Bool("numa"), "NUMA needs to be enabled for memory hotplug"),
			guest.FailIf(len(nodes) > 0, "cannot enable memory hotplugging with custom NUMA topology"),
			guest.FailIf(memory < staticMemory, "minimum memory must be %dMB", staticMemory),
			guest.FailIf(len(guest.KeysOf(config, "virtiofs")) > 0, "Memory hotplug does not work in combination with virtio-fs."),
			guest.FailIf(total != memory, "memory size (%d) must be aligned to %d for hotplugging", memory, dimm),
		)
	}
	if config.Has("hugepages") && !config.Bool("numa") {
		return api.FailAt("QemuServer/Memory.pm", 405, "numa needs to be enabled to use hugepages")
	}
	return guest.FailIf(config.Bool("numa") && inNodes != 0 && inNodes != memory, "total memory for NUMA nodes must be equal to vm static memory")
}

// mappingOf returns the mapping that a device names, if it names one.
func mappingOf(key, value string) (kind mapping.Kind, id string) {
	device := guest.ReadProps(value, "host")
	if guest.Family(key) == "virtiofs" {
		return "dir", cmp.Or(device["dirid"], device["host"])
	}
	return mapping.Kind(strings.TrimPrefix(guest.Family(key), "host")), device["mapping"]
}

// checkMapped fails if a device's mapping has nothing on this node.
func (v vm) checkMapped(key, value string) error {
	kind, id := mappingOf(key, value)
	if guest.ReadProps(value, "host").Bool("pcie") && !strings.Contains(v.Config["machine"], "q35") {
		return api.FailAt("QemuServer/PCI.pm", 720, "q35 machine model is not enabled")
	}
	if id == "" {
		return nil
	}
	devices, _ := kind.Devices(v.Cluster, id, v.Node)
	switch {
	case len(devices) > 0:
		return nil
	case kind == "dir":
		return api.Failf("No directory mapping for node %s", v.Node)
	}
	return api.Failf("%s device mapping not found for '%s'", strings.ToUpper(string(kind)), id)
}

// CheckSavable fails if a device keeps the VM's memory from being saved or sent.
func (kind) CheckSavable(h *guest.Handle) error {
	blockers := slices.DeleteFunc([]string{"amd-sev", "intel-tdx"}, func(key string) bool { return !h.Config.Has(key) })
	if len(guest.KeysOf(h.Config, "virtiofs")) > 0 {
		blockers = append(blockers, "virtiofs")
	}
	return guest.FailIf(len(blockers) > 0, "Cannot live-migrate, snapshot (with RAM), or hibernate a VM with: %s", strings.Join(blockers, ", "))
}

// stateStorage chooses where saved memory goes: a storage of the VM's disks, shared and file-based ones first.
func (v vm) stateStorage() string {
	best, bestRank := "local", 0
	for _, d := range v.Disks(v.Config) {
		if storage := v.Storages[d.Storage()]; storage != nil && !d.IsCDROM() {
			if rank := 1 + 2*api.Flag(storage.Shared()) + api.Flag(storage.FileBased()); rank > bestRank {
				best, bestRank = storage.ID, rank
			}
		}
	}
	return v.Config.Or("vmstatestorage", best)
}

// SaveMemory allocates the volume for a snapshot's memory.
func (kind) SaveMemory(h *guest.Handle, name string, section api.Params) error {
	return vm{h}.saveMemory(vm{h}.stateStorage(), name, section)
}

func (v vm) saveMemory(storageID, name string, section api.Params) error {
	const deviceState = 500
	storage, err := v.Storage(storageID)
	if err != nil {
		return err
	}
	disk := cloudInitDisk(storage, v.ID, "raw")
	disk.Name, disk.Size = strings.Replace(disk.Name, "cloudinit", "state-"+name, 1), int64(2*memoryMiB(v.Config["memory"])+deviceState)*api.MiB
	volume, err := v.Allocate(disk)
	if err != nil {
		return err
	}
	section["vmstate"], section["runningmachine"] = volume.ID, v.runningMachine(v.Life().Booted)
	section["runningcpu"] = guest.ReadProps(v.Config["cpu"], "cputype").Or("cputype", "kvm64,+lahf_lm,+sep")
	var mtus []string
	for _, key := range guest.KeysOf(v.Config, "net") {
		if nic := readNIC(v.Config[key]); nic["model"] == "virtio" {
			mtus = append(mtus, key+"="+nic.Or("mtu", "1500"))
		}
	}
	if v.Version >= core.PVE9 {
		section["running-nets-host-mtu"] = strings.Join(mtus, ",")
	}
	return nil
}
