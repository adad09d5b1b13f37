package vm

import (
	"regexp"
	"slices"

	"terraform.local/pve/proxmox/internal/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// cloudInitVolume matches PVE's own cloud-init drive, and the request for a new one.
var cloudInitVolume = regexp.MustCompile(`[:/](vm-\d+-)?cloudinit(\.[a-z0-9]+)?$`)

func isCloudInit(drive string) bool {
	return cloudInitVolume.MatchString(string(guest.VolumeOf(drive)))
}

func isCDROM(drive string) bool {
	return pve.ParseProps(drive).Get("media") == "cdrom" && !isCloudInit(drive)
}

func isDisk(drive string) bool { return !isCDROM(drive) && !isCloudInit(drive) }

func inFamilies(families []option.Family, slot string) bool {
	return slices.ContainsFunc(families, func(f option.Family) bool { return f.Has(slot) })
}

// firstDrive returns the first slot, in PVE's boot ranking, whose drive passes the test.
func firstDrive(config option.Config, test func(drive string) bool) string {
	keys := config.Keys()
	for _, family := range diskSlots {
		for _, key := range keys {
			if family.Has(key) && test(config[key]) {
				return key
			}
		}
	}
	return ""
}

func cloudInitSlot(config option.Config, _ string) option.Value {
	return option.OrNull(firstDrive(config, isCloudInit))
}

func cloudInitStorage(config option.Config, _ string) option.Value {
	return guest.StorageOf(config[firstDrive(config, isCloudInit)])
}
