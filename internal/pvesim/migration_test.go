package pvesim_test

import (
	"testing"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim"
)

var threeNodes = pvesim.Options{Nodes: 3}

func TestLiveMigrationKeepsEachVolumeInItsSlot(t *testing.T) {
	onCluster(t, threeNodes, func(c cluster) {
		// The names of the copies are those that other volumes had on the source.
		c.vm("sata0=local-lvm:1", "scsi0=local-lvm"+linux, "scsi1=local-lvm:1", "virtio0=local-lvm:1", "ide2=local-lvm:cloudinit")
		c.do("PUT "+vmPath+"/config", "delete=scsi1")
		c.mark("sata0", "scsi0", "virtio0", "unused0")
		c.do("POST " + vmPath + "/status/start")
		c.do("PUT "+vmPath+"/config", "cores=2")

		c.refused("without --online", "POST "+vmPath+"/migrate", "target=pve2")
		c.refused("without with-local-disks", "POST "+vmPath+"/migrate", "target=pve2", "online=1")
		c.do("POST "+vmPath+"/migrate", "target=pve2", "online=1", "with-local-disks=1")

		g := c.guest(100)
		expect(c, "node, running, boots, lock", [4]any{g.Node, g.Running, g.Boots, g.Config["lock"]}, [4]any{"pve2", true, 1, ""})
		expect(c, "pending", c.pending(), "cores")
		c.expectMarks(100, "sata0", "scsi0", "virtio0", "unused0")
		c.refused("does not exist", "GET "+vmPath+"/config")
		c.do("POST /nodes/pve2/qemu/100/status/stop")
		c.do("DELETE /nodes/pve2/qemu/100")
		expect(c, "volumes left", c.disks(), "")
	})
}

func TestOfflineMigrationMapsStoragesButConvertsNothing(t *testing.T) {
	onCluster(t, threeNodes, func(c cluster) {
		c.vm("scsi0=local-lvm:1", "scsi1=local:1,format=qcow2", "scsi2=shared:1")
		c.mark("scsi0", "scsi1", "scsi2")
		before := c.disks()
		c.refused("unsupported format 'qcow2' for storage type lvmthin", "POST "+vmPath+"/migrate", "target=pve2", "targetstorage=local-lvm")
		expect(c, "volumes after the failure", c.disks(), before)

		c.do("POST "+vmPath+"/migrate", "target=pve2", "targetstorage=local-lvm:data")
		expect(c, "volumes", c.disks(), "pve2/data:100/vm-100-disk-0.raw pve2/local:100/vm-100-disk-0.qcow2 /shared:100/vm-100-disk-0.raw")
		c.expectMarks(100, "scsi0", "scsi1", "scsi2")
	})
}

func TestMigrationNamesItsObstacles(t *testing.T) {
	for obstacle, option := range map[string]string{
		"local cdrom image":                "ide2=local:iso/tiny.iso,media=cdrom",
		"local file/device":                "scsi1=/dev/sdb",
		"uses local devices: usb0":         "usb0=host=1234:5678",
		"missing mapped devices virtiofs0": "virtiofs0=share",
	} {
		onCluster(t, threeNodes, func(c cluster) {
			c.vm(option)
			c.refused(obstacle, "POST "+vmPath+"/migrate", "target=pve2")
			expect(c, "node", c.guest(100).Node, "pve")
		})
	}
}

func TestOnlyAThinLinkedCloneMigrates(t *testing.T) {
	onCluster(t, threeNodes, func(c cluster) {
		c.vm("scsi0=local-lvm:1", "scsi1=data:1")
		c.do("POST " + vmPath + "/template")
		c.do("POST "+vmPath+"/clone", "newid=101")
		c.refused("as it's a clone of", "POST /nodes/pve/qemu/101/migrate", "target=pve2")
		c.do("PUT /nodes/pve/qemu/101/config", "delete=scsi1", "force=1")
		c.do("POST /nodes/pve/qemu/101/migrate", "target=pve2")
	})
}

func TestACloneReachesAnotherNodeOnlyOverSharedStorage(t *testing.T) {
	onCluster(t, threeNodes, func(c cluster) {
		c.vm("scsi0=local-lvm:1")
		c.mark("scsi0")
		c.refused("VM uses local storage", "POST "+vmPath+"/clone", "newid=101", "target=pve2")
		c.do("POST "+vmPath+"/move_disk", "disk=scsi0", "storage=shared", "delete=1")
		c.refused("non-shared storage", "POST "+vmPath+"/clone", "newid=101", "target=pve2", "storage=data")
		c.do("POST "+vmPath+"/clone", "newid=101", "target=pve2")
		expect(c, "node", c.guest(101).Node, "pve2")
		c.expectMarks(101, "scsi0")
	})
}

func TestHAActsOnlyAfterItsTaskHasEnded(t *testing.T) {
	onCluster(t, threeNodes, func(c cluster) {
		c.vm("scsi0=shared"+linux, "ha-managed=1")
		c.expectIn(c.do("POST "+vmPath+"/status/start"), ":hastart:")
		expect(c, "running at once", c.guest(100).Running, false)
		c.Settle()
		expect(c, "running later", c.guest(100).Running, true)

		c.expectIn(c.do("POST "+vmPath+"/migrate", "target=pve2", "online=1"), ":hamigrate:")
		expect(c, "node at once", c.guest(100).Node, "pve")
		c.Settle()
		expect(c, "node later", c.guest(100).Node, "pve2")

		c.do("POST /nodes/pve2/qemu/100/status/shutdown")
		c.Settle()
		expect(c, "shutdowns", c.guest(100).Shutdowns, 1)
		c.refused("used in HA resources", "DELETE /nodes/pve2/qemu/100")
		c.do("DELETE /nodes/pve2/qemu/100", "purge=1")
		expect(c, "HA resources", c.do("GET /cluster/ha/resources"), "[]")
	})
}

func TestAnOfflineNodeLosesItsGuestsButKeepsTheirIDs(t *testing.T) {
	onCluster(t, threeNodes, func(c cluster) {
		c.vm()
		c.do("POST /nodes/pve2/qemu", "vmid=101", "start=1")
		c.do("POST /nodes/pve2/qemu", "vmid=102", "start=1", "ha-managed=1", "scsi0=shared:1")
		c.Settle()
		if err := c.SetNodeState("pve2", pvesim.NodeDown); err != nil {
			t.Fatal(err)
		}
		c.refused("595", "GET /nodes/pve2/qemu/101/config")
		c.refused("already exists", "GET /cluster/nextid", "vmid=101")
		c.refused("Can't connect to destination", "POST "+vmPath+"/migrate", "target=pve2")
		c.Settle()
		expect(c, "the plain guest runs", c.guest(101).Running, false)
		expect(c, "the HA guest runs elsewhere", c.guest(102).Running && c.guest(102).Node != "pve2", true)
	})
}

func TestTheClusterListLagsBehindAGuest(t *testing.T) {
	onCluster(t, threeNodes, func(c cluster) {
		c.vm("name=web")
		c.expectIn(c.do("GET /cluster/resources", "type=vm"), `"status":"unknown"`)
		time.Sleep(11 * time.Second)
		c.expectIn(c.do("GET /cluster/resources", "type=vm"), `"name":"web"`)
	})
}
