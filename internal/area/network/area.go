// Package network declares the nodes' bridges, bonds and VLANs, and the SDN.
// Proxmox only stages the edits of both, and these resources put them into effect.
package network

import (
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
)

// Area lists what the package adds to the provider.
func Area() contract.Area {
	return contract.Area{
		Resources:   object.Resources(Bridge, VLAN, Bond, Zone, Vnet, Subnet, Controller),
		DataSources: object.DataSources(Bridges),
	}
}
