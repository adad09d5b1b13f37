package qemu

import (
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

var (
	slots = slices.Concat(guest.Series("ide", 4), guest.Series("scsi", 31), guest.Series("virtio", 16), guest.Series("sata", 6),
		[]string{"efidisk0", "tpmstate0"})
	imageFormat = choice("raw qcow qed qcow2 vmdk cloop")
	driveKeys   = declareDrives()
)

func isDrive(key string) bool { return slices.Contains(slots, key) }

func isFirmware(key string) bool { return key == "efidisk0" || key == "tpmstate0" }

func volumeOrPath(value string) error {
	if strings.HasPrefix(value, "/") {
		return nil
	}
	return api.VolumeID(value)
}

// declareDrives returns the keys of each family of slots.
func declareDrives() map[string]api.Schema {
	volume := api.Schema{
		"file": text.DefaultKey().Required().Format(func(value string) error {
			if value == "none" || value == "cdrom" {
				return nil
			}
			return volumeOrPath(value)
		}),
		"volume": api.Alias("file"), "format": imageFormat, "size": text.Format(api.DiskSize), "import-from": text.Format(volumeOrPath),
	}
	disk := volume.With(api.Schema{
		"aio": choice("native threads io_uring"), "cache": choice("none writethrough writeback unsafe directsync"),
		"discard": choice("ignore on"), "media": choice("cdrom disk"), "serial": text.Format(api.URLEncoded).MaxLen(60),
		"rerror": choice("ignore report stop"), "werror": choice("enospc ignore report stop"),
		"backup": flag, "detect_zeroes": flag, "replicate": flag, "shared": flag, "snapshot": flag,
	})
	for _, way := range []string{"", "_rd", "_wr"} {
		disk["bps"+way], disk["iops"+way], disk["iops"+way+"_max"] = api.Int(), api.Int(), api.Int()
		disk["mbps"+way], disk["mbps"+way+"_max"] = api.Number(), api.Number()
		for _, unit := range []string{"bps", "iops"} {
			if disk[unit+way+"_max_length"] = api.Int().Min(1); way != "" {
				disk[unit+way+"_length"] = api.Alias(unit + way + "_max_length")
			}
		}
	}
	emulated := api.Schema{"ssd": flag, "wwn": text.Pattern(`0x[0-9a-fA-F]{16}.*`)}
	paravirtual := api.Schema{"iothread": flag, "ro": flag}
	return map[string]api.Schema{
		"ide":  disk.With(emulated, api.Schema{"model": text.Format(api.URLEncoded).MaxLen(120)}),
		"sata": disk.With(emulated),
		"scsi": disk.With(emulated, paravirtual, api.Schema{
			"queues": api.Int().Min(2), "scsiblock": flag, "product": text.Pattern(`[\w\s-]{0,16}`), "vendor": text.Pattern(`[\w\s-]{0,8}`),
		}),
		"virtio":   disk.With(paravirtual),
		"efidisk":  volume.With(api.Schema{"efitype": choice("2m 4m"), "pre-enrolled-keys": flag, "ms-cert": choice("2011 2023 2023w 2023k")}),
		"tpmstate": volume.With(api.Schema{"format": choice("raw qcow2 vmdk"), "version": choice("v1.2 v2.0")}),
		"unused":   {"file": text.DefaultKey().Required().Format(api.VolumeID), "volume": api.Alias("file")},
	}
}

// parseDrive reads a drive string, and applies the rules between its keys that the schema does not know.
func parseDrive(key, value string) (d guest.Disk, ok bool) {
	props, err := driveKeys[guest.Family(key)].Parse(value)
	if err != nil {
		return d, false
	}
	ok = true
	for _, way := range []string{"", "_rd", "_wr"} {
		if props.Has("bps" + way) {
			// PVE converts whether the value is defined, not the value, so the limit is lost.
			ok = ok && !props.Has("mbps"+way)
			props["mbps"+way] = "0.000"
			delete(props, "bps"+way)
		}
		for option, needed := range map[string]string{
			"mbps" + way + "_max": "mbps" + way, "bps" + way + "_max_length": "mbps" + way + "_max", "iops" + way + "_max_length": "iops" + way + "_max",
		} {
			ok = ok && (!props.Bool(option) || props.Bool(needed))
		}
		for _, unit := range []string{"mbps", "iops"} {
			ok = ok && (way == "" || !props.Bool(unit) || !props.Bool(unit+way))
		}
	}
	d = guest.DiskOf(key, props)
	return d, ok && !(d.IsCDROM() && (props.Bool("snapshot") || props.Has("format") || guest.Family(key) == "virtio"))
}

// requestDrives returns the drives of a request that can be read, sorted by slot as text.
func requestDrives(p api.Params) (drives []guest.Disk) {
	for _, key := range guest.Keys(p) {
		if !isDrive(key) {
			continue
		}
		if d, ok := parseDrive(key, p[key]); ok {
			drives = append(drives, d)
		}
	}
	return drives
}

func asksForCloudInit(d guest.Disk) bool { return d.Volume == d.Storage()+":cloudinit" }

func resolveCDROMAlias(p api.Params) {
	if value := p.Take("cdrom"); value != "" {
		if p["ide2"] = value; !strings.Contains(value, "media=") {
			p["ide2"] += ",media=cdrom"
		}
	}
}

// normaliseDrives checks a request's drive strings and prints them in PVE's order.
func (v vm) normaliseDrives(p api.Params, also func(guest.Disk) error) error {
	return guest.Each(guest.Keys(p), func(key string) error {
		if !isDrive(key) {
			return nil
		}
		d, ok := parseDrive(key, p[key])
		if !ok {
			return api.BadParamf(key, "unable to parse drive options")
		}
		err := guest.Steps(
			func() error { return checkImportSyntax(d) },
			func() error { return v.resolvePath(&d) },
			func() error { return v.checkMedia(d) },
			func() error { return also(d) },
		)
		p[key] = d.String()
		return err
	})
}

func checkImportSyntax(d guest.Disk) error {
	if !d.Options.Has("import-from") {
		return nil
	}
	if size, isNew := d.NewSize(); !isNew || size != 0 {
		return api.BadParamf(d.Key, "'import-from' requires special syntax - use <storage ID>:0,import-from=<source>")
	}
	for _, needed := range map[string][]string{"efidisk0": {"efitype", "pre-enrolled-keys"}, "tpmstate0": {"version"}}[d.Key] {
		if !d.Options.Has(needed) {
			return api.BadParamf(d.Key, "need to specify '%s' when using 'import-from'", needed)
		}
	}
	return nil
}

// volumeAt finds the volume behind a path of the node.
func (v vm) volumeAt(file string) *core.Volume {
	for _, volume := range v.AllVolumes() {
		if volume.Path() == file && (volume.Node == "" || volume.Node == v.Node) {
			return volume
		}
	}
	return nil
}

// resolvePath turns a file below a storage into its volume id.
func (v vm) resolvePath(d *guest.Disk) error {
	isCD := d.Volume == "none" || d.Volume == "cdrom"
	if d.IsPath() && !strings.HasPrefix(d.Volume, "/dev/") && !strings.Contains(d.Volume, ":") {
		volume := v.volumeAt(d.Volume)
		if volume == nil {
			return api.BadParamf(d.Key, "unable to associate path '%s' to any storage", d.Volume)
		}
		if wanted := map[string]string{"disk": "images", "cdrom": "iso"}[d.Options["media"]]; wanted != "" && wanted != volume.Content {
			return api.BadParamf(d.Key, "unexpected media type (%s != %s)", volume.Content, wanted)
		}
		d.Volume, isCD = volume.ID, volume.Content == "iso"
	}
	if isCD && !d.Options.Has("media") {
		d.Options["media"] = "cdrom"
	}
	return nil
}

func (v vm) checkMedia(d guest.Disk) error {
	if d.Storage() == "" || d.IsNew() || asksForCloudInit(d) {
		return nil
	}
	name, err := v.ParseVolume(d.Volume)
	if err == nil && name.Content == "iso" && !d.IsCDROM() {
		return api.BadParamf(d.Key, "explicit 'media=cdrom' is required for iso images")
	}
	return err
}

// cloudInitSlot returns the slot, other than skip, in which a section has a cloud-init drive.
func (v vm) cloudInitSlot(section api.Params, skip string) string {
	for _, d := range v.Disks(section) {
		if d.Key != skip && d.IsCloudInit() {
			return d.Key
		}
	}
	return ""
}

// inUse reports whether another slot or a snapshot needs the disk's volume.
func (v vm) inUse(d guest.Disk) bool {
	return v.InSnapshot(d.Volume) || slices.ContainsFunc(v.Disks(v.Config), func(other guest.Disk) bool {
		return other.Key != d.Key && other.Volume == d.Volume && !other.IsCDROM()
	})
}

// detach keeps a drive's volume as unused, if it is the VM's own. A cloud-init image is freed.
func (v vm) detach(d guest.Disk) error {
	switch {
	case d.IsCloudInit():
		v.Note(v.Free(d.Volume))
		clear(v.CloudInit)
	case !d.IsCDROM() && v.Owns(d.Volume):
		return v.AddUnused(d.Volume)
	}
	return nil
}

// deallocate frees a drive's volume, if it is the VM's own.
func (v vm) deallocate(d guest.Disk) error {
	if d.IsMedium() || !v.Owns(d.Volume) {
		return nil
	}
	err := guest.First(v.NeedSpace(d.Storage()), guest.FailIf(v.inUse(d), "unable to delete '%s' - volume is still in use (snapshot?)", d.Volume))
	if err != nil {
		return err
	}
	return v.Free(d.Volume)
}

// removeDrive carries out the pending removal of a drive.
func (v vm) removeDrive(key string) error {
	if !v.Deleted[key] {
		return v.detach(v.Disk(key))
	}
	if err := v.Need("VM.Config.Disk"); err != nil {
		return err
	}
	return v.deallocate(v.Disk(key))
}
