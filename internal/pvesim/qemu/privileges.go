package qemu

import (
	"cmp"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

// keysByPrivilege lists the keys, or families of keys, that each privilege covers. Any other key is root's.
var keysByPrivilege = map[string]string{
	"VM.Config.CPU":     "cores cpu runningcpu cpulimit cpuunits numa smp sockets vcpus",
	"VM.Config.Memory":  "memory balloon shares allow-ksm",
	"VM.Config.HWType":  "acpi hotplug kvm machine runningmachine scsihw smbios tablet vga watchdog audio rng",
	"VM.Config.Options": "agent autostart bios description keyboard localtime migrate_downtime migrate_speed name onboot ostype protection reboot startdate startup tdf template",
	"VM.PowerMgmt":      "freeze",
	"VM.Config.Disk":    "boot bootdisk vmstatestorage",
	"VM.Config.Network": "net running-nets-host-mtu",
}

func isCloudInitKey(key string) bool {
	return guest.Among(key, cloudInitKeys) || guest.Numbered(key, "ipconfig")
}

// checkKeys fails unless the caller may set or delete the keys, whatever their values.
func (v vm) checkKeys(pool string, keys []string) error {
	if v.IsRoot() {
		return nil
	}
	return guest.Each(keys, func(key string) error {
		switch {
		case isDrive(key), key == "tags", guest.Numbered(key, "unused", "serial", "usb", "hostpci", "virtiofs"):
			return nil
		case isCloudInitKey(key):
			return v.CheckGuestAny(v.ID, pool, "VM.Config.Cloudinit", "VM.Config.Network")
		case key == "vmstate":
			return v.CheckGuest(v.ID, pool, "VM.Config.Disk", "VM.PowerMgmt")
		}
		for privilege, covered := range keysByPrivilege {
			if !guest.Among(guest.Family(key), covered) {
				continue
			}
			if err := v.CheckGuest(v.ID, pool, privilege); err != nil || key != "startup" {
				return err
			}
			return v.Check("/", "Sys.Modify")
		}
		return api.Failf("only root can set '%s' config", key)
	})
}

// checkDevice fails unless the caller may set or remove a device with that value.
// The verb is how the refusal of a real serial port names the attempt.
func (v vm) checkDevice(pool, key, value, verb string) error {
	if v.IsRoot() {
		return nil
	}
	hardware := v.CheckGuest(v.ID, pool, "VM.Config.HWType")
	switch guest.Family(key) {
	case "serial":
		return guest.First(guest.FailIf(value != "socket", "only root can %s '%s' config for real devices", verb, key), hardware)
	case "usb", "rng":
		return guest.First(hardware, v.checkMapping(key, value))
	case "virtiofs":
		return guest.First(v.CheckGuest(v.ID, pool, "VM.Config.Disk"), v.checkMapping(key, value))
	case "hostpci":
		if err := guest.First(v.checkMapping(key, value), hardware); err != nil || !guest.ReadProps(value, "host").Has("romfile") {
			return err
		}
		return api.BadParamf(key, "only root@pam can set 'romfile' option")
	}
	return nil
}

// checkMapping fails unless the caller may use the host's resource behind a device.
func (v vm) checkMapping(key, value string) error {
	if v.IsRoot() {
		return nil
	}
	device := guest.ReadProps(value, "host")
	switch family := guest.Family(key); {
	case family == "rng" && strings.Contains(value, "/dev/hwrng"):
		return v.Check("/mapping/hwrng", "Mapping.Use")
	case family == "virtiofs":
		return v.Check("/mapping/dir/"+guest.ReadProps(value, "dirid")["dirid"], "Mapping.Use")
	case family != "usb" && family != "hostpci", family == "usb" && strings.EqualFold(device["host"], "spice"):
		return nil
	case device.Has("host"):
		return api.Failf("only root can set '%s' config for %s devices", key, map[string]string{"usb": "real", "hostpci": "non-mapped"}[family])
	case !device.Has("mapping"):
		return api.Failf("either 'host' or 'mapping' must be set.")
	default:
		return v.Check("/mapping/"+strings.TrimPrefix(family, "host")+"/"+device["mapping"], "Mapping.Use")
	}
}

// checkDrive fails unless the caller may set or remove a drive of that kind.
func (v vm) checkDrive(d guest.Disk) error {
	switch {
	case d.IsCloudInit():
		return v.Need("VM.Config.Cloudinit", "VM.Config.CDROM")
	case d.IsCDROM():
		return v.Need("VM.Config.CDROM")
	}
	return v.Need("VM.Config.Disk")
}

// checkStorages fails unless the caller may use each storage and volume that a request names.
func (v vm) checkStorages(p api.Params, workingStorage string) error {
	if err := guest.Each(requestDrives(p), func(d guest.Disk) error {
		return guest.First(v.checkVolume(d), v.checkImportSource(d, workingStorage))
	}); err != nil {
		return err
	}
	if err := guest.Each(guest.KeysOf(p, "unused"), func(key string) error {
		return v.CheckVolumeAccess(v.ID, guest.ReadDisk(key, p[key]).Volume, "images")
	}); err != nil || !p.Has("vmstatestorage") {
		return err
	}
	return v.NeedSpace(p["vmstatestorage"])
}

func (v vm) checkVolume(d guest.Disk) error {
	switch {
	case d.Volume == "none", asksForCloudInit(d):
		return nil
	case d.IsCDROM() && d.Volume == "cdrom":
		return v.Check("/", "Sys.Console")
	case !d.IsCDROM() && d.IsNew():
		storage, err := v.Storage(d.Storage())
		if err := guest.First(v.NeedSpace(d.Storage()), err); err != nil || storage.Holds("images") {
			return err
		}
		return guest.NoImages(storage.ID)
	}
	if err := v.CheckVolumeAccess(v.ID, d.Volume, ""); err != nil {
		return err
	}
	if name, err := v.ParseVolume(d.Volume); err == nil && !guest.Among(name.Content, "images iso") {
		return api.BadParamf(d.Key, "content type needs to be 'images' or 'iso'")
	}
	return nil
}

func (v vm) checkImportSource(d guest.Disk, workingStorage string) error {
	source := d.Options["import-from"]
	if source == "" {
		return nil
	}
	if strings.HasPrefix(source, "/") {
		return v.CheckVolumeAccess(v.ID, source, "")
	}
	name, err := v.ParseVolume(source)
	switch {
	case err != nil:
		return err
	case !guest.Among(name.Content, "images import"):
		return api.BadParamf(d.Key, "%s has wrong type '%s' - needs to be 'images' or 'import'", source, name.Content)
	case name.Owner != 0:
		return v.Other(name.Owner).Need("VM.Clone")
	case strings.HasPrefix(name.Format, "ova+"):
		working, err := v.Storage(cmp.Or(workingStorage, name.Storage.ID))
		if err != nil {
			return err
		}
		if !working.Holds("images") || !working.FileBased() {
			param := d.Key
			if workingStorage != "" {
				param = "import-working-storage"
			}
			return api.BadParamf(param, "import working storage '%s' does not support 'images' content type or is not file based.", working.ID)
		}
		if err := v.NeedSpace(working.ID); err != nil {
			return err
		}
	}
	return v.CheckVolumeAccess(v.ID, source, "")
}
