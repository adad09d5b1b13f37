package qemu

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

const (
	cloudInitSize = 4 * api.MiB
	tpmSize       = 4 * api.MiB
	hostDiskSize  = 100 * api.GiB
	importWait    = 30 * time.Second
)

// allocation makes the volumes that a request asks for.
type allocation struct {
	vm
	// made lists the new volumes, to free them if the request fails.
	made []string
}

// provide allocates, imports or looks up a drive's volume, and returns the drive as it is stored.
func (a *allocation) provide(d guest.Disk) (guest.Disk, error) {
	var volume *core.Volume
	var err error
	fromVolume := d.Options.Has("import-from") && !strings.HasPrefix(d.Options["import-from"], "/")
	switch {
	case d.Volume == "none", d.Volume == "cdrom":
		delete(d.Options, "size")
		return d, nil
	case asksForCloudInit(d):
		volume, err = a.allocateCloudInit(d)
	case d.Options.Has("import-from"):
		volume, err = a.importDisk(d)
	case d.IsNew():
		volume, err = a.allocateDisk(d)
	default:
		return d, a.attach(d)
	}
	if err != nil {
		return d, err
	}
	if a.IsTemplate() && !fromVolume && !d.IsCDROM() && volume.Supports(core.FeatureTemplate, "") {
		err = a.MakeBase(volume)
	}
	a.made, d.Volume = append(a.made, volume.ID), volume.ID
	delete(d.Options, "format")
	a.Logf("%s: successfully created disk '%s'", d.Key, d)
	return d, err
}

func (a *allocation) checkOnlyCloudInit(key string) error {
	other := cmp.Or(a.cloudInitSlot(a.Config, key), a.cloudInitSlot(a.Pending, key))
	return guest.FailIf(other != "", "%s - cloud-init drive is already attached at '%s'", key, other)
}

func cloudInitDisk(storage *core.Storage, owner int, format string) core.NewDisk {
	disk := core.NewDisk{Storage: storage.ID, Owner: owner, Format: format, Name: fmt.Sprintf("vm-%d-cloudinit", owner), Size: cloudInitSize}
	if storage.FileBased() || format == "qcow2" {
		disk.Name += "." + format
	}
	return disk
}

func (a *allocation) allocateCloudInit(d guest.Disk) (*core.Volume, error) {
	storage, err := a.Storage(d.Storage())
	if err := guest.First(a.checkOnlyCloudInit(d.Key), err); err != nil {
		return nil, err
	}
	d.Options["media"] = "cdrom"
	return a.Allocate(cloudInitDisk(storage, a.ID, d.Options.Or("format", storage.ResolveFormat("qcow2"))))
}

// efiSize is the size of the variable store that an EFI disk's options choose.
func efiSize(config api.Params, d guest.Disk) int64 {
	switch {
	case config["arch"] == "aarch64":
		return 64 * api.MiB
	case d.Options["efitype"] == "4m":
		return 528 * api.KiB
	}
	return 128 * api.KiB
}

func (a *allocation) allocateDisk(d guest.Disk) (*core.Volume, error) {
	gib, _ := d.NewSize()
	disk := core.NewDisk{Storage: d.Storage(), Owner: a.ID, Format: d.Options["format"], Size: int64(math.Ceil(gib*float64(api.MiB))) * api.KiB}
	switch d.Key {
	case "efidisk0":
		disk.Size = efiSize(a.Config, d)
	case "tpmstate0":
		if disk.Size = tpmSize; a.Version == core.PVE8 {
			disk.Format = "raw"
		}
	}
	volume, err := a.Allocate(disk)
	if err != nil {
		return nil, err
	}
	if d.SetSize(disk.Size); d.Key == "efidisk0" {
		d.SetSize(volume.Size)
		if d.Options.Bool("pre-enrolled-keys") && d.Options["efitype"] == "4m" && a.Version >= core.PVE9 {
			d.Options["ms-cert"] = allCertificates
		}
	}
	return volume, nil
}

func (a *allocation) importDisk(d guest.Disk) (volume *core.Volume, err error) {
	id := d.Options.Take("import-from")
	target := core.NewDisk{Storage: d.Storage(), Owner: a.ID, Format: d.Options["format"], Size: firmwareSize(a.Config, d)}
	if strings.HasPrefix(id, "/") {
		source := a.volumeAt(id)
		if source == nil {
			return nil, api.Failf("can't find file '%s'", id)
		}
		if target.Format = cmp.Or(target.Format, a.Storages[target.Storage].Formats()[0]); source.File != nil && target.Size == 0 {
			target.Size = source.File.VirtualSize
		}
		volume, err = a.Copy(source, "", target, 0)
	} else if name, _ := a.ParseVolume(id); name.Content == "import" && a.FindVolume(id) == nil {
		return nil, api.Failf("failed to stat '%s'", name.Path())
	} else if volume, err = a.importVolume(id, target); err != nil {
		err = api.Failf("cannot import from '%s' - %v", id, err)
	}
	if err == nil {
		d.SetSize(volume.Size)
	}
	return volume, err
}

// firmwareSize is the fixed size of a copy of an EFI disk or TPM state, or 0.
func firmwareSize(config api.Params, d guest.Disk) int64 {
	return map[string]int64{"efidisk0": efiSize(config, d), "tpmstate0": tpmSize}[d.Key]
}

func (a *allocation) importVolume(id string, target core.NewDisk) (volume *core.Volume, err error) {
	source, err := a.Volume(id)
	if err := guest.First(err, guest.FailIf(source == nil, "could not get size of %s", id),
		guest.FailIf(guest.Disk{Volume: id}.IsCloudInit(), "cannot import from cloudinit disk")); err != nil {
		return nil, err
	}
	target.Format = cmp.Or(target.Format, strings.TrimPrefix(source.Format, "ova+"))
	copyIt := func() (err error) {
		volume, err = a.Copy(source, "", target, a.BandwidthLimit("clone", nil))
		return err
	}
	switch owner := a.Guests[source.Owner]; {
	case owner == nil || owner.ID == a.ID:
		err = copyIt()
	case owner.Node != a.Node:
		err = api.Failf("owner VM %d not on local node", owner.ID)
	default:
		err = a.Other(owner.ID).Flocked(core.LockMode(!owner.Running), importWait, copyIt)
	}
	return volume, err
}

// attach checks an existing volume and records its real size.
func (a *allocation) attach(d guest.Disk) error {
	if err := a.CheckVolumeAccess(a.ID, d.Volume, ""); err != nil {
		return err
	}
	if d.IsPath() {
		if volume := a.volumeAt(d.Volume); volume != nil {
			d.SetSize(volume.Size)
			return nil
		}
		d.SetSize(hostDiskSize)
		return guest.FailIf(!guest.IsHostDisk(d.Volume), "volume %s does not exist", d.Volume)
	}
	name, err := a.ParseVolume(d.Volume)
	if err != nil {
		return err
	}
	if format := d.Options.Or("format", name.Format); format != name.Format {
		return api.Failf("drive '%s' - volume '%s' - 'format=%s' option different from storage format '%s'", d.Key, d.Volume, format, name.Format)
	}
	if err := a.checkOnlyCloudInit(d.Key); err != nil && d.IsCloudInit() {
		return err
	}
	volume, err := a.Activate(d.Volume)
	if err != nil {
		return err
	}
	d.SetSize(volume.Size)
	return guest.FailIf(volume.Size == 0, "volume %s does not exist", d.Volume)
}

// copyRequest describes the copy of a drive for a clone or a move.
type copyRequest struct {
	owner                     int
	storage, format, snapshot string
	linked                    bool
	limit                     int
}

// copyDrive copies one of the VM's drives, and returns it with the new volume.
func (a *allocation) copyDrive(d guest.Disk, to copyRequest) (guest.Disk, error) {
	if d.Key == "tpmstate0" && a.IsRunning() && to.snapshot == "" {
		return d, api.Failf("cannot move TPM state while VM is running")
	}
	a.Logf("create %s clone of drive %s (%s)", map[bool]string{true: "linked", false: "full"}[to.linked], d.Key, d.Volume)
	volume, err := a.copyVolume(d, to)
	if err != nil {
		return d, err
	}
	a.made, d.Volume = append(a.made, volume.ID), volume.ID
	if delete(d.Options, "format"); !guest.IsUnused(d.Key) {
		d.SetSize(volume.Size)
	}
	return d, nil
}

func (a *allocation) copyVolume(d guest.Disk, to copyRequest) (*core.Volume, error) {
	name, err := a.ParseVolume(d.Volume)
	if err != nil {
		return nil, err
	}
	storage, err := a.ActiveStorage(cmp.Or(to.storage, d.Storage()))
	if err != nil {
		return nil, err
	}
	if d.IsCloudInit() {
		return a.Allocate(cloudInitDisk(storage, to.owner, storage.ResolveFormat(cmp.Or(to.format, name.Format))))
	}
	source, err := a.Activate(d.Volume)
	switch {
	case err != nil:
		return nil, err
	case to.linked:
		return a.LinkedClone(source, to.snapshot, to.owner)
	case d.Key == "tpmstate0" && a.Version == core.PVE8:
		to.format = "raw"
	}
	return a.Copy(source, to.snapshot, core.NewDisk{Storage: storage.ID, Owner: to.owner, Format: to.format, Size: firmwareSize(a.Config, d)}, to.limit)
}
