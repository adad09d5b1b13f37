package container

import (
	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
)

func warnOfValidKeys(d *guest.Draft) {
	path := option.Path{"ssh_keys"}
	d.WarnOfValidKeys(path, guest.RemovedKeys(d.LastApplied(path...), d.Want.Get(path...)), "Proxmox installs a container's keys only at creation", "root")
}
