package disk_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/disk"
)

func TestEveryKeyOfProxmoxHasAnAttributeOrAReason(t *testing.T) {
	const storages = "proxmox_storage defines the storages"
	local := map[string]string{"add_storage|cleanup-config": storages, "cleanup-disks": "is wipe_on_destroy"}
	areatest.RunKeys(t, disk.Area(), areatest.Reasons{
		"disk_mount": local, "volume_group": local, "zfs_pool": local, "thin_pool": local,
		"ceph_pool": {"(add|remove)_storages": storages, "force": "would destroy guests' disks", "remove_ecprofile": "follows from whether the pool has made its profile"},
	})
}
