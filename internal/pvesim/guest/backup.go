package guest

import (
	"fmt"
	"maps"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// Open loads a guest of either kind that is on the worker's node.
func Open(w *core.Worker, g *core.Guest) (*Handle, error) {
	driver, _ := w.Hooks.Drivers[g.Type].(Driver)
	h := For(w, driver.Kind, g.ID)
	return h, h.Load()
}

// IsBackedUp reports whether a backup includes a disk.
func (h *Handle) IsBackedUp(d Disk) bool {
	included, isSet := api.ParseBool(d.Options["backup"])
	if h.Kind.Type() == core.LXC {
		return d.Key == "rootfs" || included && !d.IsPath()
	}
	return !d.IsCDROM() && (included || !isSet) && (d.Key != "efidisk0" || h.Config["bios"] == "ovmf")
}

// Archive reads the loaded guest's file and disks into a backup.
func (h *Handle) Archive() (*core.Archive, error) {
	isVM := h.Kind.Type() == core.QEMU
	archive, config := &core.Archive{Type: h.Kind.Type(), Disks: map[string]core.ArchivedDisk{}}, maps.Clone(h.Config)
	maps.DeleteFunc(config, func(key, _ string) bool { return key == "lock" || key == "parent" || isVM && IsUnused(key) })
	archive.Config = printSection(config, h.Raw)
	return archive, Each(h.Disks(config), func(d Disk) error {
		if !h.IsBackedUp(d) {
			return nil
		}
		disk := core.ArchivedDisk{Snapshot: core.Snapshot{Size: d.Size()}, Format: "raw"}
		if !d.IsPath() {
			volume, err := h.Activate(d.Volume)
			if err != nil {
				return err
			}
			disk = core.ArchivedDisk{Snapshot: volume.At(""), Storage: volume.Storage.ID, Format: volume.Format}
		}
		if archive.Disks[d.Key] = disk; isVM {
			device := strings.Replace("drive-"+d.Key, "tpmstate0", "tpmstate0-backup", 1)
			archive.Config += fmt.Sprintf("#qmdump#map:%s:%s:%s:%s:\n", d.Key, device, disk.Storage, disk.Format)
		}
		return nil
	})
}

// printSection is the reverse of ParseFile, for the main section.
func printSection(config api.Params, raw [][2]string) string {
	var text strings.Builder
	for line := range strings.Lines(config["description"]) {
		text.WriteByte('#')
		for _, char := range []byte(strings.TrimSuffix(line, "\n")) {
			if char < ' ' || char > '~' || char == ':' || char == '%' {
				fmt.Fprintf(&text, "%%%02X", char)
			} else {
				text.WriteByte(char)
			}
		}
		text.WriteByte('\n')
	}
	for _, key := range Keys(config) {
		if key != "description" && key != "env" {
			fmt.Fprintf(&text, "%s: %s\n", key, config[key])
		}
	}
	for _, variable := range strings.FieldsFunc(config["env"], func(char rune) bool { return char == 0 }) {
		fmt.Fprintf(&text, "lxc.environment.runtime: %s\n", variable)
	}
	for _, line := range raw {
		fmt.Fprintf(&text, "%s: %s\n", line[0], line[1])
	}
	return text.String()
}

// Unpack finds a backup of the handle's kind, and reads the file in it.
func (h *Handle) Unpack(id string) (*core.Volume, File, error) {
	volume, err := h.OpenArchive(id)
	if err != nil {
		return nil, File{}, err
	}
	if volume.Archive.Type != h.Kind.Type() {
		return nil, File{}, api.Failf("ERROR: archive contains no configuration file")
	}
	text, _, _ := strings.Cut(volume.Archive.Config, "#qmdump#")
	file, err := ParseFile(text)
	return volume, file, err
}

// ClaimOrOverwrite is Claim for a restore, which with force locks a guest that is there.
func (h *Handle) ClaimOrOverwrite(force bool) (existed bool, err error) {
	if force && h.Load() == nil {
		return true, h.SetLock("create")
	}
	return false, h.Claim()
}

// CheckMayRestore is CheckMayCreate, which VM.Backup is enough for where a guest is overwritten.
func (h *Handle) CheckMayRestore(p api.Params) error {
	if p.Bool("force") && h.Guests[h.ID] != nil && h.Need("VM.Backup") == nil {
		return nil
	}
	return h.CheckMayCreate(p["pool"])
}

// ListStrayVolumes lists as unused each volume of the guest's id that its configuration does not name.
func (h *Handle) ListStrayVolumes() error {
	return Each(h.volumesWithID(), func(d Disk) error {
		if Holds(h.Disks(h.Config), d.Volume) || strings.Contains(d.Volume, "-state-") {
			return nil
		}
		return h.AddUnused(d.Volume)
	})
}
