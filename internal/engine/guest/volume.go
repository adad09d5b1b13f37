package guest

import (
	"regexp"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// allocation matches what asks Proxmox for a new volume: a storage and a size in GiB.
var allocation = regexp.MustCompile(`^[^/:]+:\d+(\.\d+)?$`)

// VolumeOf returns the volume in a drive string. Manager.normalize has made it the item without a name.
func VolumeOf(drive string) pve.VolumeID { return pve.VolumeID(pve.ParseProps(drive).Get("")) }

// isUnnamed reports whether the volume has yet to get its name.
func isUnnamed(volume pve.VolumeID) bool {
	return allocation.MatchString(string(volume)) || option.HasUnknown(string(volume))
}

// UnnamedOn returns the planned id of a volume on a storage, whose name Proxmox has yet to choose.
func UnnamedOn(storage string) string { return storage + ":" + option.Unknown().PlannedText() }

func volumeID(config option.Config, key string) option.Value {
	volume := VolumeOf(config[key])
	if isUnnamed(volume) {
		return option.Unknown()
	}
	return option.OrNull(string(volume))
}

func volumeStorage(config option.Config, key string) option.Value { return StorageOf(config[key]) }

// StorageOf returns the storage of a drive's volume, and null for a path on the node.
func StorageOf(drive string) option.Value {
	storage, _, found := strings.Cut(string(VolumeOf(drive)), ":")
	if v := option.FromPlanned(storage); v.IsUnknown() || found && !strings.HasPrefix(storage, "/") {
		return v
	}
	return option.Null()
}

func volumeFormat(config option.Config, key string) option.Value {
	switch volume := VolumeOf(config[key]); {
	case isUnnamed(volume):
		return option.FromPlanned(config.Props(key).Get("format")).Or(option.Unknown())
	case volume.Storage() != "":
		return option.Of(volume.Format())
	}
	return option.Null()
}

func volumeSize(config option.Config, key string) option.Value {
	text := config.Props(key).Get("size")
	if size, ok := option.ParseStoredSize(text); ok && size > 0 {
		return option.Of(size.String())
	}
	if option.HasUnknown(text) {
		return option.Unknown()
	}
	return option.Null()
}

// cannotGrow reports whether a drive of the guest with an id is a volume of a storage that only its owner can grow.
func (t *Traits) cannotGrow(key, drive string, id int) bool {
	volume := VolumeOf(drive)
	return !t.GrowsOthersVolumes && t.IsDrive(key) && volume.Storage() != "" && !isUnnamed(volume) && volume.Owner() != id
}

// unusedKey returns the key under which the config lists a detached volume, or "".
func unusedKey(config option.Config, volume pve.VolumeID) string {
	for key, value := range config {
		if option.Bus(key) == "unused" && VolumeOf(value) == volume {
			return key
		}
	}
	return ""
}
