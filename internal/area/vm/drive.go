package vm

import (
	"regexp"
	"slices"

	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// cloudInitVolume matches Proxmox's own cloud-init drive, and the request for a new one.
var cloudInitVolume = regexp.MustCompile(`[:/](vm-\d+-)?cloudinit(\.[a-z0-9]+)?$`)

func isCloudInit(drive string) bool {
	return cloudInitVolume.MatchString(string(guest.VolumeOf(drive)))
}

// carriesCloudInit reports whether the drive is Proxmox's cloud-init drive or our seed.
func carriesCloudInit(drive string) bool { return isCloudInit(drive) || isSeed(drive) }

// isOptical reports whether the guest sees a CD-ROM drive, whose medium can change at any time.
func isOptical(drive string) bool {
	return pve.ParseProps(drive).Get("media") == "cdrom" || isCloudInit(drive)
}

func isCDROM(drive string) bool { return isOptical(drive) && !carriesCloudInit(drive) }

func isDisk(drive string) bool { return !isOptical(drive) && !isSeed(drive) }

func isDrive(key string) bool {
	return inFamilies(diskSlots, key) || key == keyEFIDisk || key == "tpmstate0"
}

func inFamilies(families []option.Family, slot string) bool {
	return slices.ContainsFunc(families, func(f option.Family) bool { return f.Has(slot) })
}

// firstDrive returns the first slot, in Proxmox's boot ranking, whose drive passes the test.
func firstDrive(config option.Config, test func(drive string) bool) string {
	for _, family := range diskSlots {
		for number := range family.Count {
			if drive, present := config[family.Slot(number)]; present && test(drive) {
				return family.Slot(number)
			}
		}
	}
	return ""
}

// keySlotUnknown is present in a planned config while the place of the cloud-init drive is not known.
const keySlotUnknown = ":cloudinit"

func cloudInitSlot(config option.Config, _ string) option.Value {
	if config[keySlotUnknown] != "" {
		return option.Unknown()
	}
	return option.OrNull(firstDrive(config, carriesCloudInit))
}

// cloudInitStorage is null for a seed in an ISO image, which lives wherever such images can.
func cloudInitStorage(config option.Config, _ string) option.Value {
	drive := config[firstDrive(config, carriesCloudInit)]
	switch {
	case config[keySlotUnknown] != "":
		return option.Unknown()
	case isSeed(drive) && isOptical(drive):
		return option.Null()
	}
	return guest.StorageOf(drive)
}
