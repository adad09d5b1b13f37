package vm

import (
	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// checkLUNs says what attaching an iSCSI LUN takes, and refuses to grow one that is attached.
func checkLUNs(d *guest.Draft) {
	for _, slot := range d.Want.Get("disks").Names() {
		volume, path := guest.VolumeOf(d.Target[slot]), option.Path{"disks", slot}
		if !volume.IsLUN() {
			continue
		}
		if d.Changes(slot) { // No guest owns it.
			d.NeedOn(path, "/storage/"+volume.Storage(), pve.DatastoreAllocate)
		}
		have, known := option.ParseStoredSize(d.Target.Props(slot).Get("size"))
		if want := d.Want.Get(path...).Get("size"); known && want.IsSet() && have < want.Size() {
			d.Refuse(path.Child("size"), slot+" cannot be "+want.Size().String()+", as its LUN is "+have.String(), guest.LUNAdvice)
		}
	}
}
