package vm

import (
	"slices"

	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
)

// Effect implements guest.Kind.
func (Kind) Effect(change guest.Change, current, target option.Config) guest.Effect {
	switch {
	case change.Key == guest.KeyBoot && onlyDropsAbsent(current, target), onlyRepairsSeed(current[change.Key], target[change.Key]):
		return guest.Irrelevant
	case isLive(change, current, target):
		return guest.AtOnce
	}
	return guest.AtRestart
}

// hotplugs reports whether the running VM hot-plugs a feature. The hotplug option in effect decides, not a pending one.
func hotplugs(current option.Config, feature option.Plug) bool {
	return feature == option.Live || feature != "" && read(current, "hotplug").Has(string(feature))
}

func isLive(change guest.Change, current, target option.Config) bool {
	switch key := change.Key; {
	case isDrive(key) && (change.Whole || change.Row == nil):
		return driveHotplugs(key, current, target[key])
	case guest.NICSlots[0].Has(key) && (current.Props(key).Get("bridge") == "" || target.Props(key).Get("bridge") == ""):
		return hotplugs(current, plugNetwork) // Without a bridge, any change plugs the card anew.
	case key == keyPassword:
		return true
	case key == "balloon":
		return (current[key] == "0") == (target[key] == "0")
	case key == "hotplug":
		return !slices.ContainsFunc([]option.Config{current, target}, func(c option.Config) bool { return hotplugs(c, plugCPU) || hotplugs(c, plugMemory) })
	case key == "agent" && (current[key] == "" || target[key] == ""):
		return false
	case key == "agent" && !hasAgent(current) && !hasAgent(target):
		return true
	case option.Bus(key) == "usb" && !slices.Contains([]string{"l26", "win8", "win10", "win11"}, current["ostype"]):
		return false
	}
	return hotplugs(current, change.Plug())
}

// driveHotplugs reports whether a running VM takes the drive into a slot at once. An empty drive is a removal.
func driveHotplugs(key string, current option.Config, drive string) bool {
	old, occupied := current[key]
	if occupied && isOptical(old) && isOptical(drive) {
		return true
	}
	if volume := guest.VolumeOf(drive); volume == "none" || volume == "cdrom" { // Proxmox tries to activate that as a volume.
		return false
	}
	pluggable := (scsi.Has(key) || virtio.Has(key)) && hotplugs(current, plugDisk)
	return pluggable && !(occupied && slices.Contains(bootOrder(current), key))
}
