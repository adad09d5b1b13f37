package container

import (
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/guest"
)

// Area lists proxmox_container and its data sources.
func Area() contract.Area {
	return guest.NewArea(Kind{},
		"An LXC container or template. It manages what you write and only that, changes in place whatever Proxmox can, and never frees a volume unless told to.",
		"container", "lxc", "lxc_guest")
}
