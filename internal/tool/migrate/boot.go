package migrate

import (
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
	slots := []expr.Expr{}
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
	var kept, missing []string
	for _, entry := range listed {
		name, isConstant := entry.Text()
		mayBe := func(slot expr.Expr) bool {
			prefix, _ := slot.Ends()
			return prefix == name || !slot.IsConstant() && strings.HasPrefix(name, prefix)
		}
		if !isConstant || slices.ContainsFunc(slots, mayBe) {
			kept = append(kept, string(entry))
		} else {
			missing = append(missing, name)
		}
	}
	if missing != nil {
		order.options[0].value = expr.Expr("[" + strings.Join(kept, ", ") + "]")
		s.unenforced = append(s.unenforced, "boot_order")
		s.inform(s.item.line, "left "+strings.Join(missing, " and ")+" out of boot_order, as the configuration has no such device; boot_order is in ignore_changes, so the VM keeps its order")
	}
}
