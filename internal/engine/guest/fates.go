package guest

import (
	"fmt"
	"slices"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// announceFates says what becomes of each volume that leaves its slot.
func (d *Draft) announceFates() {
	d.Record.Doomed = slices.DeleteFunc(d.Record.Doomed, func(volume pve.VolumeID) bool {
		gone := d.slotOf(d.Current, volume) == "" && d.slotOf(d.effective, volume) == "" && unusedKey(d.Current, volume) == ""
		return gone || d.slotOf(d.Target, volume) != ""
	})
	for _, key := range d.effective.Keys() {
		volume := VolumeOf(d.effective[key])
		if VolumeOf(d.Target[key]) == volume || IsUnknown(d.Target[key]) && IsFuture(VolumeOf(d.Target[key])) {
			continue
		}
		device, found := d.traits.layout.deviceAt(d.effective, key)
		switch to := d.slotOf(d.Target, volume); {
		case !found || !device.hasVolume():
		case to != "":
			d.Announce("Move the disk in "+key+" to "+to, string(volume)+" keeps its data")
			d.Warn(device.Path, "will have the disk in "+key+" moved to "+to, "The guest sees it go and come back as another device, with its data.")
		case slices.Contains(d.Record.Doomed, volume):
			d.refuseIfProtected(device.Path, key)
			d.announceDeletion(device.Path, volume, key)
		default:
			d.refuseIfProtected(device.Path, key)
			d.announceDetach(device, volume)
		}
	}
	for _, volume := range d.Record.Doomed {
		if d.slotOf(d.effective, volume) == "" {
			d.announceDeletion(nil, volume, "a removed disk")
		}
	}
	d.guardUnknownDisks()
}

func (d *Draft) announceDetach(device Device, volume pve.VolumeID) {
	fate := string(volume) + " keeps its data"
	if d.Owns(volume) {
		fate += " until the guest is destroyed"
	}
	d.Announce("Detach "+device.Key, fate)
	detail := fate + "."
	if device.has("volume") {
		detail += fmt.Sprintf(" To attach it again, write volume = %q.", volume)
	}
	d.Warn(device.Path, "will have "+device.Key+" detached", detail)
}

func (d *Draft) announceDeletion(path option.Path, volume pve.VolumeID, was string) {
	d.Announce("Delete "+string(volume), "the data of "+was+" is lost")
	d.Warn(path, "will lose the data of "+was, fmt.Sprintf(`%s is deleted, because its entry had on_remove = "delete".`, volume))
	d.NeedOn(path, "/storage/"+volume.Storage(), pve.DatastoreAllocateSpace)
	d.refs = append(d.refs, ref{Ref: contract.Ref{Kind: refUnsnapped, Name: string(volume)}, path: path})
}

func (d *Draft) refuseIfProtected(path option.Path, key string) {
	if d.Phase == Existing && !d.Vague && d.Current[KeyProtection] == "1" && d.Target[KeyProtection] == "1" {
		d.Refuse(path, key+" cannot be removed while protection is on", "Set protection = false, in the same apply or before it.")
	}
}

// guardUnknownDisks keeps a plan that cannot show a deletion from leading to one.
func (d *Draft) guardUnknownDisks() {
	name := d.traits.DiskMap
	if !d.Want.Get(name).IsUnknown() {
		return
	}
	for _, slot := range d.prior.Get(name).Names() {
		if deletesOnRemove(d.prior.Get(name, slot)) {
			d.Refuse(option.Path{name}, "the slots of "+name+" are not known yet",
				`%s has on_remove = "delete", and this plan cannot tell whether it stays. Use slots that are known at plan time, or apply what they depend on first, with -target.`, slot)
		}
	}
}

// guardTemplate refuses what PVE cannot turn into a template, or would damage in doing so.
func (d *Draft) guardTemplate() {
	path := option.Path{KeyTemplate}
	if d.Phase == Existing && d.Current[keySnapshot] != "" {
		d.Refuse(path, "a guest with snapshots cannot become a template", "Delete its snapshots first.")
	}
	for _, key := range d.Target.Keys() {
		volume := VolumeOf(d.Target[key])
		if d.traits.layout.holdsData(d.Target, key) && volume.Storage() != "" && !d.Owns(volume) {
			d.Refuse(path, "a template cannot hold "+string(volume),
				"The volume in %s is not the guest's own, and Proxmox would rename it and make it read-only. Remove that disk.", key)
		}
	}
}

// foreseeNewNames makes the volume ids unknown that renamed selects.
func (d *Draft) foreseeNewNames(renamed func(pve.VolumeID) bool) {
	d.Foresee(func(outcome option.Config) {
		for key, drive := range outcome {
			if volume := VolumeOf(drive); d.traits.layout.holdsData(outcome, key) && volume.Storage() != "" && !IsFuture(volume) && renamed(volume) {
				outcome[key] = outcome.Props(key).With(volume.Storage()+":"+option.UnknownText, "").With(volume.Format(), "format").String()
			}
		}
	})
}
