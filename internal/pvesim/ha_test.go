package pvesim_test

import (
	"testing"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim"
)

// haVMs starts VMs with these ids under HA, on the first node.
func (c cluster) haVMs(ids ...string) {
	for _, id := range ids {
		c.do("POST /nodes/pve/qemu", "vmid="+id, "scsi0=shared"+linux, "start=1", "ha-managed=1")
	}
	c.Settle()
}

func (c cluster) setNode(name string, state pvesim.NodeState) {
	c.t.Helper()
	expect(c, "the error", c.SetNodeState(name, state), nil)
}

func TestHADropsAMoveThatComesRightAfterAStop(t *testing.T) {
	onCluster(t, threeNodes, func(c cluster) {
		c.container("rootfs=shared:1", "start=1", "ha-managed=1")
		c.Settle()
		c.do("POST " + ctPath + "/status/shutdown")
		for c.guest(100).Running {
			time.Sleep(time.Second)
		}
		c.expectIn(c.do("GET "+ctPath+"/status/current"), `"state":"request_stop"`)
		c.do("POST "+ctPath+"/migrate", "target=pve2")
		c.Settle()
		expect(c, "node", c.guest(100).Node, "pve")

		c.do("POST " + ctPath + "/status/start")
		c.Settle()
		c.do("POST "+ctPath+"/migrate", "target=pve3", "restart=1")
		c.Settle()
		g := c.guest(100)
		expect(c, "node, running, boots", [3]any{g.Node, g.Running, g.Boots}, [3]any{"pve3", true, 3})
	})
}

func TestHAEmptiesANodeInMaintenanceAndFillsItAgain(t *testing.T) {
	onCluster(t, threeNodes, func(c cluster) {
		c.haVMs("100")
		c.setNode("pve", pvesim.NodeInMaintenance)
		c.Settle()
		c.expectIn(c.do("GET /cluster/resources", "type=node"), `"hastate":"maintenance"`)
		expect(c, "node in maintenance", c.guest(100).Node, "pve2")
		c.setNode("pve", pvesim.NodeUp)
		c.Settle()
		expect(c, "node and boots afterwards", [2]any{c.guest(100).Node, c.guest(100).Boots}, [2]any{"pve", 1})
	})
}

func TestHATakesOverFromANodeThatIsCutOffAfterTwoMinutes(t *testing.T) {
	onCluster(t, threeNodes, func(c cluster) {
		c.do("POST /nodes/pve3/qemu", "vmid=100", "scsi0=shared:1", "start=1", "ha-managed=1")
		c.Settle()
		c.setNode("pve3", pvesim.NodeCutOff)
		time.Sleep(100 * time.Second)
		expect(c, "node at first", c.guest(100).Node, "pve3")
		c.Settle()
		g := c.guest(100)
		expect(c, "node, running, boots", [3]any{g.Node, g.Running, g.Boots}, [3]any{"pve", true, 2})
	})
}

func TestHARulesMeetAMigration(t *testing.T) {
	onCluster(t, threeNodes, func(c cluster) {
		c.haVMs("100", "101")
		c.do("POST /cluster/ha/rules", "rule=home", "type=node-affinity", "resources=vm:100", "nodes=pve", "strict=1")
		c.do("POST "+vmPath+"/migrate", "target=pve2", "online=1")
		c.Settle()
		c.expectIn(c.do("GET /nodes/pve2/tasks", "typefilter=qmigrate"), `"status":"OK"`)
		expect(c, "node after a move against a strict rule", c.guest(100).Node, "pve")

		c.do("DELETE /cluster/ha/rules/home")
		c.do("POST /cluster/ha/rules", "rule=pair", "type=resource-affinity", "resources=vm:100,vm:101", "affinity=positive")
		c.do("POST /nodes/pve/qemu/101/migrate", "target=pve3", "online=1")
		c.Settle()
		expect(c, "nodes of a pair", [2]string{c.guest(100).Node, c.guest(101).Node}, [2]string{"pve3", "pve3"})
	})
}

func TestHAMigratesAReplicatedVMLiveToANodeWithoutItsReplica(t *testing.T) {
	onCluster(t, threeNodes, func(c cluster) {
		c.do("POST /storage", "storage=tank", "type=zfspool", "pool=tank", "content=images")
		c.do("POST /nodes/pve/qemu", "vmid=100", "scsi0=tank"+linux, "start=1", "ha-managed=1")
		c.do("POST /cluster/replication", "id=100-0", "type=local", "target=pve3")
		c.Settle()
		c.do("POST "+vmPath+"/migrate", "target=pve2", "online=1")
		c.Settle()
		expect(c, "node and boots", [2]any{c.guest(100).Node, c.guest(100).Boots}, [2]any{"pve2", 1})
	})
}

func TestHADropsAMoveToANodeInMaintenance(t *testing.T) {
	onCluster(t, threeNodes, func(c cluster) {
		c.haVMs("100")
		c.setNode("pve2", pvesim.NodeInMaintenance)
		c.do("POST "+vmPath+"/migrate", "target=pve2", "online=1")
		c.Settle()
		expect(c, "node", c.guest(100).Node, "pve")
	})
}
