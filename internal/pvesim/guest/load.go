package guest

import (
	"cmp"
	"fmt"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// Install makes a guest from the text of its configuration file, with no checks, and makes the volumes that it names.
func Install(w *core.Worker, guestType core.GuestType, id int, text string, running bool) (err error) {
	driver, ok := w.Hooks.Drivers[guestType].(Driver)
	if !ok {
		return fmt.Errorf("%q is not a type of guest: choose qemu or lxc", guestType)
	}
	h := For(w, driver.Kind, id)
	if h.File, err = ParseFile(text); err != nil {
		return err
	}
	if err := First(h.CheckNode(h.Node), h.CheckUnusedID(id)); err != nil {
		return err
	}
	for _, section := range h.Sections() {
		if err := Each(h.AllDisks(section), h.provide); err != nil {
			return err
		}
	}
	for name, snapshot := range h.Snapshots {
		volumes, _ := h.snapshotVolumes(snapshot)
		for _, volume := range volumes {
			volume.TakeSnapshot(name)
		}
	}
	if err := h.Register(); err != nil {
		return err
	}
	if running {
		h.PowerOn(h.Behaviour().System != SystemNever, 0)
	}
	return nil
}

// provide makes a disk's volume if it is missing. It holds a system, and its id as its marker.
func (h *Handle) provide(d Disk) error {
	if d.Storage() == "" || d.IsNew() || h.FindVolume(d.Volume) != nil {
		return nil
	}
	if _, err := h.Storage(d.Storage()); err != nil {
		return fmt.Errorf("%s: %w: define it first", d.Key, err)
	}
	size := cmp.Or(d.Size(), api.GiB)
	if d.IsCloudInit() {
		size = 4 * api.MiB
	}
	file := core.SmallFile([]byte(d.Volume))
	file.Size = size
	volume, err := h.PutFile(d.Volume, file)
	if err == nil && volume.Content == "images" {
		volume.File, volume.Marker, volume.Bootable = nil, d.Volume, !d.IsCDROM() && !strings.Contains(d.Volume, "-state-")
	}
	return err
}
