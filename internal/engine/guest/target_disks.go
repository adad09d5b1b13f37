package guest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// extent is the largest step to which a storage rounds a size up.
const extent = 4 * option.MiB

// Fits reports whether a volume has the wanted size, give or take its storage's rounding.
func Fits(have, want option.Size) bool { return have >= want && have <= (want+extent-1)/extent*extent }

// slotOf returns the key under which a config has a volume attached, or "".
func (d *Draft) slotOf(config option.Config, volume pve.VolumeID) string {
	for _, key := range config.Keys() {
		if volume != "" && d.traits.IsDrive(key) && VolumeOf(config[key]) == volume {
			return key
		}
	}
	return ""
}

func (d *Draft) isElsewhere(volume pve.VolumeID, key string) bool {
	return d.slotOf(d.Target, volume) != "" && d.slotOf(d.Target, volume) != key
}

// relocateDisks puts each volume that changes its slot into the new one. A
// move is pinned in the record, as its old slot tells nothing once it is empty.
func (d *Draft) relocateDisks(devices []Device) {
	for key := range d.Record.Moving {
		if !d.traits.HasDeviceAt(d.Want, key) {
			delete(d.Record.Moving, key)
		}
	}
	disks := cloneMap(d.Record.Disks)
	for _, device := range devices {
		if from := d.moveSource(device, disks); from != "" {
			d.Renamed[from] = device.Key
			d.Record.Moving[device.Key] = d.adaptToBus(device, d.driveOf(from, disks))
		}
	}
	origin := d.Record.CloneSource.Clone()
	for from := range d.Renamed {
		d.Record.Disks[from] = Disk{From: d.Want.Get(d.traits.DiskMap, from, "moved_from").Text()}
		delete(d.Record.CloneSource, from)
	}
	for from, key := range d.Renamed {
		disk := disks[from]
		disk.Drive, disk.From = d.Record.Moving[key], d.Want.Get(d.traits.DiskMap, key, "moved_from").Text()
		d.Record.Disks[key] = disk
		if text, inherited := origin[from]; inherited {
			d.Record.CloneSource[key] = text
		}
		d.inheritWritten(from, key)
	}
	for _, drive := range d.Record.Moving {
		if from := d.slotOf(d.Target, VolumeOf(drive)); from != "" {
			d.remove(from)
		}
	}
	for _, key := range d.Record.Moving.Keys() {
		if other := d.Target[key]; d.traits.layout.holdsData(d.Target, key) && !d.DevicesUnknown {
			d.Refuse(option.Path{d.traits.DiskMap, key, "moved_from"}, key+" is occupied",
				"It holds %s. Move that disk to another slot with moved_from too, or detach it in an apply of its own first.", VolumeOf(other))
		}
		d.Target[key] = d.Record.Moving[key]
		d.PredictGenerated(key, "size")
	}
}

// moveSource returns the slot from which a volume begins to move into the device, or "".
func (d *Draft) moveSource(device Device, disks map[string]Disk) string {
	want := d.Want.Get(device.Path...)
	if _, moving := d.Record.Moving[device.Key]; moving || !device.has("moved_from") || !want.IsSet() {
		return ""
	}
	_, occupied := d.Base[device.Key]
	from := want.Get("moved_from")
	switch {
	case from.IsUnknown():
		d.Refuse(device.Path.Child("moved_from"), "moved_from of "+device.Key+" is not known yet", "It decides which volume the slot holds, so write it as a constant.")
		return ""
	case from.IsSet() && from.Text() != disks[device.Key].From && !(occupied && d.IsAdopted()):
		// At birth only a template's disks are there to be moved.
		if d.driveOf(from.Text(), disks) != "" && (d.Phase == Existing || d.Base[from.Text()] != "" && d.Record.CloneSource[from.Text()] != "") {
			return from.Text()
		}
		// There is nothing to move, and a disk that later takes that slot is not meant.
		disk := d.Record.Disks[device.Key]
		disk.From = from.Text()
		d.Record.Disks[device.Key] = disk
	}
	// The volume may also be named, or be one that somebody moved by hand.
	volume := pve.VolumeID(want.Get("volume").Text())
	if volume == "" && !occupied && d.Renamed[device.Key] == "" {
		volume = disks[device.Key].volume()
	}
	if at := d.slotOf(d.Base, volume); at != "" && at != device.Key && !occupied && !d.traits.HasDeviceAt(d.Want, at) {
		return at
	}
	return ""
}

// driveOf returns the disk in a slot, or the one that was there until somebody detached it.
func (d *Draft) driveOf(key string, disks map[string]Disk) string {
	switch volume := disks[key].volume(); {
	case d.traits.layout.holdsData(d.Base, key):
		return d.Base[key]
	case volume != "" && (VolumeOf(d.Current[key]) == volume || unusedKey(d.Base, volume) != ""):
		return disks[key].Drive
	}
	return ""
}

// adaptToBus drops the options that the device's bus does not have.
func (d *Draft) adaptToBus(device Device, drive string) string {
	config := option.Config{device.Key: drive}
	for _, field := range device.Fields() {
		if field.IsPlain() && !field.Row.FitsBus(device.Key) {
			field.WriteRaw(config, "")
		}
	}
	return config[device.Key]
}

// inheritWritten lets a line that is deleted along with a move be reset like any other.
func (d *Draft) inheritWritten(from, to string) {
	prefix := d.traits.DiskMap + "."
	for _, path := range d.Record.Written {
		if rest, found := strings.CutPrefix(path, prefix+from+"."); found {
			d.Record.Written = include(d.Record.Written, prefix+to+"."+rest)
		}
	}
}

// targetVolume gives a device its volume, and reports whether it could.
func (d *Draft) targetVolume(device Device, fresh bool) bool {
	want, key := d.Want.Get(device.Path...), device.Key
	have, known := VolumeOf(d.Target[key]), d.Record.Disks[key]
	named := pve.VolumeID(want.Get("volume").Text())
	switch {
	case want.Get("volume").IsUnknown():
		d.attach(device, pve.VolumeID(option.Unknown().PlannedText()))
	// A volume that was attached by name may have been renamed since, by a move or a migration.
	case named != "" && named != have && (fresh || named != known.Attached && !d.Sent[key]):
		if d.isElsewhere(named, key) {
			d.Refuse(device.Path.Child("volume"), string(named)+" is attached at "+d.slotOf(d.Target, named),
				"One volume in two slots would be corrupted. Delete the other entry, and the disk moves here.")
			return false
		}
		d.attach(device, named)
	case !fresh:
		d.moveAndGrow(device)
	case known.Drive != "" && unusedKey(d.Target, known.volume()) != "":
		d.Target[key] = known.Drive
		d.moveAndGrow(device)
		d.listAction("Attach "+string(known.volume())+" at "+key+" again", "it was detached outside this configuration")
	default:
		return d.allocate(device)
	}
	return true
}

func (d *Draft) attach(device Device, volume pve.VolumeID) {
	key := device.Key
	d.Target[key] = d.Target.Props(key).With(string(volume), "").Without("size", "format").String()
	d.refs = append(d.refs, ref{
		Ref: contract.Ref{Kind: contract.RefVolume, Name: string(volume)}, path: device.Path.Child("volume"), size: d.Want.Get(device.Path...).Get("size").Size(),
	})
	if volume.Storage() == "" && !option.HasUnknown(string(volume)) {
		d.NeedRoot(device.Path.Child("volume"), "Attach a volume of a storage instead.")
		return
	}
	d.PredictGenerated(key, "size")
	if !IsUnnamed(volume) {
		d.moveAndGrow(device)
	}
}

func (d *Draft) allocate(device Device) bool {
	want, key := d.Want.Get(device.Path...), device.Key
	storage := want.Get("storage").Or(d.PinDefaultStorage())
	source, size := want.Get("import_from"), want.Get("size")
	switch {
	case d.DevicesUnknown && storage.IsNull():
		storage = option.Unknown()
	case storage.IsNull():
		d.Refuse(device.Path, key+" needs a storage", "The guest has no volume there yet, and no boot disk whose storage it could share. Set storage.")
		return false
	}
	if device.has("size") && size.IsNull() && source.IsNull() && !d.cloneSourceUnread() {
		d.Refuse(device.Path, key+" needs a size", "The guest has no volume there yet. Set size for a blank one, or volume to attach one that exists.")
		return false
	}
	amount := "1" // PVE knows the size of an EFI disk or a TPM's state.
	switch {
	case !source.IsNull():
		amount = "0"
	case device.has("size"):
		amount = size.Size().InGiB()
	}
	props := pve.Props{}.With(storage.PlannedText()+":"+amount, "")
	for sub, v := range map[string]option.Value{"format": want.Get("format"), "import-from": source, "import-working-storage": want.Get("import_working_storage")} {
		if !v.IsNull() {
			props = props.With(v.PlannedText(), sub)
		}
	}
	slices.SortFunc(props, func(a, b pve.Prop) int { return cmp.Compare(a.Name, b.Name) })
	if format := props.Get("format"); !option.HasUnknown(format) && format != "" {
		props = props.With(strings.ToLower(format), "format")
	}
	d.Target[key] = props.String()
	d.PredictGenerated(key, "size")
	d.UseStorage(device.Path.Child("storage"), storage.Text(), props.Get("format"))
	if !source.IsNull() && size.IsSet() {
		d.grows = append(d.grows, Grow{Key: key, Size: size.Size()})
	}
	if source.IsSet() {
		d.refs = append(d.refs, ref{Ref: contract.Ref{Kind: refImage, Name: source.Text()}, path: device.Path.Child("import_from"), size: size.Size()})
		if strings.HasPrefix(source.Text(), "/") {
			d.NeedRoot(device.Path.Child("import_from"), "Import from a proxmox_file instead.")
		}
	} else if device.has("moved_from") {
		d.warnOfBlankDisk(device)
	}
	return true
}

// PinDefaultStorage is where a new volume goes if its storage is left out.
func (d *Draft) PinDefaultStorage() option.Value {
	storage := option.OrNull(d.Record.Notes.DefaultStorage).Or(d.bootStorage())
	if storage.IsSet() && d.Phase == Existing {
		d.Record.Notes.DefaultStorage = storage.Text()
	}
	return storage
}

// bootStorage is the storage of the boot disk, or else of the first disk.
func (d *Draft) bootStorage() option.Value {
	boot := d.Kind.BootDisk(d.Base)
	for _, key := range append([]string{cmp.Or(d.Renamed[boot], boot), d.Kind.BootDisk(d.Target)}, d.Target.Keys()...) {
		if device, found := d.traits.layout.deviceAt(d.Target, key); found && device.has("size") {
			if storage := d.Want.Get(device.Path...).Get("storage").Or(d.cloneStorage()).Or(StorageOf(d.Target[key])); !storage.IsNull() {
				return storage
			}
		}
	}
	return d.cloneStorage()
}

// cloneStorage is clone.storage, which counts only at creation.
func (d *Draft) cloneStorage() option.Value {
	if d.Phase == Existing {
		return option.Null()
	}
	return d.Want.Get("clone", "storage")
}

func (d *Draft) warnOfBlankDisk(device Device) {
	summary := "gets a blank disk in " + device.Key
	if from := d.Want.Get(device.Path...).Get("moved_from").Text(); from != "" {
		d.WarnOfUpdate(device.Path, summary, "moved_from names "+from+", which holds no disk to move.")
	}
	if lost := d.Record.Disks[device.Key].volume(); lost != "" && !IsUnnamed(lost) && !d.isElsewhere(lost, device.Key) {
		d.WarnOfUpdate(device.Path, summary, fmt.Sprintf("The guest no longer has the volume that was there, %s.", lost))
	}
	for _, key := range d.Base.Keys() {
		if old, found := d.traits.layout.deviceAt(d.Base, key); found && old.Row == device.Row && d.slotOf(d.Target, VolumeOf(d.Base[key])) == "" {
			d.WarnOfUpdate(device.Path, summary, fmt.Sprintf("The same plan removes %s. If you mean to move that disk with its data, add moved_from = %q to %s.", key, key, device.Key))
		}
	}
}

// moveAndGrow moves and grows a volume that the device already has.
func (d *Draft) moveAndGrow(device Device) {
	want, key := d.Want.Get(device.Path...), device.Key
	volume := VolumeOf(d.Target[key])
	storage, format := want.Get("storage"), want.Get("format")
	if storage.IsNull() && d.Owns(volume) {
		storage = d.cloneStorage()
	}
	if volume.Storage() == "" {
		if size := want.Get("size"); !storage.IsNull() || size.IsSet() && !Fits(volumeSize(d.Target, key).Size(), size.Size()) {
			d.Refuse(device.Path, key+" is a path on the node", "Proxmox can neither move nor grow it. Remove storage and size.")
		}
		return
	}
	newStorage := !storage.IsNull() && storage.PlannedText() != volume.Storage()
	if newFormat := !format.IsNull() && !strings.EqualFold(format.PlannedText(), volume.Format()); newStorage || newFormat {
		d.move(device, Move{Key: key, Storage: storage.Or(option.Of(volume.Storage())).PlannedText(), Format: strings.ToLower(format.PlannedText())})
	}
	if size := want.Get("size"); size.IsSet() {
		d.resize(device, volumeSize(d.Target, key).Size(), size.Size())
	}
}

// Owns reports whether destroying the guest frees the volume.
func (d *Draft) Owns(volume pve.VolumeID) bool {
	return d.Phase == NotCreated && d.slotOf(d.Current, volume) != "" || IsUnnamed(volume) || volume.Owner() == d.Record.Seen.ID() && volume.Owner() != 0
}

func (d *Draft) move(device Device, move Move) {
	volume := VolumeOf(d.Target[move.Key])
	if !d.Owns(volume) && !option.HasUnknown(move.Storage+move.Format) {
		d.Refuse(device.Path, move.Key+" cannot move", "Its volume %s does not belong to this guest, and a move would delete it. Remove storage and format.", volume)
		return
	}
	d.moves = append(d.moves, move)
	d.UseStorage(device.Path.Child("storage"), move.Storage, move.Format)
	d.Need(device.Path, pve.ConfigDisk)
	d.refs = append(d.refs, ref{Ref: contract.Ref{Kind: refNotInSnapshot, Name: string(volume)}, path: device.Path})
	d.Predict(func(outcome option.Config) {
		outcome[move.Key] = outcome.Props(move.Key).With(UnnamedOn(move.Storage), "").With(cmp.Or(move.Format, option.Unknown().PlannedText()), "format").String()
	})
	if destination := strings.TrimSpace(move.Storage + " " + move.Format); !option.HasUnknown(destination) {
		if move.Format != "" {
			destination = move.Storage + " as " + move.Format
		}
		d.listAction("Move "+move.Key+" to "+destination, "its data is copied, then "+string(volume)+" is freed")
		d.WarnOfUpdate(device.Path, "will have "+move.Key+" moved to "+destination, "The data is copied, and then the old volume is freed.")
	}
}

// resize never shrinks: PVE refuses it, and recreating the disk would lose its data.
func (d *Draft) resize(device Device, have, want option.Size) {
	key, path := device.Key, device.Path.Child("size")
	switch applied := d.Record.Disks[key].Size; {
	case Fits(have, want), have == 0 && d.Sent[key]:
	case have < want:
		if VolumeOf(d.Target[key]).Format() == "vmdk" && !slices.ContainsFunc(d.moves, func(m Move) bool { return m.Key == key }) {
			d.Refuse(path, key+" cannot grow", `Proxmox cannot resize a vmdk image. Set format = "qcow2" or "raw" as well.`)
		}
		d.grows = append(d.grows, Grow{Key: key, Size: want})
		d.Need(path, pve.ConfigDisk)
		d.NeedOn(path, "/storage/"+VolumeOf(d.Target[key]).Storage(), pve.DatastoreAllocateSpace)
	case applied != 0 && want >= applied, d.Phase == Existing && d.Sent[key]:
		d.keepPrior[path.String()] = true
		d.WarnOfUpdate(path, fmt.Sprintf(": %s is %s, not %s", key, have, want),
			fmt.Sprintf("It was grown outside this configuration, and keeps its size. Set size to %q to match.", have))
	case d.Phase != Existing:
		d.Refuse(path, fmt.Sprintf("%s cannot be %s, as its source is %s", key, want, have),
			"Proxmox can only grow a disk. Set size to %q or more, or leave it out.", have)
	default:
		d.Refuse(path, fmt.Sprintf("%s cannot shrink from %s to %s", key, have, want),
			"Proxmox can only grow a disk. Set size to %q or more, or add a smaller disk in another slot and copy the data.", have)
	}
}

// markForDeletion marks the volume of a removed entry for freeing, if the last apply had on_remove = "delete" there.
func (d *Draft) markForDeletion(device Device) {
	prior := d.prior.Get(device.Path...)
	if volume := pve.VolumeID(prior.Get("volume_id").Text()); deletesOnRemove(prior) && d.Owns(volume) {
		d.Record.DeleteAfterDetach = include(d.Record.DeleteAfterDetach, volume)
	}
}

// finishRemovals takes up the removals that a killed apply began: a refresh has since dropped their entries from state.
func (d *Draft) finishRemovals() {
	for key, disk := range d.Record.Disks {
		if _, attached := d.Base[key]; attached || d.DevicesUnknown || d.traits.HasDeviceAt(d.Want, key) {
			continue
		}
		d.managed[key] = true
		if disk.Delete && d.Owns(disk.volume()) {
			d.Record.DeleteAfterDetach = include(d.Record.DeleteAfterDetach, disk.volume())
		}
	}
	slices.Sort(d.Record.DeleteAfterDetach)
}

// ReturningBootDisk returns the key into which the plan puts back the disk that the guest used to start from, or "".
func (d *Draft) ReturningBootDisk() string {
	for key, disk := range d.Record.Disks {
		if disk.Boots && VolumeOf(d.Target[key]) == disk.volume() && d.Changes(key) && d.slotOf(d.effective, disk.volume()) == "" {
			return key
		}
	}
	return ""
}

func deletesOnRemove(disk option.Value) bool {
	return strings.EqualFold(disk.Get("on_remove").Text(), "delete")
}
