package telmate

import (
	"fmt"
	"slices"
	"strings"

	. "terraform.local/pve/proxmox/internal/tool/migrate/convert"
	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
)

// ownsFormat is false for a linked clone, whose disks have the format that their storage links in.
func ownsFormat(c Cursor) expr.Expr {
	return expr.If(c.IsClone, c.Top().BoolOr("full_clone", expr.True), expr.True)
}

func diskFormat() *Rule { return Keep("format").NonEmpty().When(ownsFormat) }

func drives() Rules {
	var buses Rules
	for _, bus := range []struct {
		name  string
		count int
	}{{"ide", 4}, {"sata", 6}, {"scsi", 31}, {"virtio", 16}} {
		buses = append(buses, Block(bus.name, "", slotTree(bus.name, bus.count, func(n int) Rules { return treeDrives(fmt.Sprint(bus.name, n)) })))
	}
	return List(positionalDrives(), slottedDrives(),
		Block("disks", "", buses),
		Arg("iso", "").Custom(func(c Cursor) {
			if drive, ok := c.WhenSet().Element("cdroms", `"ide2"`); ok {
				drive.Set("file", c.Item.Value)
			}
		}, `cdroms["ide2"]`),
		Block("efidisk", "efi_disk", Same("storage pre_enrolled_keys"), diskFormat(), Arg("efitype", "type").Default(`"4m"`)),
		Block("tpm_state", "tpm", Same("storage"), Keep("version").Default(`"v2.0"`)),
	)
}

// isPositional tells Telmate 2's disk block, whose type is a bus, from Telmate 3's, whose slot names the bus.
func isPositional(c Cursor) bool {
	if kind, ok := c.Arg("type").Text(); ok {
		return slices.Contains([]string{"ide", "sata", "scsi", "virtio"}, kind)
	}
	if prefix, _ := c.Arg("slot").Ends(); strings.Trim(prefix, "0123456789") != "" {
		return false
	}
	if len(c.Body.Items) > 0 && (!c.Has("slot") || c.Arg("slot").IsConstant()) {
		return true
	}
	return (c.Has("type") || len(c.Body.Items) == 0) && c.Version.Within("", "3.0.1-rc1")
}

// positionalDrives converts the disk blocks of version 2, which are numbered by position whatever their bus.
func positionalDrives() Rules {
	slot := func(c Cursor) expr.Expr {
		if c.Arg("type") == expr.Null {
			return expr.Null
		}
		return expr.Join(c.Arg("type"), c.Position())
	}
	holds := func(cdrom bool) ExprFunc {
		return func(c Cursor) expr.Expr {
			isCDROM := expr.Fill(`@ == "cdrom"`, c.Arg("media"))
			return expr.If(expr.Bool(isPositional(c)), expr.If(isCDROM, expr.Bool(cdrom), expr.Bool(!cdrom)), expr.False)
		}
	}
	var limits Rules
	for old, direction := range map[string]string{"": "", "_rd": "read_", "_wr": "write_"} {
		for _, unit := range []string{"mbps", "iops"} {
			limits = append(limits, Arg(unit+old, "limits."+direction+unit), Arg(unit+old+"_max", "limits."+direction+unit+"_max"))
		}
		limits = append(limits, Arg("iops"+old+"_max_length", "limits."+direction+"iops_max_length").Positive())
	}
	slices.SortFunc(limits, func(a, b *Rule) int { return strings.Compare(a.From, b.From) })
	return List(
		Blocks("disk", "disks", slot, Same("storage size serial wwn import_from"), limits, ReadElsewhere("media"),
			Arg("type", "").ReadAs(`regex("[a-z]+", @2)`),
			Keep("volume").ReadAs("@.volume_id"),
			diskFormat(), Keep("cache").NonEmpty(), Keep("aio").NonEmpty(),
			Keep("discard").Via(`@ == "on"`, `@ ? "on" : "ignore"`),
			Keep("ssd").NumericFlag().OnBuses("scsi", "sata", "ide"),
			Keep("iothread").NumericFlag().OnBuses("scsi", "virtio"),
			// A 0 was never sent, so such a disk has Proxmox's default.
			Keep("backup").Via(`tostring(@) == "0" ? null : tostring(@) != "false"`, ""),
			Obsolete("id slot file storage_type", "Telmate 2 numbered disks by their position"), Obsolete("replicate", "Telmate 2 never turned it off")).When(holds(false)),
		Blocks("disk", "cdroms", slot, Arg("volume", "file")).When(holds(true)).IgnoreUnknown(),
	)
}

func diskRules() Rules {
	rules := List(Same("storage size backup serial wwn"),
		Keep("replicate").Default(expr.False),
		Arg("asyncio", "aio").NonEmpty(),
		Keep("cache").NonEmpty().CloneDefault(`"none"`),
		Keep("discard").CloneDefault(expr.False),
		Arg("emulatessd", "ssd").OnBuses("scsi", "sata", "ide").CloneDefault(expr.False),
		Keep("iothread").OnBuses("scsi", "virtio").CloneDefault(expr.False),
		Arg("readonly", "read_only").OnBuses("scsi", "virtio"),
	)
	for _, direction := range [][2]string{{"r", "read"}, {"wr", "write"}} {
		old, limit := direction[0], "limits."+direction[1]
		rules = append(rules,
			Arg("mbps_"+old+"_concurrent", limit+"_mbps"), Arg("mbps_"+old+"_burst", limit+"_mbps_max"),
			Arg("iops_"+old+"_concurrent", limit+"_iops"), Arg("iops_"+old+"_burst", limit+"_iops_max"),
			Arg("iops_"+old+"_burst_length", limit+"_iops_max_length").Positive(),
		)
	}
	return rules
}

func cdrom() Rules {
	return List(Arg("iso", "file").NonEmpty(), Arg("passthrough", "file").Via(`@ ? "cdrom" : null`, `@ == "cdrom"`))
}

// cloudInitDrive makes the cloud_init block exist where the drive does.
func cloudInitDrive(slot ExprFunc) Rules {
	return List(Arg("storage", "/cloud_init.storage").Custom(func(c Cursor) {
		c.Ensure("/cloud_init")
		c.Set("/cloud_init.slot", slot(c))
		c.Set("/cloud_init.storage", c.Item.Value)
	}, "/cloud_init.slot"))
}

// slottedDrives converts the disk blocks of version 3.
func slottedDrives() Rules {
	holds := func(kind string) ExprFunc {
		return func(c Cursor) expr.Expr {
			if isPositional(c) {
				return expr.False
			}
			return c.ArgOr("type", `"disk"`).Map(func(given expr.Expr) expr.Expr { return expr.Fill(`@ == "`+kind+`"`, given) })
		}
	}
	slot := SlotFrom("slot")
	return List(
		Blocks("disk", "disks", slot, diskRules(), ReadElsewhere("passthrough iso"),
			SlotArg("slot"), Arg("type", "").ReadAs(`"disk"`), Arg("disk_file", "volume").NonEmpty(), diskFormat(),
		).When(holds("disk")),
		Blocks("disk", "cdroms", slot, cdrom()).When(holds("cdrom")).IgnoreUnknown(),
		Blocks("disk", "", nil, cloudInitDrive(slot)).When(holds("cloudinit")).IgnoreUnknown(),
	)
}

// treeDrives converts what is in one slot of the disks block.
func treeDrives(slot string) Rules {
	return List(
		inSlot("disk", "disks", slot, diskRules(), diskFormat().CloneDefault(`"raw"`)),
		inSlot("passthrough", "disks", slot, diskRules(), Arg("file", "volume")),
		inSlot("cdrom", "cdroms", slot, cdrom()),
		Block("cloudinit", "", cloudInitDrive(Fixed(expr.Quote(slot)))),
		Obsolete("ignore", "a slot that is not named is left alone"),
	)
}
