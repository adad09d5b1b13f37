package qemu

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

const (
	// staticMemory is the part of a VM's memory, in MiB, that is never in DIMMs.
	staticMemory = 1024
	unplugWait   = 6 * time.Second
)

// isFastPlug reports whether a key does not concern QEMU, and so applies at once.
func isFastPlug(key string) bool {
	return isCloudInitKey(key) || guest.Among(key, "description hookscript lock migrate_downtime migrate_speed name onboot protection shares startup tags vmstatestorage")
}

// plugger changes a running VM. It goes by the features that were on when it began.
type plugger struct {
	vm
	features []string
}

func (p plugger) allows(feature string) bool { return slices.Contains(p.features, feature) }

// hotplug applies the pending changes of the chosen keys that QEMU can make, and saves.
func (v vm) hotplug(chosen map[string]bool) error {
	p, problems := plugger{v, hotplugFeatures(v.Config.Or("hotplug", "1"))}, map[string]string{}
	succeeded := func(key string, err error) bool {
		if err != nil && !errors.Is(err, guest.ErrStaysPending) {
			problems[key] = "hotplug problem - " + err.Error() + "\n"
		}
		return err == nil
	}
	commit := func(key string) {
		v.noteCloudInitChange(key, v.Pending)
		v.Commit(key)
	}
	for _, key := range guest.Keys(v.Pending) {
		if isFastPlug(key) {
			commit(key)
		}
	}
	for _, key := range guest.Keys(v.Deleted) {
		if chosen[key] && succeeded(key, p.remove(key)) {
			v.noteCloudInitChange(key, nil)
			v.CommitRemoval(key)
		}
	}
	for _, key := range guest.Keys(v.Pending) {
		if chosen[key] && succeeded(key, p.set(key, v.Pending[key])) {
			commit(key)
		}
	}
	if err := v.Save(); err != nil {
		return err
	}
	if p.allows("cloudinit") && len(v.CloudInit) > 0 {
		if err := v.buildCloudInit(); err != nil {
			return err
		}
	}
	return guest.Problems(problems)
}

func (p plugger) remove(key string) error {
	switch family := guest.Family(key); {
	case isFastPlug(key):
		return nil
	case key == "balloon":
		return guest.Pluggable(p.Config.BoolOr(key, true))
	case key == "agent":
		return guest.ErrStaysPending
	case family == "net":
		return guest.Steps(p.needs("network"), func() error { return p.unplug(key) })
	case family == "scsi", family == "virtio":
		return guest.Steps(p.needs("disk"), func() error { return p.unplug(key) }, func() error { return p.removeDrive(key) })
	case isDrive(key):
		return guest.ErrStaysPending
	}
	return p.set(key, "")
}

func (p plugger) needs(feature string) func() error {
	return func() error { return guest.Pluggable(p.allows(feature)) }
}

// set applies a new value, or "" for the default.
func (p plugger) set(key, value string) error {
	switch family := guest.Family(key); {
	case key == "cpuunits", key == "cpulimit":
		return nil
	case key == "hotplug":
		both := value + "," + p.Config[key]
		return guest.Pluggable(!strings.Contains(both, "cpu") && !strings.Contains(both, "memory"))
	case key == "tablet":
		return guest.Pluggable(p.allows("usb"))
	case family == "usb":
		return p.setUSB(key, value)
	case key == "vcpus":
		vcpus, _ := strconv.Atoi(value)
		return guest.First(guest.Pluggable(p.allows("cpu")), guest.FailIf(vcpus > maxCPUs(p.Config), "you can't add more vcpus than maxcpus"))
	case key == "balloon":
		return guest.Pluggable(p.Config.BoolOr(key, true) == (value != "0"))
	case key == "memory":
		return p.setMemory(value)
	case key == "agent":
		return guest.Pluggable(p.Config.Bool(key) && maps.Equal(agentChannel(p.Config[key]), agentChannel(value)))
	case family == "net":
		return p.setNIC(key, readNIC(value))
	case isDrive(key) && !isFirmware(key):
		return p.setDrive(guest.ReadDisk(key, value))
	}
	return guest.ErrStaysPending
}

// agentChannel is the part of the option agent that QEMU knows. PVE reads a disabled agent as no options at all.
func agentChannel(value string) api.Params {
	agent, _ := agentKeys.Parse(value)
	if delete(agent, "fstrim_cloned_disks"); !agent.Bool("enabled") {
		return nil
	}
	return agent
}

func (p plugger) setUSB(key, value string) error {
	modern := guest.Among(p.Config["ostype"], "l26 win8 win10 win11") && compareMachine(p.runningMachine(p.Config), "7.1") >= 0
	if err := guest.Pluggable(p.allows("usb") && modern); err != nil || value == "" {
		return err
	}
	return p.checkMapped(key, value)
}

// dimmsUpTo returns the first size, in MiB, that whole DIMMs reach at or above memory, and the size of the last DIMM.
func dimmsUpTo(memory int) (total, dimm int) {
	total, dimm = staticMemory, 512
	for count := 0; total < memory; count++ {
		if count > 0 && count%32 == 0 {
			dimm *= 2
		}
		total += dimm
	}
	return total, dimm
}

func (p plugger) setMemory(value string) error {
	have, want := memoryMiB(p.Config["memory"]), memoryMiB(value)
	switch {
	case !p.allows("memory"):
		return guest.ErrStaysPending
	case want == have:
		return nil
	case want < staticMemory:
		return api.FailAt("QemuServer/Memory.pm", 230, "memory can't be lower than 1024 MB")
	case want < have && !p.releasesDevices():
		return api.BadParamf("dimm0", "error unplug memory module")
	}
	// Growing adds DIMMs until there is enough, and shrinking removes them until there is not too much.
	total, dimm := dimmsUpTo(want)
	if want < have && total > want {
		total -= dimm
	}
	if value != "" {
		p.Pending["memory"] = strconv.Itoa(total)
	}
	return nil
}

func differ(a, b api.Params, keys string) bool {
	return slices.ContainsFunc(strings.Fields(keys), func(key string) bool { return a[key] != b[key] })
}

func (p plugger) setNIC(key string, nic api.Params) error {
	old := readNIC(p.Config[key])
	if !differ(old, nic, "model macaddr queues mtu") && old.Has("bridge") && nic.Has("bridge") {
		return guest.FailIf(!p.BridgeExists(nic), "interface %s does not exist", nic["bridge"])
	}
	return guest.Steps(p.needs("network"), func() error { return p.unplug(key) }, func() error {
		if p.BridgeExists(nic) {
			return p.checkMTU(key, nic)
		}
		p.Logf("bridge '%s' does not exist", nic["bridge"])
		return api.Failf("VM %d qmp command 'netdev_add' failed - network script /usr/libexec/qemu-server/pve-bridge-hotplug failed with status 512", p.ID)
	})
}

func (p plugger) setDrive(d guest.Disk) error {
	old := p.Disk(d.Key)
	if d.IsCloudInit() {
		if err := p.writeCloudInit(d); err != nil {
			return err
		}
	}
	switch {
	case !p.Config.Has(d.Key):
	case old.IsCDROM() != d.IsCDROM():
		return api.Failf("unable to change media type")
	case old.IsCDROM() && d.Volume == "none":
		return p.detach(old)
	case old.IsCDROM():
		return nil
	case old.Volume == d.Volume:
		return guest.Pluggable(!differ(old.Options, d.Options, "aio cache discard iothread product queues ro ssd vendor"))
	default:
		if err := guest.Steps(p.needs("disk"), func() error { return p.unplug(d.Key) }, func() error { return p.detach(old) }); err != nil {
			return err
		}
	}
	// PVE activates the volume of a new drive, even of one that has none.
	return guest.First(guest.Pluggable(p.allows("disk") && guest.Numbered(d.Key, "scsi", "virtio")),
		guest.FailIf(d.Volume == "none" || d.Volume == "cdrom", "unable to parse volume ID '%s'", d.Volume))
}

func (p plugger) releasesDevices() bool {
	return p.Life().HasSystem && !p.Life().Paused && !p.Behaviour().HoldsDevices
}

// driveOfRun names a drive of one QEMU process.
type driveOfRun struct {
	pid int
	key string
}

// lostDrives holds the drives that QEMU has closed though the guest kept their controller. The config still has them.
func (v vm) lostDrives() map[driveOfRun]bool {
	lost := core.State[map[driveOfRun]bool](v.Cluster)
	if *lost == nil {
		*lost = map[driveOfRun]bool{}
	}
	return *lost
}

// unplug takes a device away. A PCI device needs the guest's consent; a disk on a shared SCSI controller does not.
func (p plugger) unplug(key string) error {
	family, device := guest.Family(key), key
	drive := driveOfRun{p.Life().PID, key}
	switch {
	case !p.Config.Has(key):
		return nil
	case p.lostDrives()[drive]: // PVE finds no such device, and leaves the controller where it is.
		delete(p.lostDrives(), drive)
		return nil
	case isDrive(key) && slices.Contains(bootDevices(p.Config), key):
		return api.Failf("can't unplug bootdisk '%s'", key)
	case family == "ide", family == "sata":
		return api.Failf("can't unplug device '%s'", key)
	case p.releasesDevices():
		return nil
	case family == "scsi" && p.Config["scsihw"] == "virtio-scsi-single":
		device, p.lostDrives()[drive] = "virtio"+key, true
	case family == "scsi" && !p.Behaviour().HoldsDevices:
		return nil
	}
	return guest.First(p.Sleep(p.Scaled(unplugWait)), api.Failf("error on hot-unplugging device '%s' - still busy in guest?", device))
}
