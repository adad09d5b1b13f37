package storage_test

import (
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/storage"
)

func TestLives(t *testing.T) {
	areatest.RunObjects(t, storage.Area(), lives)
}

func TestAnotherProvidersStateIsTakenOverWithoutAWrite(t *testing.T) {
	areatest.RunMoves(t, storage.Area(), lives, []areatest.Move{
		{Life: "storage/dir", From: "proxmox_storage_directory", State: `"id": "extra"`},
		{Life: "storage/pbs", From: "proxmox_virtual_environment_storage_pbs", State: `"id": "extra"`},
	})
}

func storageLife(kind, least, more, content, seen string, setup ...string) areatest.Life {
	return areatest.Life{
		Name: "storage/" + kind, ID: "extra", At: "/storage/extra", Setup: setup,
		Least: `{"name": "extra", "` + kind + `": {` + least + `}}`,
		More:  `{"nodes": ["pve2", "pve"], "enabled": false, "content": ["` + content + `"], "` + kind + `": {` + more + `}}`,
		Facts: areatest.Facts(`"type":"` + kind + `" | "nodes":"pve,pve2" | "disable":1 | "content":"` + strings.ToLower(content) + `" | ` + seen),
		Edit:  areatest.Calls("PUT /storage/extra nodes=pve disable=0"), Remove: areatest.Calls("DELETE /storage/extra"),
	}
}

// withOneContent is for a type whose only content is its default, so that deleting that line changes nothing.
func withOneContent(l areatest.Life, content string) areatest.Life {
	l.Least = `{"content": ["` + content + `"], ` + l.Least[1:]
	return l
}

var lives = []areatest.Life{
	storageLife("dir", `"path": "/srv/extra/", "snapshot_as_volume_chain": true`, areatest.Retention+`, "max_protected_backups": 2, "shared": true, "is_mountpoint": "yes",
		"create_base_path": false, "create_subdirs": false, "format": "qcow2", "preallocation": "off"`, "Backup",
		`"path":"/srv/extra" | keep-daily=3 | keep-yearly=6 | "create-subdirs":0 | "shared":1 | "snapshot-as-volume-chain":1`),
	storageLife("btrfs", `"path": "/srv/extra"`, `"no_cow": true, "keep_all": true`, "iso", `"nocow":1 | "prune-backups":"keep-all=1"`),
	storageLife("nfs", `"server": "192.0.2.2", "export": "/srv/a"`, `"mount_options": ["vers=4.2", "soft"]`, "iso", `"options":"vers=4.2,soft" | "path":"/mnt/pve/extra"`),
	storageLife("cifs", `"server": "192.0.2.2", "share": "a b", "path": "/mnt/smb"`,
		`"username": "pve", "domain": "corp", "smb_version": "3.11", "subdirectory": "/a", "password": "not-in-the-reply"`, "iso", `"smbversion":"3.11" | "subdir":"/a"`),
	storageLife("lvm", `"volume_group": "vg0", "base": "san:0.0.0.scsi-1"`, `"shared": true, "wipe_removed_volumes": true, "tagged_only": true, "snapshot_as_volume_chain": true`,
		"rootdir", `"saferemove":1 | "vgname":"vg0"`, "POST /storage storage=san type=iscsi portal=192.0.2.3 target=iqn.a content=none"),
	storageLife("lvmthin", `"volume_group": "vg0", "thin_pool": "thin"`, ``, "rootdir", `"thinpool":"thin"`),
	storageLife("zfspool", `"pool": "tank/vm", "mount_point": "/vm"`, `"sparse": true, "block_size": "16K"`, "images", `"blocksize":"16k" | "mountpoint":"/vm"`),
	storageLife("iscsi", `"portal": "192.0.2.3", "target": "iqn.2026-01.test:a"`, ``, "none", `"portal":"192.0.2.3"`),
	storageLife("iscsidirect", `"portal": "192.0.2.3", "target": "iqn.2026-01.test:a"`, ``, "none", `"target":"iqn.2026-01.test:a"`),
	withOneContent(storageLife("zfs", `"portal": "192.0.2.3", "target": "iqn.2026-01.test:a", "pool": "tank", "block_size": "16K", "iscsi_provider": "Comstar", "device_path": "/dev/zvol"`,
		`"sparse": true, "write_cache": false, "comstar_host_group": "nodes", "comstar_target_group": "san", "lio_portal_group": "tpg1"`,
		"images", `"iscsiprovider":"comstar" | "nowritecache":1 | "comstar_hg":"nodes" | "comstar_tg":"san" | "lio_tpg":"tpg1" | "zfs-base-path":"/dev/zvol"`), "images"),
	withOneContent(storageLife("esxi", `"server": "192.0.2.7", "username": "root", "password": "not-in-the-reply"`, `"server": "esxi.example.test", "port": 8443, "insecure": true`,
		"import", `"server":"esxi.example.test" | "port":8443 | "skip-cert-verification":1`), "import"),
	storageLife("rbd", ``, `"pool": "vms", "data_pool": "ec", "namespace": "a", "krbd": true, "monitors": ["192.0.2.5", "192.0.2.4"], "username": "admin"`,
		"rootdir", `"monhost":"192.0.2.4,192.0.2.5" | "data-pool":"ec"`),
	storageLife("cephfs", ``, `"fs_name": "files", "fuse": true`, "iso", `"fs-name":"files"`),
	storageLife("pbs", `"server": "192.0.2.6", "datastore": "main"`,
		`"port": 443, "namespace": "a/b", "username": "pve@pbs", "fingerprint": "`+strings.Repeat("AB:", 31)+`AB"`, "none", `"port":443 | "fingerprint":"ab:ab:`),
}
