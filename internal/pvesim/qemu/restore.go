package qemu

import (
	"cmp"
	"maps"
	"strconv"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

// restore makes the VM from a backup, with the options in overrides. A failure leaves the VM as far as it has come.
func (v vm) restore(overrides, p api.Params) (any, error) {
	if drives := requestDrives(overrides); len(drives) > 0 {
		return nil, api.BadParamf(drives[0].Key, "option conflicts with option 'archive'")
	}
	if err := v.CheckVolumeAccess(v.ID, p["archive"], "backup"); err != nil {
		return nil, err
	}
	if name, _ := v.ParseVolume(p["archive"]); name.Storage != nil && name.Storage.FileBased() && v.FindVolume(name.ID) == nil {
		return nil, api.Failf("volume '%s' does not exist", name.ID)
	}
	if _, err := v.ClaimOrOverwrite(p.Bool("force")); err != nil {
		return nil, api.Failf("unable to restore VM %d - %v", v.ID, err)
	}
	return v.SpawnHolding("qmrestore", func(h *guest.Handle) error {
		if err := guest.First(h.Load(), h.CheckProtection("unable to restore VM %d -", h.ID),
			guest.FailIf(h.IsRunning(), "unable to restore VM %d - vm is running", h.ID)); err != nil {
			return err
		}
		return h.Flocked(core.Exclusive, time.Second, func() error { return vm{h}.unpack(overrides, p) })
	}, nil).UPID, nil
}

func (v vm) unpack(overrides, p api.Params) error {
	backup, file, err := v.Unpack(p["archive"])
	if err != nil {
		return err
	}
	config, merged := file.Config, maps.Clone(file.Config)
	maps.Copy(merged, overrides)
	if err := guest.First(v.CheckBridges(merged), guest.Each(guest.Keys(merged), func(key string) error { return v.checkMapping(key, merged[key]) })); err != nil {
		return err
	}
	failure := func(err error) error { return err }
	if backup.Storage.FileBased() {
		command := "zstd -q -d -c " + backup.Path() + " | vma extract -v -r /var/tmp/vzdumptmp1000.fifo - /var/tmp/vzdumptmp1000"
		failure = func(err error) error { return api.Failf("command 'set -o pipefail && %s' failed: %v", command, err) }
		v.Logf("restore vma archive: %s", command)
	} else {
		v.Logf("restore proxmox backup image: /usr/bin/pbs-restore --repository %s %s", backup.Storage.ID, backup.Name)
	}
	if backup.Archive.Firewall != nil {
		backup.Archive.Firewall(v.Cluster, v.ID)
	}
	disks := maps.Clone(backup.Archive.Disks)
	for _, d := range v.Disks(config) {
		if name, err := v.ParseVolume(d.Volume); d.IsCloudInit() && err == nil {
			disks[d.Key] = core.ArchivedDisk{Snapshot: core.Snapshot{Size: 4 * api.MiB}, Storage: d.Storage(), Format: name.Format}
		}
	}
	if err := guest.Each(guest.Keys(disks), func(key string) error {
		storage, err := v.Storage(cmp.Or(p["storage"], disks[key].Storage, "local"))
		if err != nil {
			return err
		}
		return guest.First(guest.FailIf(!storage.Holds("images"), "Content type 'images' is not available on storage '%s'", storage.ID), v.NeedSpace(storage.ID))
	}); err != nil {
		return failure(err)
	}
	if err := v.makeWay(disks); err != nil {
		return err
	}
	if made, err := v.restoreDisks(config, disks, p["storage"]); err != nil {
		v.FreeAll(made)
		return failure(err)
	}
	v.renew(config, p.Bool("unique"))
	maps.Copy(config, overrides)
	v.File = guest.NewFile(config)
	return guest.Steps(v.ListStrayVolumes, v.Save, func() error { return v.JoinPool(v.ID, p["pool"]) }, func() error {
		if v.IsTemplate() {
			v.Note(v.makeBases(""))
		}
		return nil
	})
}

// makeWay frees the volumes that the backup replaces, and leaves a configuration with nothing in it, not even a lock.
func (v vm) makeWay(disks map[string]core.ArchivedDisk) error {
	old := v.Disks(v.Config)
	v.File = guest.NewFile(api.Params{"memory": "128"})
	if err := v.Save(); err != nil {
		return err
	}
	for _, d := range old {
		if _, replaced := disks[d.Key]; replaced && !d.IsMedium() && v.Owns(d.Volume) {
			v.Note(v.Free(d.Volume))
		}
	}
	return nil
}

func (v vm) restoreDisks(config api.Params, disks map[string]core.ArchivedDisk, storageID string) (made []string, err error) {
	for _, key := range guest.Keys(disks) {
		saved, d := disks[key], guest.ReadDisk(key, config[key])
		storage := v.Storages[cmp.Or(storageID, saved.Storage, "local")]
		disk := core.NewDisk{Storage: storage.ID, Owner: v.ID, Format: storage.ResolveFormat(saved.Format), Size: saved.Size}
		if d.IsCloudInit() {
			if disk.Name = "vm-" + strconv.Itoa(v.ID) + "-cloudinit"; storage.FileBased() {
				disk.Name += "." + disk.Format
			}
		}
		volume, err := v.Allocate(disk)
		if err != nil {
			return made, err
		}
		made, volume.Contents, d.Volume = append(made, volume.ID), saved.Contents, volume.ID
		if delete(d.Options, "format"); !d.IsCDROM() {
			d.SetSize(volume.Size)
		}
		config[key] = d.String()
	}
	if v.Sleep(v.Timing.Copy) != nil {
		return made, api.Failf("interrupted by signal")
	}
	return made, nil
}

// renew makes what a restore always makes anew, and what it does if it is to be unique. A drive with backup=0 becomes a comment.
func (v vm) renew(config api.Params, unique bool) {
	for _, d := range v.Disks(config) {
		if included, isSet := api.ParseBool(d.Options["backup"]); isSet && !included {
			config["description"] += d.Key + ": " + config.Take(d.Key) + "\n"
		}
	}
	if config.Bool("vmgenid") {
		config["vmgenid"] = guest.NewUUID()
	}
	if !unique {
		return
	}
	for _, key := range guest.KeysOf(config, "net") {
		nic := readNIC(config[key])
		nic["macaddr"] = v.NewMAC()
		config[key] = nicKeys.Print(nic)
	}
	if smbios, _ := smbiosKeys.Parse(config["smbios1"]); strings.TrimSpace(config["smbios1"]) != "" && smbios != nil {
		smbios["uuid"] = guest.NewUUID()
		config["smbios1"] = smbiosKeys.Print(smbios)
	}
}
