package migrate

import (
	"regexp"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
)

// pruneBootOrder takes the devices out of a boot order that a new VM would not have. The old
// providers let that pass at creation. The existing VM may have them, so its order is left alone.
func pruneBootOrder(s site) {
	order := s.root.find("boot_order")
	if order == nil || len(order.options) != 1 || s.isClone != expr.False {
		return
	}
	var slots []expr.Expr
	for _, name := range []string{"disks", "cdroms", "nics", "pci_devices", "usb_devices"} {
		if devices := s.root.find(name); devices != nil {
			for _, device := range devices.children {
				slots = append(slots, device.key)
			}
		}
	}
	if cloudInit := s.root.find("cloud_init"); cloudInit != nil {
		slot := expr.Quote("ide2")
		if given := cloudInit.find("slot"); given != nil {
			slot = choose(given.options, nil)
		}
		slots = append(slots, slot)
	}
	listed, _ := order.options[0].value.Items()
	var kept []expr.Expr
	var missing []string
	for _, entry := range listed {
		name, isConstant := entry.Text()
		mayBe := func(slot expr.Expr) bool {
			prefix, _ := slot.Ends()
			return prefix == name || !slot.IsConstant() && strings.HasPrefix(name, prefix)
		}
		if !isConstant || slices.ContainsFunc(slots, mayBe) {
			kept = append(kept, entry)
		} else {
			missing = append(missing, name)
		}
	}
	if missing != nil {
		order.options[0].value = "[" + expr.List(kept, ", ") + "]"
		s.unenforced = append(s.unenforced, "boot_order")
		s.note("left " + strings.Join(missing, " and ") + " out of boot_order, as the configuration has no such device; boot_order is in ignore_changes, so the VM keeps its order")
	}
}

// fileID keeps replace_triggered_by working: the old id changed with the file, and now revision does.
func fileID() *rule {
	return output("id", "@.id").onReference(func(ref *reference) bool {
		ref.result = instance + ".revision"
		return ref.isTrigger
	})
}

func checksum() ruleList {
	return list(helping("checksum_algorithm"), keep("checksum").converted("", `split(":", @)[1]`).by(func(s site) {
		s.ifSet().set("checksum", expr.Join(s.argOr("checksum_algorithm", `"sha256"`), `":"`, s.item.value))
	}))
}

// bpgIsClone is the condition under which a guest has a clone block.
func bpgIsClone(s site) expr.Expr {
	var scopes []scope
	for _, it := range s.old.blocks("clone") {
		scopes = append(scopes, it.clauses)
	}
	if scopes == nil {
		return expr.False
	}
	return union(scopes).holds()
}

func hotplug() *rule {
	return keep("hotplug").converted(`tostring(@) == "1" ? ["disk", "network", "usb"] : regexall("[a-z]+", @)`, `join(",", @)`)
}

var hasZero = regexp.MustCompile(`[?:,] *0\b`)

// guestID reads an id for which 0 meant any.
func guestID(name string) *rule {
	return arg(name, "vm_id").by(func(s site) {
		id := s.item.value
		if id.IsConstant() || s.facts.about(id.Syntax()).zeroByDefault || hasZero.MatchString(string(id)) {
			id = s.facts.through("@ > 0 ? @ : null", id)
		}
		s.set("vm_id", id)
	})
}

// namesStorage tells a storage, on which a volume is made, from a volume or a path that exists.
func namesStorage(source expr.Expr) expr.Expr {
	return source.Map(func(source expr.Expr) expr.Expr {
		if prefix, suffix := source.Ends(); strings.ContainsAny(prefix+suffix, ":/") {
			return expr.False
		}
		return expr.Fill(`!can(regex("[:/]", @))`, source)
	})
}

func mountSource(s site) {
	isStorage := namesStorage(s.item.value)
	s.only(isStorage).set("storage", s.item.value)
	s.only(expr.Not(isStorage)).set("volume", s.item.value)
}

// onBuses limits a disk's option to the buses that have it; the old providers passed over it on others.
func (r *rule) onBuses(buses ...string) *rule {
	return r.by(func(s site) {
		value, fits := s.facts.through(r.via, s.item.value), expr.True
		if prefix, _ := s.key.Ends(); prefix != "" {
			fits = expr.Bool(slices.ContainsFunc(buses, func(bus string) bool { return strings.HasPrefix(prefix, bus) }))
		} else if value != expr.False {
			fits = expr.Splice(`can(regex("^(`+strings.Join(buses, "|")+`)", @))`, s.key)
		}
		if fits == expr.False && !isZero(value) {
			s.dropped("the disk's bus does not have it")
		}
		s.only(fits).set(r.to, value)
	})
}

// gibibytes adds the unit to a constant. Any other number means GiB as it is.
func (r *rule) gibibytes() *rule {
	r.back = `(tonumber(regex("^[0-9.]+", @)) * lookup({ K = 1 / 1048576, M = 1 / 1024, T = 1024 }, upper(try(regex("[A-Za-z]", @), "G")), 1))`
	return r.by(func(s site) {
		size := s.item.value
		if size.IsConstant() && size != expr.Null {
			size = expr.Join(size, `"G"`)
		}
		s.set(r.to, size)
	})
}

// isFullClone is false where a clone block has full = false.
func isFullClone(s site) expr.Expr {
	for _, clone := range s.top().nested("clone") {
		if full := clone.flagOr("full", expr.True); full != expr.True {
			return choose([]option{{value: full, scope: clone.item.clauses}, {value: expr.True}}, nil)
		}
	}
	return expr.True
}
