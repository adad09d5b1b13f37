package migrate

import (
	"fmt"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
)

// telmateOwnsFormat is false for a linked clone, whose disks have the format that their storage links in.
func telmateOwnsFormat(s site) expr.Expr {
	return expr.If(s.isClone, s.top().flagOr("full_clone", expr.True), expr.True)
}

func telmateFormat() *rule { return keep("format").nonEmpty().provided(telmateOwnsFormat) }

func telmateDrives() ruleList {
	var buses ruleList
	for _, bus := range []struct {
		name  string
		count int
	}{{"ide", 4}, {"sata", 6}, {"scsi", 31}, {"virtio", 16}} {
		buses = append(buses, block(bus.name, "", slotTree(bus.name, bus.count, func(n int) ruleList { return treeDrives(fmt.Sprint(bus.name, n)) })))
	}
	return list(positionalDrives(), slottedDrives(),
		block("disks", "", buses),
		arg("iso", "").by(func(s site) {
			if drive, ok := s.ifSet().element("cdroms", `"ide2"`); ok {
				drive.set("file", s.item.value)
			}
		}, `cdroms["ide2"]`),
		block("efidisk", "efi_disk", same("storage pre_enrolled_keys"), telmateFormat(), arg("efitype", "type").or(`"4m"`)),
		block("tpm_state", "tpm", same("storage"), keep("version").or(`"v2.0"`)),
	)
}

// isPositional tells the disk block of version 2, whose type is a bus, from that of version 3, whose slot has the bus.
func isPositional(s site) bool {
	if kind, ok := s.arg("type").Text(); ok {
		return slices.Contains([]string{"ide", "sata", "scsi", "virtio"}, kind)
	}
	if prefix, _ := s.arg("slot").Ends(); strings.Trim(prefix, "0123456789") != "" {
		return false
	}
	if len(s.body.items) > 0 && (!s.has("slot") || s.arg("slot").IsConstant()) {
		return true
	}
	return (s.has("type") || len(s.body.items) == 0) && s.version.within("", "3.0.1-rc1")
}

// positionalDrives converts the disk blocks of version 2, which are numbered by position whatever their bus.
func positionalDrives() ruleList {
	slot := func(s site) expr.Expr {
		if s.arg("type") == expr.Null {
			return expr.Null
		}
		return expr.Join(s.arg("type"), s.position())
	}
	holds := func(cdrom bool) exprFunc {
		return func(s site) expr.Expr {
			isCDROM := expr.Fill(`@ == "cdrom"`, s.arg("media"))
			return expr.If(expr.Bool(isPositional(s)), expr.If(isCDROM, expr.Bool(cdrom), expr.Bool(!cdrom)), expr.False)
		}
	}
	var limits ruleList
	for old, direction := range map[string]string{"": "", "_rd": "read_", "_wr": "write_"} {
		for _, unit := range []string{"mbps", "iops"} {
			limits = append(limits, arg(unit+old, "limits."+direction+unit), arg(unit+old+"_max", "limits."+direction+unit+"_max"))
		}
		limits = append(limits, arg("iops"+old+"_max_length", "limits."+direction+"iops_max_length").positive())
	}
	slices.SortFunc(limits, func(a, b *rule) int { return strings.Compare(a.from, b.from) })
	return list(
		devices("disk", "disks", slot, same("storage size serial wwn import_from"), limits, helping("media"),
			arg("type", "").reads(`regex("[a-z]+", @2)`),
			keep("volume").reads("@.volume_id"),
			telmateFormat(), keep("cache").nonEmpty(), keep("aio").nonEmpty(),
			keep("discard").converted(`@ == "on"`, `@ ? "on" : "ignore"`),
			keep("ssd").numericFlag().onBuses("scsi", "sata", "ide"),
			keep("iothread").numericFlag().onBuses("scsi", "virtio"),
			// A 0 was never sent, so such a disk has Proxmox's default.
			keep("backup").converted(`tostring(@) == "0" ? null : tostring(@) != "false"`, ""),
			obsolete("id slot file storage_type", "Telmate 2 numbered disks by their position"), obsolete("replicate", "Telmate 2 never turned it off")).provided(holds(false)),
		devices("disk", "cdroms", slot, arg("volume", "file")).provided(holds(true)).heedless(),
	)
}

// telmateDisk returns the options of a disk in version 3.
func telmateDisk() ruleList {
	rules := list(same("storage size backup serial wwn"),
		keep("replicate").or(expr.False),
		arg("asyncio", "aio").nonEmpty(),
		keep("cache").nonEmpty().orOnClone(`"none"`),
		keep("discard").orOnClone(expr.False),
		arg("emulatessd", "ssd").onBuses("scsi", "sata", "ide").orOnClone(expr.False),
		keep("iothread").onBuses("scsi", "virtio").orOnClone(expr.False),
		arg("readonly", "read_only").onBuses("scsi", "virtio"),
	)
	for _, direction := range [][2]string{{"r", "read"}, {"wr", "write"}} {
		old, limit := direction[0], "limits."+direction[1]
		rules = append(rules,
			arg("mbps_"+old+"_concurrent", limit+"_mbps"), arg("mbps_"+old+"_burst", limit+"_mbps_max"),
			arg("iops_"+old+"_concurrent", limit+"_iops"), arg("iops_"+old+"_burst", limit+"_iops_max"),
			arg("iops_"+old+"_burst_length", limit+"_iops_max_length").positive(),
		)
	}
	return rules
}

func telmateCDROM() ruleList {
	return list(arg("iso", "file").nonEmpty(), arg("passthrough", "file").converted(`@ ? "cdrom" : null`, `@ == "cdrom"`))
}

// cloudInitDrive makes the cloud_init block exist where the drive does.
func cloudInitDrive(slot exprFunc) ruleList {
	return list(arg("storage", "/cloud_init.storage").by(func(s site) {
		s.pin("/cloud_init")
		s.set("/cloud_init.slot", slot(s))
		s.set("/cloud_init.storage", s.item.value)
	}, "/cloud_init.slot"))
}

// slottedDrives converts the disk blocks of version 3.
func slottedDrives() ruleList {
	holds := func(kind string) exprFunc {
		return func(s site) expr.Expr {
			if isPositional(s) {
				return expr.False
			}
			return s.argOr("type", `"disk"`).Map(func(given expr.Expr) expr.Expr { return expr.Fill(`@ == "`+kind+`"`, given) })
		}
	}
	slot := namedBy("slot")
	return list(
		devices("disk", "disks", slot, telmateDisk(), helping("passthrough iso"),
			slotArg("slot"), arg("type", "").reads(`"disk"`), arg("disk_file", "volume").nonEmpty(), telmateFormat(),
		).provided(holds("disk")),
		devices("disk", "cdroms", slot, telmateCDROM()).provided(holds("cdrom")).heedless(),
		devices("disk", "", nil, cloudInitDrive(slot)).provided(holds("cloudinit")).heedless(),
	)
}

// treeDrives converts what is in one slot of the disks block.
func treeDrives(slot string) ruleList {
	return list(
		inSlot("disk", "disks", slot, telmateDisk(), telmateFormat().orOnClone(`"raw"`)),
		inSlot("passthrough", "disks", slot, telmateDisk(), arg("file", "volume")),
		inSlot("cdrom", "cdroms", slot, telmateCDROM()),
		block("cloudinit", "", cloudInitDrive(fixed(expr.Quote(slot)))),
		obsolete("ignore", "a slot that is not named is left alone"),
	)
}
