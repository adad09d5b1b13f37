package guest

import (
	"cmp"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// uses lists the objects that the guest needs once the delta is applied. What a value that is not known yet may keep counts too.
func (d *Delta) uses() (refs []contract.Ref) {
	add := func(kind option.Reference, name string) {
		if name != "" && !option.HasUnknown(name) {
			refs = include(refs, contract.Ref{Kind: kind, Name: name})
		}
	}
	addEntry := func(key, text string) {
		for _, volume := range pve.VolumesIn(key, text) {
			add(contract.RefStorage, volume.Storage())
			switch {
			case option.Bus(key) == "unused":
			case volume.FileContent() != "":
				add(contract.RefFile, string(volume))
			default:
				add(contract.RefVolume, string(volume))
			}
			if d.Phase == Existing && volume.Template() != 0 {
				refs = include(refs, contract.GuestRef(volume.Template()))
			}
			if owner := volume.Owner(); option.Bus(key) != "unused" && owner != 0 && owner != cmp.Or(d.Seen.ID(), d.Want.Get("vm_id").Int()) {
				refs = include(refs, contract.GuestRef(owner))
			}
		}
		if bridge := pve.BridgeIn(key, text); bridge != "" {
			add(contract.RefBridge, bridge)
			add(contract.RefInterface, contract.InterfaceRef(d.Target[KeyNode], bridge).Name)
		}
		kind, name := pve.MappingIn(key, text)
		add(option.Reference(kind), name)
		add(contract.RefCPUModel, pve.CustomCPUIn(key, text))
	}
	for key, text := range d.Target {
		addEntry(key, text)
	}
	for key, text := range d.effective {
		if d.Phase == Existing && (d.DevicesUnknown || namesUnknown(key, d.Target[key])) {
			addEntry(key, text)
		}
	}
	add(contract.RefStorage, d.Want.Get(attributeBackup).Text())
	add(contract.RefPool, d.Target[KeyPool])
	return refs
}

// namesUnknown reports whether the object that an entry names is not known yet.
func namesUnknown(key, text string) bool {
	_, mapping := pve.MappingIn(key, text)
	return option.HasUnknown(string(VolumeOf(text)) + pve.BridgeIn(key, text) + mapping)
}
