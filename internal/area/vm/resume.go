package vm

import (
	"slices"

	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
)

// resumeCloudInit makes the notes again that a killed edit of the cloud_init block had made.
func resumeCloudInit(d *guest.Draft, block option.Value) {
	if block.IsNull() && d.LastApplied(cloudInitPath...).IsNull() {
		return
	}
	notes := &d.Record.Notes
	for key, text := range d.Former {
		if isDrive(key) && (carriesCloudInit(text) || carriesCloudInit(d.Base[key])) {
			d.Record.ClaimPending(key)
		}
		if isCloudInitKey(key) && block.IsSet() && firstDrive(d.Base, isCloudInit) != "" {
			notes.CloudInitStale = true
		}
	}
	slot := firstDrive(d.Former, carriesCloudInit)
	if slot == "" || !block.IsSet() || firstDrive(d.Base, carriesCloudInit) != "" {
		return
	}
	// The old drive is out, and the new one is not in yet.
	tag, wasSeed := tagOf(d.Former[slot])
	notes.CloudInitStorage = cloudInitStorage(d.Former, "").Text()
	if ejected := guest.VolumeOf(d.Base[slot]) == "none"; (ejected || wasSeed && isInline(block)) && !traits().HasDeviceAt(d.Want, slot) {
		notes.CloudInitSlot, notes.CloudInitGeneration = slot, tag.generation
	}
}

// undisturbedOrder returns the boot order as it was before a killed apply moved disks or wrote CD-ROM drives.
// Proxmox drops the slots of the former, and appends the latter.
func undisturbedOrder(d *guest.Draft, order []string) []string {
	_, changed := d.Former[guest.KeyBoot]
	if changed && d.ResumesMove && !d.WasWritten(bootPath) {
		return bootOrder(d.Former)
	}
	for ; changed && len(order) > 0; order = order[:len(order)-1] {
		slot := order[len(order)-1]
		_, written := d.Former[slot]
		ours := d.Want.Get("cdroms", slot).IsSet() || d.Want.Get(cloudInitPath...).IsSet() && carriesCloudInit(d.Target[slot])
		if !written || !ours || slices.Contains(bootOrder(d.Former), slot) {
			break
		}
	}
	return order
}
