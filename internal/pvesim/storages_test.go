package pvesim_test

import (
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/pvesim"
)

const (
	storePath = "/nodes/pve/storage/store"
	lun       = "store:0.0.1.scsi-36001405abc"
)

// store defines the storage "store".
func (c cluster) store(pairs ...string) {
	c.t.Helper()
	c.do("POST /storage", append(pairs, "storage=store")...)
}

func (c cluster) setActive(active bool) {
	c.t.Helper()
	if err := c.SetStorageActive("pve", "store", active); err != nil {
		c.t.Fatal(err)
	}
}

func TestBtrfsHidesNamesWithADotAndRefusesASizedSubvol(t *testing.T) {
	onCluster(t, pvesim.Options{}, func(c cluster) {
		c.store("type=btrfs", "path=/mnt/b")
		c.do("POST "+storePath+"/content", "vmid=100", "size=1M", "filename=vm-100-plain.raw")
		c.do("POST "+storePath+"/content", "vmid=100", "size=1M", "filename=vm-100-with.dot.raw")
		listed := c.do("GET " + storePath + "/content")
		c.expectIn(listed, "vm-100-plain.raw")
		expect(c, "the name with a dot is listed", strings.Contains(listed, "with.dot"), false)
		c.expectIn(c.do("GET "+storePath+"/content/100/vm-100-with.dot.raw"), "with.dot/disk.raw")
		c.refused("btrfs quotas", "POST "+storePath+"/content", "vmid=100", "size=1M", "format=subvol", "filename=subvol-100-a.subvol")
	})
}

func TestQcow2OnThickLVMHasASizeOnlyWhileItIsActive(t *testing.T) {
	onCluster(t, pvesim.Options{}, func(c cluster) {
		c.store("type=lvm", "vgname=vg", "snapshot-as-volume-chain=1")
		c.vm("scsi0=store:1")
		listed := c.do("GET " + storePath + "/content")
		c.expectIn(listed, `"approximate-size":1077936128`)
		expect(c, "a size is listed", strings.Contains(listed, `"size"`), false)
		c.refused("no format", "GET "+storePath+"/content/vm-100-disk-0.qcow2")
		c.do("POST " + vmPath + "/status/start")
		c.expectIn(c.do("GET "+storePath+"/content"), `"size":1073741824`)
	})
}

func TestALostStorageKeepsItsVolumes(t *testing.T) {
	for refusal, definition := range map[string][]string{
		"does not exist or is unreachable": {"type=nfs", "server=nas", "export=/a"},
		"no such logical volume vg/thin":   {"type=lvmthin", "vgname=vg", "thinpool=thin"},
		"":                                 {"type=lvm", "vgname=vg"},
	} {
		onCluster(t, pvesim.Options{}, func(c cluster) {
			c.store(definition...)
			c.vm("scsi0=store:1")
			c.setActive(false)
			c.expectIn(c.do("GET "+storePath+"/status"), `"active":0`)
			if refusal == "" {
				expect(c, "the list without a volume group", c.do("GET "+storePath+"/content"), "[]")
			} else {
				c.refused(refusal, "GET "+storePath+"/content")
			}
			c.setActive(true)
			c.expectIn(c.do("GET "+storePath+"/content"), "vm-100-disk-0")
		})
	}
}

func TestALUNIsAttachedButNeverFreedOrGrown(t *testing.T) {
	onCluster(t, pvesim.Options{}, func(c cluster) {
		c.store("type=iscsi", "portal=san", "target=iqn.2003-01.org.example:t")
		if err := c.AddLUN(lun, 1<<30); err != nil {
			t.Fatal(err)
		}
		c.vm("scsi0=" + lun)
		expect(c, "the drive", c.guest(100).Config["scsi0"], lun+",size=1G")
		c.refused("not possible on iscsi", "PUT "+vmPath+"/resize", "disk=scsi0", "size=2G")
		c.refused("snapshot feature is not available", "POST "+vmPath+"/snapshot", "snapname=one")
		c.refused("can't free space", "DELETE "+storePath+"/content/"+lun)
		c.do("DELETE " + vmPath)
		c.expectIn(c.do("GET "+storePath+"/content"), lun)
	})
}

func TestQEMUTakesNoSnapshotOfAReadOnlyDrive(t *testing.T) {
	for _, definition := range [][]string{{"type=rbd"}, {"type=dir", "path=/mnt/d", "format=qcow2"}} {
		onCluster(t, pvesim.Options{}, func(c cluster) {
			c.store(definition...)
			c.vm("scsi0=store:1,ro=1")
			c.do("POST "+vmPath+"/snapshot", "snapname=stopped")
			c.do("POST " + vmPath + "/status/start")
			c.refused("blockdev-snapshot-internal-sync", "POST "+vmPath+"/snapshot", "snapname=running")
		})
	}
}
