package e2e

import (
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
)

func TestAPoolComesBeforeWhatIsOnItAndGoesAfterIt(t *testing.T) {
	e := harness.New(t)
	config := `
	resource "proxmox_zfs_pool" "fast" {
	  node            = local.node
	  name            = "fast"
	  raid_level      = "mirror"
	  devices         = ["/dev/sdb", "/dev/sdc"]
	  wipe_on_destroy = true
	}
	resource "proxmox_storage" "fast" {
	  name = "fast"
	  zfspool { pool = proxmox_zfs_pool.fast.name }
	}
	resource "proxmox_ceph_pool" "vms" { name = "vms" }
	resource "proxmox_storage" "ceph" {
	  name = "ceph"
	  rbd { pool = proxmox_ceph_pool.vms.pool }
	}
	` + stoppedVM(`disks = {
	  scsi0 = { storage = proxmox_storage.fast.name, size = "8M" }
	  scsi1 = { storage = proxmox_storage.ceph.name, size = "8M" }
	}`)
	e.Config(config).Apply().ExpectNoWarning()

	check(t, e.Sim().SwapDiskNames("pve", "sdb", "sdd"))
	e.Edit(`["/dev/sdb", "/dev/sdc"]`, `["/dev/disk/by-id/ata-SIM_SSD_S102", "/dev/disk/by-id/ata-SIM_SSD_S101"]`)
	e.ExpectEmptyPlan()
	e.Run("apply", "-auto-approve", "-replace=proxmox_zfs_pool.fast").ExpectNoWrites().ExpectError("never replaced")

	// A volume that no resource knows of keeps its pool, although the storage goes first.
	e.API.Post("/nodes/pve/storage/fast/content", "vmid=777", "size=1G", "filename=vm-777-disk-0")
	destroy := e.Run("destroy", "-auto-approve")
	destroy.ExpectError("ZFS pool pve/fast", "It holds vm-777-disk-0.").About("proxmox_zfs_pool.fast").ExpectWarning("It holds vm-777-disk-0.")
	destroy.About("proxmox_ceph_pool.vms").ExpectNoWarning()

	e.API.Post("/storage", "storage=rescue", "type=zfspool", "pool=fast")
	e.API.Delete("/nodes/pve/storage/rescue/content/rescue:vm-777-disk-0")
	e.API.Delete("/storage/rescue")
	e.Destroy()
	left := e.API.Get("/nodes/pve/disks/list").String() + e.API.Get("/nodes/pve/ceph/pool").String() + e.API.Get("/storage").String()
	if strings.Contains(left, "ZFS") || strings.Contains(left, "vms") || strings.Contains(left, "pvetf-look") {
		t.Errorf("something is left: %s", left)
	}
}
