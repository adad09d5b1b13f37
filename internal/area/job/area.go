// Package job declares the jobs that Proxmox runs on a schedule.
package job

import (
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
)

// Area lists what the package adds to the provider.
func Area() contract.Area {
	return contract.Area{Resources: object.Resources(Backup, Replication), DataSources: []*contract.DataSource{
		object.Lookup(Backup), object.LookupAll(Backup, "backup_jobs", "jobs"),
		object.Lookup(Replication), object.LookupAll(Replication, "replication_jobs", "jobs"),
	}}
}
