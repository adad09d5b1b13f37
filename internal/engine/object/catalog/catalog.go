// Package catalog lists every kind of cluster object.
package catalog

import (
	"terraform.local/pve/proxmox/internal/area/access"
	"terraform.local/pve/proxmox/internal/area/firewall"
	"terraform.local/pve/proxmox/internal/area/ha"
	"terraform.local/pve/proxmox/internal/area/job"
	"terraform.local/pve/proxmox/internal/area/mapping"
	"terraform.local/pve/proxmox/internal/area/network"
	"terraform.local/pve/proxmox/internal/area/storage"
	"terraform.local/pve/proxmox/internal/engine/object"
)

// Kinds are served as resources.
var Kinds = []*object.Kind{
	access.User, access.Group, access.Role, access.ACL, access.Token, access.Pool,
	storage.Storage,
	job.Backup, job.Replication,
	mapping.PCI, mapping.USB, mapping.Directory,
	ha.Resource, ha.Rule, ha.Group,
	network.Bridge, network.VLAN, network.Bond,
	network.Zone, network.Vnet, network.Subnet, network.Controller,
	firewall.Options, firewall.Rules, firewall.Group, firewall.IPSet, firewall.Alias,
}

// Listings are served as data sources.
var Listings = []*object.Listing{access.Pools, access.Users, access.Groups, access.Roles, network.Bridges, mapping.PCIDevices}

// Find returns the kind with the name, such as "sdn_zone", or nil.
func Find(name string) *object.Kind {
	for _, kind := range Kinds {
		if kind.Name == name {
			return kind
		}
	}
	return nil
}
