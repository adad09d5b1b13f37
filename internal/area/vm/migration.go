package vm

import (
	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
)

// WhyNotLive implements guest.Kind.
func (k Kind) WhyNotLive(c *guest.Comparison) string {
	effective := c.Seen.Effective()
	for _, key := range c.Current.Keys() {
		volume, props := guest.VolumeOf(c.Current[key]), c.Current.Props(key)
		mirrored := isDrive(key) && !isOptical(c.Current[key]) && volume.Storage() != "" && !c.IsShared(volume.Storage())
		switch {
		case k.NodeBinding(key, c.Current[key]) >= guest.MappedDevice:
			return key + " is a device of the node"
		case key == "amd-sev" || key == "intel-tdx":
			return "its memory is encrypted"
		case key == "vga" && props.Get("", "type") == "virtio-gl":
			return "its display uses the node's graphics card"
		case key == "vga" && props.Get("clipboard") == "vnc":
			return "it shares the clipboard through VNC"
		case mirrored && isIdleEFIDisk(key, c.Current):
			return "it has a local EFI disk, and does not boot with OVMF"
		case mirrored && canReplugSeed(c, key): // It is repaired first.
		case mirrored && isReadOnlySeed(c.Current[key]):
			return "its cloud-init image in " + key + " is read-only until it restarts"
		case mirrored && props.Get("ro") == "1" && guest.VolumeOf(c.Target[key]) == volume:
			return key + " is a read-only disk on a local storage"
		case mirrored && (isClosed(c.Booted, key) || guest.VolumeOf(effective[key]) != volume && closesBeforeUnplugging(key, c.Current)):
			return "it has not released " + key
		}
	}
	return ""
}

// closesBeforeUnplugging reports whether QEMU closes a disk before it asks the guest to give up the disk's own controller.
// If the guest does not, the config goes on naming a disk that QEMU no longer has.
func closesBeforeUnplugging(key string, config option.Config) bool {
	return scsi.Has(key) && config["scsihw"] == "virtio-scsi-single" && driveHotplugs(key, config, "")
}

// movesLive reports whether QEMU can copy the volume in a slot while the VM runs.
func movesLive(key string, current option.Config) bool {
	return key != "tpmstate0" && !isIdleEFIDisk(key, current)
}

// isIdleEFIDisk holds for an EFI disk that QEMU has not opened, and so cannot copy.
func isIdleEFIDisk(key string, current option.Config) bool {
	return key == "efidisk0" && current["bios"] != "ovmf"
}
