package pvesim_test

import (
	"testing"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim"
)

func TestDataFollowsAVolume(t *testing.T) {
	onCluster(t, pvesim.Options{}, func(c cluster) {
		c.vm("scsi0=local-lvm:1")
		c.mark("scsi0")
		c.do("PUT "+vmPath+"/resize", "disk=scsi0", "size=2G")
		c.do("POST "+vmPath+"/move_disk", "disk=scsi0", "storage=data", "format=qcow2", "delete=1")
		c.do("POST "+vmPath+"/snapshot", "snapname=before")
		if err := c.WriteMarker(c.volume(100, "scsi0"), "later"); err != nil {
			t.Fatal(err)
		}
		c.do("POST " + vmPath + "/snapshot/before/rollback")
		c.do("DELETE " + vmPath + "/snapshot/before")
		c.do("POST " + vmPath + "/template")
		c.do("POST "+vmPath+"/clone", "newid=101")
		c.do("POST "+vmPath+"/clone", "newid=102", "full=1", "storage=local-lvm")
		for _, id := range []int{100, 101, 102} {
			c.expectMarks(id, "scsi0")
		}

		c.do("PUT /nodes/pve/qemu/102/config", "scsi0=local-lvm:2")
		expect(c, "the data after allocating in an occupied slot", c.Marker(c.volume(102, "scsi0")), "")
		expect(c, "the data of unused0", c.Marker(c.volume(102, "unused0")), "scsi0")
	})
}

func TestTheAgentFollowsTheGuestsBehaviour(t *testing.T) {
	onCluster(t, pvesim.Options{}, func(c cluster) {
		const interfaces = "GET " + vmPath + "/agent/network-get-interfaces"
		c.SetBehaviour(100, pvesim.Behaviour{
			AgentDelay: time.Minute, CloudInitTime: 2 * time.Minute,
			ExtraInterfaces: []pvesim.Interface{{Name: "docker0", MAC: "02:42:00:00:00:01", Addresses: []string{"172.17.0.1/16"}}},
		})
		c.vm("scsi0=local-lvm"+linux, "agent=1", "start=1", "ide2=local-lvm:cloudinit",
			"net0=virtio,bridge=vmbr0", "ipconfig0=ip=10.0.0.5/24", "net1=virtio,bridge=vmbr1")
		c.refused("agent is not running", interfaces)
		time.Sleep(time.Minute)
		for _, address := range []string{"172.17.0.1", "10.0.0.5", "192.0.2.50"} {
			c.expectIn(c.do(interfaces), `"`+address+`"`)
		}

		const finished = "file=/var/lib/cloud/instance/boot-finished"
		c.refused("No such file", "GET "+vmPath+"/agent/file-read", finished)
		c.expectIn(c.do("POST "+vmPath+"/agent/exec", "command=hostname"), `"pid":500`)
		c.expectIn(c.do("GET "+vmPath+"/agent/exec-status", "pid=500"), `"out-data":"VM100\n"`)
		c.refused("does not exist", "GET "+vmPath+"/agent/exec-status", "pid=500")
		time.Sleep(2 * time.Minute)
		c.do("GET "+vmPath+"/agent/file-read", finished)

		c.SetBehaviour(100, pvesim.Behaviour{NoAgent: true})
		c.refused("agent is not running", interfaces)
	})
}

func TestBootsAndFirstBootsAreCounted(t *testing.T) {
	onCluster(t, pvesim.Options{}, func(c cluster) {
		counts := func() [4]int {
			g := c.guest(100)
			return [4]int{g.Boots, g.FirstBoots, g.Shutdowns, g.Kills}
		}
		restart := func() {
			c.do("POST "+vmPath+"/status/shutdown", "forceStop=1")
			c.do("POST " + vmPath + "/status/start")
		}
		c.vm("scsi0=local-lvm"+linux, "ide2=local-lvm:cloudinit", "start=1")
		restart()
		expect(c, "boots, first boots, shutdowns, kills", counts(), [4]int{2, 1, 1, 0})

		c.do("PUT "+vmPath+"/config", "ciuser=admin")
		c.SetBehaviour(pvesim.EveryGuest, pvesim.Behaviour{IgnoresShutdown: true})
		c.refused("got timeout", "POST "+vmPath+"/status/shutdown")
		restart()
		expect(c, "boots, first boots, shutdowns, kills", counts(), [4]int{3, 2, 1, 1})
		c.expectIn(c.guest(100).CloudInit["user-data"], "user: admin\n")
	})
}

func TestALoadedGuestHasItsVolumesAndPendingChanges(t *testing.T) {
	onCluster(t, pvesim.Options{}, func(c cluster) {
		err := c.LoadGuest(pvesim.RawGuest{ID: 100, Running: true, Config: `#first%3A line
			cores: 1
			future: 1
			ide2: local:iso/other.iso,media=cdrom
			scsi0: local-lvm:vm-100-disk-3,size=8G
			scsi1: data:100/vm-100-disk-0.qcow2,size=1G

			[PENDING]
			cores: 2
			delete: scsi1

			[old]
			scsi0: local-lvm:vm-100-disk-3,size=8G`})
		if err != nil {
			t.Fatal(err)
		}
		expect(c, "description", c.guest(100).Config["description"], "first: line")
		c.expectIn(c.do("GET "+vmPath+"/config"), `"future":"1"`)
		if err := c.PowerOffInside(100); err != nil {
			t.Fatal(err)
		}
		expect(c, "pending", c.pending(), "cores scsi1")
		c.do("POST " + vmPath + "/status/start")
		expect(c, "the data of unused0", c.Marker(c.volume(100, "unused0")), "data:100/vm-100-disk-0.qcow2")
		c.refused("with snapshots", "POST "+vmPath+"/move_disk", "disk=scsi0", "storage=data", "delete=1")

		if c.LoadGuest(pvesim.RawGuest{ID: 101, Config: "scsi0: tank:vm-101-disk-0"}) == nil {
			t.Error("a guest on an unknown storage was loaded")
		}
	})
}

func TestAFailedCreateLeavesNothing(t *testing.T) {
	onCluster(t, pvesim.Options{}, func(c cluster) {
		c.FailTask("qmcreate", "out of luck")
		c.refused("out of luck", "POST /nodes/pve/qemu", "vmid=100")
		release, err := c.HoldStorageLock("pve", "data")
		if err != nil {
			t.Fatal(err)
		}
		defer release()
		c.refused("pve-storage-data' - got timeout", "POST /nodes/pve/qemu", "vmid=100", "scsi0=local-lvm:1", "scsi1=data:1")
		expect(c, "guests", len(c.Guests()), 0)
		expect(c, "volumes", c.disks(), "")
	})
}

func TestPVE8DiffersWhereItsSourceDoes(t *testing.T) {
	onCluster(t, pvesim.Options{Version: 8}, func(c cluster) {
		c.vm("tags=b;A", "agent=1,freeze-fs-on-backup=0", "tpmstate0=data:1")
		expect(c, "tags", c.guest(100).Config["tags"], "b;A")
		for _, option := range []string{"allow-ksm=0", "agent=1,freeze-fs=0", "net0=virtio,host-tunnel=1"} {
			c.refused("not defined in schema", "PUT "+vmPath+"/config", option)
		}
		release, err := c.HoldGuestLock(100)
		if err != nil {
			t.Fatal(err)
		}
		c.refused("500 can't lock file", "POST "+vmPath+"/config", "cores=2")
		release()
		c.container("vmid=101")
		expect(c, "unprivileged", c.guest(101).Config["unprivileged"], "")
	})
}
