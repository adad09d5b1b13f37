package guest

import (
	"fmt"
	"slices"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// volumeRemoval says what becomes of each volume that leaves its slot.
func (d *Draft) volumeRemoval() {
	d.Record.DeleteAfterDetach = slices.DeleteFunc(d.Record.DeleteAfterDetach, func(volume pve.VolumeID) bool {
		gone := d.slotOf(d.Current, volume) == "" && d.slotOf(d.effective, volume) == "" && unusedKey(d.Current, volume) == ""
		return gone || d.slotOf(d.Target, volume) != ""
	})
	for _, key := range d.effective.Keys() {
		volume := VolumeOf(d.effective[key])
		if VolumeOf(d.Target[key]) == volume || option.HasUnknown(d.Target[key]) && IsUnnamed(VolumeOf(d.Target[key])) {
			continue
		}
		device, found := d.traits.layout.deviceAt(d.effective, key)
		switch to := d.slotOf(d.Target, volume); {
		case !found || !device.hasVolume():
		case to != "":
			d.listAction("Move the disk in "+key+" to "+to, string(volume)+" keeps its data")
			d.WarnOfUpdate(device.Path, "will have the disk in "+key+" moved to "+to, "The guest sees it go and come back as another device, with its data.")
		case slices.Contains(d.Record.DeleteAfterDetach, volume):
			d.refuseIfProtected(device.Path, key)
			d.announceDeletion(device.Path, volume, key)
		default:
			d.refuseIfProtected(device.Path, key)
			d.announceDetach(device, volume)
		}
	}
	for _, volume := range d.Record.DeleteAfterDetach {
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
	d.listAction("Detach "+device.Key, fate)
	detail := fate + "."
	if device.has("volume") {
		detail += fmt.Sprintf(" To attach it again, write volume = %q.", volume)
	}
	d.WarnOfUpdate(device.Path, "will have "+device.Key+" detached", detail)
}

func (d *Draft) announceDeletion(path option.Path, volume pve.VolumeID, was string) {
	d.listAction("Delete "+string(volume), "the data of "+was+" is lost")
	d.WarnOfUpdate(path, "will lose the data of "+was, fmt.Sprintf(`%s is deleted, because its entry had on_remove = "delete".`, volume))
	d.NeedOn(path, "/storage/"+volume.Storage(), pve.DatastoreAllocateSpace)
	d.refs = append(d.refs, ref{Ref: contract.Ref{Kind: refNotInSnapshot, Name: string(volume)}, path: path})
}

func (d *Draft) refuseIfProtected(path option.Path, key string) {
	if d.Phase == Existing && !d.DevicesUnknown && d.Current[KeyProtection] == "1" && d.Target[KeyProtection] == "1" {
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

// predictNewNames makes the volume ids unknown that renamed selects.
func (d *Draft) predictNewNames(renamed func(pve.VolumeID) bool) {
	d.Predict(func(outcome option.Config) {
		for key, drive := range outcome {
			if volume := VolumeOf(drive); d.traits.layout.holdsData(outcome, key) && volume.Storage() != "" && !IsUnnamed(volume) && renamed(volume) {
				outcome[key] = outcome.Props(key).With(UnnamedOn(volume.Storage()), "").With(volume.Format(), "format").String()
			}
		}
	})
}
