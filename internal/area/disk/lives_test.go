package disk_test

import (
	"slices"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/disk"
	"terraform.local/pve/proxmox/internal/contract"
)

func TestLives(t *testing.T) {
	local, ceph := disk.Area(), disk.Area()
	isCeph := func(r *contract.Resource) bool { return r.Name == "ceph_pool" }
	local.Resources = slices.DeleteFunc(local.Resources, isCeph)
	ceph.Resources = slices.DeleteFunc(ceph.Resources, func(r *contract.Resource) bool { return !isCeph(r) })
	t.Run("local", func(t *testing.T) {
		t.Parallel()
		areatest.Run(t, local, localLives)
	})
	areatest.RunObjects(t, ceph, cephLives)
}

func TestAnotherProvidersStateIsTakenOverWithoutAWrite(t *testing.T) {
	areatest.RunMoves(t, disk.Area(), slices.Concat(localLives, cephLives), []areatest.Move{{
		Life: "zfs_pool", From: "proxmox_node_disk_zfs",
		State: `"id": "pve2/fast", "node_name": "pve2", "name": "fast", "devices": ["/dev/sdb", "/dev/sdc"], "raidlevel": "mirror", "ashift": 13, "compression": null,
			"draid_config": null, "add_storage": true, "cleanup_config": false, "cleanup_disks": true, "state": "ONLINE", "errors": "No known data errors"`,
		Keeps: `{"devices": ["/dev/sdb", "/dev/sdc"], "ashift": 13, "wipe_on_destroy": true}`,
	}, {
		Life: "ceph_pool/replicated", From: "proxmox_ceph_pool",
		State: `"id": "pve/vms", "node_name": "pve", "name": "vms", "size": 4, "min_size": 3, "pg_num": 256, "pg_num_min": 64, "pg_autoscale_mode": "off", "application": "rbd",
			"crush_rule": "replicated_ssd", "target_size": "2T", "target_size_ratio": 0.5, "erasure_coding": null, "add_storages": null, "force_destroy": false, "remove_ecprofile": true, "remove_storages": false`,
	}})
}

func localLife(name, collection, least, facts string) areatest.Life {
	return areatest.Life{
		Name: name, ID: "pve2/fast", Node: "pve2", At: "/nodes/pve2/disks/" + collection + " & /nodes/pve2/disks/list & /storage",
		Least: `{"node": "pve2", "name": "fast", ` + least + `}`, More: `{"wipe_on_destroy": true}`, Facts: areatest.Facts(facts),
	}
}

var localLives = []areatest.Life{
	localLife("zfs_pool", "zfs", `"devices": ["/dev/sdb", "/dev/sdc"], "raid_level": "Mirror", "ashift": 13, "compression": "ZSTD"`, `"name":"fast" | "used":"ZFS"`),
	localLife("zfs_pool/draid", "zfs/fast", `"devices": ["/dev/sdb", "/dev/sdc", "/dev/sdd", "/dev/sde"], "raid_level": "draid", "draid_data": 2`, `draid1:2d:4c:0s-0`),
	localLife("volume_group", "lvm", `"device": "/dev/disk/by-id/wwn-0x5000c50000000201"`, `"name":"/dev/sdb" | "name":"fast"`),
	localLife("thin_pool", "lvm", `"device": "/dev/nvme0n1"`, `"name":"/dev/nvme0n1" | "name":"fast"`),
	localLife("disk_mount", "directory", `"device": "/dev/vda", "filesystem": "xfs"`, `"path":"/mnt/pve/fast" | "type":"xfs"`),
}

// The faults strike the first case.
var cephLives = []areatest.Life{{
	Name: "ceph_pool/erasure", ID: "cold", At: "/nodes/pve/ceph/pool/cold-metadata/status & /nodes/pve/ceph/pool/cold-data/status & /storage",
	Least: `{"name": "cold", "data_chunks": 2, "coding_chunks": 1, "device_class": "hdd", "pg_num": 256}`,
	More:  `{"size": 4, "pg_num_min": 64, "target_size": "1.5 TiB"}`,
	Facts: areatest.Facts(`"size":4 | "min_size":2 | "pg_num":32 | "pg_num":256 | "pg_num_min":64 | "pg_num_min":null | "target_size":1649267441664`),
	Edit:  areatest.Calls("PUT /nodes/pve/ceph/pool/cold-metadata size=3", "PUT /nodes/pve/ceph/pool/cold-data pg_num=512 target_size=1G"),
}, {
	Name: "ceph_pool/replicated", ID: "vms", At: "/nodes/pve/ceph/pool/vms/status",
	Least: `{"name": "vms", "crush_rule": "replicated_ssd", "pg_num": 256}`,
	More:  `{"size": 4, "min_size": 3, "application": "RBD", "pg_autoscale_mode": "off", "pg_num_min": 64, "target_size": "2T", "target_size_ratio": 0.5}`,
	Facts: areatest.Facts(`"size":4 | "min_size":3 | "crush_rule":"replicated_ssd" | "pg_autoscale_mode":"off" | "target_size_ratio":0.5`),
	Edit:  areatest.Calls("PUT /nodes/pve/ceph/pool/vms size=2 crush_rule=replicated_rule pg_num=512 pg_num_min=512"),
}}
