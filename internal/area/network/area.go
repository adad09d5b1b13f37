// Package network declares the nodes' interfaces and the SDN.
// Proxmox only stages the edits of both, and these resources put them into effect.
package network

import (
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
)

// Area lists what the package adds to the provider.
func Area() contract.Area {
	return contract.Area{
		Resources: append(object.Resources(Bridge, VLAN, Bond, OVSBridge, OVSBond, OVSPort, Zone, Vnet, Subnet, Controller, IPAM, DNS),
			object.Extend(NIC, func(usual object.Handler) object.Handler { return nicHandler{usual} }),
			object.Extend(Fabric, func(usual object.Handler) object.Handler { return fabricHandler{usual} }),
			object.Extend(FabricNode, func(usual object.Handler) object.Handler { return fabricNodeHandler{usual} }),
		),
		DataSources: append(object.DataSources(Bridges),
			object.Lookup(Zone), object.Lookup(Vnet), object.Lookup(Subnet), object.Lookup(Controller), object.Lookup(Fabric), object.Lookup(FabricNode),
			object.LookupAll(Zone, "sdn_zones", "zones"), object.LookupAll(Vnet, "sdn_vnets", "vnets"),
		),
	}
}
