package vm

import (
	"cmp"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

var bootPath = option.Path{"boot_order"}

func bootOrder(config option.Config) []string {
	return pve.SplitList(config.Props(guest.KeyBoot).Get("order"))
}

func setBootOrder(config option.Config, order []string) {
	if len(order) == 0 {
		delete(config, guest.KeyBoot)
		return
	}
	config[guest.KeyBoot] = "order=" + strings.Join(order, ";")
}

// canonicalBoot turns the letters of an old config, such as "cdn", into the order that they stand for.
func canonicalBoot(config option.Config) {
	letters := config.Props(guest.KeyBoot).Get("", "legacy")
	if letters == "" || len(bootOrder(config)) > 0 {
		return
	}
	var order []string
	for _, letter := range letters {
		switch letter {
		case 'c':
			if _, present := config[config["bootdisk"]]; present {
				order = append(order, config["bootdisk"])
			}
		case 'd':
			order = append(order, firstDrive(config, isOptical))
		case 'n':
			order = append(order, guest.NICKeys(config)...)
		}
	}
	setBootOrder(config, slices.DeleteFunc(order, func(slot string) bool { return slot == "" }))
}

// systemDisk returns the disk to start from where nothing says which: the first that an image is about to fill, else the first of all.
func systemDisk(config option.Config) string {
	return cmp.Or(firstDrive(config, func(drive string) bool { return isDisk(drive) && pve.ParseProps(drive).Get("import-from") != "" }), firstDrive(config, isDisk))
}

// defaultBootOrder is what Proxmox gives a new VM, except that it keeps the VM's boot disk.
func defaultBootOrder(config option.Config, disk string) []string {
	if config[disk] == "" {
		disk = firstDrive(config, isDisk)
	}
	order := []string{disk, firstDrive(config, func(drive string) bool { return isOptical(drive) && !isSeed(drive) })}
	nics := guest.NICKeys(config)
	return append(slices.DeleteFunc(order, func(slot string) bool { return slot == "" }), nics[:min(1, len(nics))]...)
}

// BootDisk implements guest.Kind.
func (Kind) BootDisk(config option.Config) string {
	order := bootOrder(config)
	if len(order) == 0 {
		return systemDisk(config)
	}
	for _, slot := range order {
		if drive, present := config[slot]; present && inFamilies(diskSlots, slot) && isDisk(drive) {
			return slot
		}
	}
	return ""
}

func present(config option.Config, slots []string) []string {
	return slices.DeleteFunc(slices.Clone(slots), func(slot string) bool { _, found := config[slot]; return !found })
}

// onlyDropsAbsent reports whether the boot orders differ only by devices that are going or gone.
func onlyDropsAbsent(current, target option.Config) bool {
	return slices.Equal(present(target, bootOrder(current)), present(target, bootOrder(target)))
}

// refineBoot keeps the boot order in step with the devices.
func refineBoot(d *guest.Draft) {
	if len(d.Renamed) > 0 && d.Record.CloneSource != nil {
		setBootOrder(d.Record.CloneSource, renamed(d, bootOrder(d.Record.CloneSource)))
	}
	switch want := d.Want.Get(bootPath...); {
	case !want.IsNull():
		for _, slot := range want.Texts() {
			// An order that the VM already has may name a slot that was always empty.
			if _, found := d.Target[slot]; !found && !d.DevicesUnknown && d.Changes(guest.KeyBoot, slot) {
				d.Refuse(bootPath, "boot_order lists "+slot+", which it does not have", "Add that device, or take it out of boot_order.")
			}
		}
	case d.IsFresh():
		if disk := systemDisk(d.Target); disk != firstDrive(d.Target, isDisk) {
			setBootOrder(d.Target, defaultBootOrder(d.Target, disk))
		}
		fallthrough
	case d.DevicesUnknown:
		d.Predict(func(outcome option.Config) { outcome.SetUnknown(guest.KeyBoot) })
	default:
		if order := followDevices(d); !slices.Equal(order, bootOrder(d.Target)) {
			setBootOrder(d.Target, order)
		}
	}
	// Proxmox drops a slot from the order when it is emptied, and appends one whose CD-ROM is written.
	if len(d.Renamed) > 0 || len(d.Former) > 0 && d.Changes(guest.KeyBoot) || d.HasSteps(guest.AfterWrite) || slices.ContainsFunc(d.Keys(), func(key string) bool { return isDrive(key) && d.Changes(key) }) {
		d.RestoreAfter(guest.KeyBoot)
	}
}

func renamed(d *guest.Draft, order []string) []string {
	for i, slot := range order {
		order[i] = cmp.Or(d.Renamed[slot], slot)
	}
	return order
}

// followDevices returns the order of a VM whose boot_order is not written.
func followDevices(d *guest.Draft) []string {
	order := bootOrder(d.Target)
	if d.WasWritten(bootPath) && len(order) == 0 {
		if d.Record.RestoreAfter.HasBootOrder() {
			return present(d.Target, bootOrder(d.Base))
		}
		disk := (Kind{}).BootDisk(d.Base)
		return defaultBootOrder(d.Target, cmp.Or(d.Renamed[disk], disk))
	}
	order = slices.DeleteFunc(renamed(d, undisturbedOrder(d, order)), func(slot string) bool {
		_, had := d.Base[slot]
		_, has := d.Target[slot]
		return !has && (had || d.WasWritten(bootPath) || d.ResumesMove)
	})
	if disk := d.ReturningBootDisk(); disk != "" && len(order) > 0 && !slices.Contains(order, disk) {
		order = slices.Insert(order, 0, disk)
	}
	// A VM that had no disk, or loses the one that it started from, gets one to start from.
	disk := systemDisk(d.Target)
	bootsFromDisk := slices.ContainsFunc(order, func(slot string) bool {
		return inFamilies(diskSlots, slot) && d.Target[slot] != "" && isDisk(d.Target[slot])
	})
	if len(bootOrder(d.Base)) > 0 && disk != "" && !bootsFromDisk && !d.WasWritten(bootPath) && (firstDrive(d.Base, isDisk) == "" || (Kind{}).BootDisk(d.Base) != "") {
		order = slices.Insert(order, 0, disk)
	}
	return order
}
