package pvesim_test

import (
	"testing"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim"
)

func TestARunningContainerTakesSomeChangesAtOnce(t *testing.T) {
	onCluster(t, pvesim.Options{}, func(c cluster) {
		c.container("mp0=data:1,mp=/a", "net0=name=eth0,bridge=vmbr0,ip=dhcp", "password=secret")
		expect(c, "interfaces when stopped", c.do("GET "+ctPath+"/interfaces"), "null")
		c.mark("rootfs", "mp0")
		c.do("POST " + ctPath + "/status/start")
		time.Sleep(time.Second)
		type iface struct{ Name, Inet string }
		expect(c, "eth0", decode[[]iface](c, c.do("GET "+ctPath+"/interfaces"))[1], iface{"eth0", "192.0.2.50/24"})

		c.do("PUT "+ctPath+"/config", "memory=1024", "mp1=data:1,mp=/b", "nameserver=10.0.0.1", "delete=mp0")
		c.do("PUT "+ctPath+"/resize", "disk=rootfs", "size=2G")
		expect(c, "pending", c.pending(), "mp0 nameserver")
		c.refused("running container", "POST "+ctPath+"/move_volume", "volume=rootfs", "storage=data")
		c.refused("only possible from a snapshot", "POST "+ctPath+"/clone", "newid=101")
		c.refused("container is running", "DELETE "+ctPath)

		c.do("POST " + ctPath + "/status/reboot")
		expect(c, "pending", c.pending(), "")
		expect(c, "the data of unused0", c.Marker(c.volume(100, "unused0")), "mp0")
		expect(c, "password", c.guest(100).Secrets["password"], "secret")
		c.expectMarks(100, "rootfs")
		c.do("DELETE "+ctPath, "force=1")
		expect(c, "volumes left", c.disks(), "")
	})
}

func TestAContainerMigratesWithARestart(t *testing.T) {
	onCluster(t, threeNodes, func(c cluster) {
		c.container("start=1", "mp0=data:1,mp=/a")
		c.mark("rootfs", "mp0")
		c.refused("--restart", "POST "+ctPath+"/migrate", "target=pve2")
		c.do("POST "+ctPath+"/migrate", "target=pve2", "restart=1", "target-storage=data")
		g := c.guest(100)
		expect(c, "node, running, boots", [3]any{g.Node, g.Running, g.Boots}, [3]any{"pve2", true, 2})
		expect(c, "volumes", c.disks(), "pve2/data:100/vm-100-disk-0.raw pve2/data:100/vm-100-disk-1.raw")
		c.expectMarks(100, "rootfs", "mp0")
	})
}

func TestAContainersCloneKeepsItsDataAndFreesItsSource(t *testing.T) {
	onCluster(t, pvesim.Options{}, func(c cluster) {
		c.container()
		c.mark("rootfs")
		c.do("POST "+ctPath+"/snapshot", "snapname=before")
		c.do("POST "+ctPath+"/clone", "newid=101", "snapname=before", "storage=data")
		c.do("DELETE " + ctPath + "/snapshot/before")
		c.do("POST " + ctPath + "/template")
		c.FailTask("vzclone", "out of luck")
		c.refused("out of luck", "POST "+ctPath+"/clone", "newid=102")
		c.do("POST "+ctPath+"/clone", "newid=102")
		for _, id := range []int{100, 101, 102} {
			c.expectMarks(id, "rootfs")
			expect(c, "lock", c.guest(id).Config["lock"], "")
		}
	})
}

func TestAnOCIImageSetsWhatTheRequestAlsoSets(t *testing.T) {
	onCluster(t, pvesim.Options{}, func(c cluster) {
		c.do("POST /nodes/pve/storage/local/oci-registry-pull", "reference=nginx:1", "filename=web")
		c.container("ostemplate=local:vztmpl/web.tar", "entrypoint=/bin/mine", "net0=name=eth0,bridge=vmbr0")
		expect(c, "entrypoint", c.guest(100).Config["entrypoint"], "/docker-entrypoint.sh")
		c.expectIn(c.guest(100).Config["net0"], "host-managed=1")
		c.expectIn(c.do("GET "+ctPath+"/config"), `"lxc":[["lxc.signal.halt","SIGTERM"]]`)
	})
}
