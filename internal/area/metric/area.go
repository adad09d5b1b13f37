// Package metric declares the servers that Proxmox sends its metrics to.
package metric

import (
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
)

// Area lists what the package adds to the provider.
func Area() contract.Area {
	return contract.Area{Resources: object.Resources(Server), DataSources: []*contract.DataSource{object.Lookup(Server)}}
}
