package guest

import (
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

func (b *builder) removeDevices() {
	absent := b.Want.Get("absent_devices")
	for _, device := range b.traits.layout.named(b.LastApplied()) {
		if !b.Want.Get(device.Path...).IsNull() {
			continue
		}
		listed, inherited := absent.Has(device.Key), device.Row.Occupies(b.Record.CloneSource, device.Key)
		switch {
		case absent.HasUnknown():
		case inherited && !listed, device.Key == KeyRootDisk:
			b.resetDevice(device)
		case !listed && device.Row.Occupies(b.Target, device.Key) && device.hasVolume() && device.Key == b.Kind.BootDisk(b.Base):
			b.Refuse(device.Path, device.Key+" is the boot disk",
				"Deleting its entry would leave the guest unable to start. To move it to another slot, write moved_from = %q there. To detach it, list it in absent_devices.", device.Key)
		default:
			if device.Row.Occupies(b.Target, device.Key) {
				b.remove(device.Key)
			}
			b.markForDeletion(device)
		}
	}
	for _, key := range absent.Texts() {
		b.remove(key)
	}
}

func (b *builder) remove(key string) {
	delete(b.Target, key)
	b.requests.ours[key] = true
}

// resetDevice resets the options of a device that stays though its entry is gone: one from the template, or a root disk.
func (b *builder) resetDevice(device Device) {
	if !device.Row.Spec.MayBeEmpty && !device.Row.Occupies(b.Target, device.Key) {
		return
	}
	for _, field := range device.Fields() {
		b.enforce(field, false)
	}
	if !device.Row.Spec.MayBeEmpty && device.Key != KeyRootDisk {
		b.WarnOfUpdate(device.Path, "keeps "+device.Key, "It came with the template, so it stays, with the template's options. To remove it, list it in absent_devices.")
	}
}

func (b *builder) keepLastNIC() {
	if b.DevicesUnknown || len(NICKeys(b.Target)) > 0 {
		return
	}
	for _, key := range NICKeys(b.Base) {
		if !b.Want.Get("absent_devices").Has(key) {
			b.Refuse(option.Path{"nics"}, key+" is the last NIC", "Deleting its entry would cut the guest off. If you mean that, list %q in absent_devices.", key)
		}
	}
}

// markForDeletion marks the volume of a removed entry for freeing, if the last apply had on_remove = "delete" there.
func (b *builder) markForDeletion(device Device) {
	prior := b.LastApplied(device.Path...)
	if volume := pve.VolumeID(prior.Get("volume_id").Text()); deletesOnRemove(prior) && b.Owns(volume) {
		b.Record.DeleteAfterDetach = include(b.Record.DeleteAfterDetach, volume)
	}
}

// finishRemovals resumes the removals that a killed apply began. Only the record knows of them, as a refresh drops their entries.
func (b *builder) finishRemovals() {
	for key, disk := range b.Record.Disks {
		if _, attached := b.Base[key]; attached || b.DevicesUnknown || b.traits.HasDeviceAt(b.Want, key) {
			continue
		}
		b.requests.ours[key] = true
		if disk.Delete && b.Owns(disk.volume()) {
			b.Record.DeleteAfterDetach = include(b.Record.DeleteAfterDetach, disk.volume())
		}
	}
	slices.Sort(b.Record.DeleteAfterDetach)
}

func deletesOnRemove(disk option.Value) bool {
	return strings.EqualFold(disk.Get("on_remove").Text(), "delete")
}
