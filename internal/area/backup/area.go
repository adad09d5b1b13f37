// Package backup finds and takes backups. Restoring one is part of making a guest.
package backup

import "terraform.local/pve/proxmox/internal/contract"

// Area lists the data source proxmox_backups and the action proxmox_backup.
func Area() contract.Area {
	return contract.Area{DataSources: []*contract.DataSource{backups}, Actions: []*contract.Action{backUp}}
}
