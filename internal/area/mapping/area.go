// Package mapping declares the names under which guests use the nodes' devices and directories.
package mapping

import (
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
)

// Area lists what the package adds to the provider.
func Area() contract.Area {
	area := contract.Area{Resources: object.Resources(PCI, USB, Directory), DataSources: object.DataSources(PCIDevices)}
	for _, r := range []*object.Resource{PCI, USB, Directory} {
		area.DataSources = append(area.DataSources, object.Lookup(r), object.LookupAll(r, r.Name+"s", "mappings"))
	}
	return area
}
