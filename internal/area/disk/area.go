// Package disk declares what storages are built on: the pools, volume groups and mounts on a node's own disks, and Ceph's pools.
package disk

import "terraform.local/pve/proxmox/internal/contract"

// Area lists what the package adds to the provider.
func Area() contract.Area {
	return contract.Area{
		Resources:   []*contract.Resource{cephResource(), diskMount.resource(), thinPool.resource(), volumeGroup.resource(), zfsPool.resource()},
		DataSources: []*contract.DataSource{cephStatus},
	}
}
