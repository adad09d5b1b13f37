package guest

import (
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// This file is about the volumes that the attribute `volume` names. A move or a migration gives
// one of the guest's own another name, which must not be taken for another volume, nor the reverse.

// holdsNamed reports whether the target has the named volume under a key, and records that.
func (b *builder) holdsNamed(key string, named pve.VolumeID) bool {
	have, known := VolumeOf(b.Target[key]), b.Record.Disks[key]
	if !isSpelling(named, have) {
		return named == known.Attached && b.Owns(named) && !known.Exchanged
	}
	if have == VolumeOf(b.effective[key]) {
		known.Attached, known.Exchanged = named, false
		b.Record.Disks[key] = known
	}
	return true
}

// isSpelling reports whether a name is the volume's id, or the path that Proxmox has turned into that id.
func isSpelling(named, volume pve.VolumeID) bool {
	_, file, _ := strings.Cut(string(volume), ":")
	return named == volume || named.Storage() == "" && volume.Storage() != "" && strings.HasSuffix(string(named), "/"+file)
}

// isExchanged reports whether the volume that a slot has now is not the one that it had before under a new name.
func isExchanged(traits *Traits, before, now Observed, was, is pve.VolumeID) bool {
	if was == "" || was == is {
		return false
	}
	kept := unusedKey(now.Current, was) != ""
	for key, drive := range now.Current {
		// A migration may give two volumes each other's names.
		kept = kept || traits.IsDrive(key) && VolumeOf(drive) == was && before.Process.Node == now.Process.Node
	}
	return kept || is.Owner() != now.ID()
}

// attach puts an existing volume into a device, which keeps its options.
func (b *builder) attach(device Device, volume pve.VolumeID) {
	key := device.Key
	if _, occupied := b.Target[key]; !occupied { // The apply has emptied the slot for it.
		b.Target[key] = b.Record.Disks[key].Drive
	}
	b.Target[key] = b.Target.Props(key).With(string(volume), "").Without("size", "format").String()
	b.found.refs = append(b.found.refs, ref{kind: contract.RefVolume, name: string(volume), path: device.Path.Child("volume"), size: b.Want.Get(device.Path...).Get("size").Size()})
	if volume.Storage() == "" && !option.HasUnknown(string(volume)) {
		b.NeedRoot(device.Path.Child("volume"), "Attach a volume of a storage instead.")
		return
	}
	b.PredictGenerated(key, "size")
	if !isUnnamed(volume) {
		b.moveAndGrow(device)
	}
}
