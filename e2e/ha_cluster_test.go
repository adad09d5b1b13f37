package e2e

import (
	"fmt"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
)

// smallHAGuests declares a running webVM and boxContainer on shared storage and under HA. They leave HA when the test ends,
// so that they can be removed at once.
func smallHAGuests(t *testing.T, e *harness.Env) string {
	t.Cleanup(func() {
		_, _ = e.API.Try("DELETE", fmt.Sprint("/cluster/ha/rules/e2e-", e.ID))
		_, _ = e.API.Try("DELETE", fmt.Sprint("/cluster/ha/resources/vm:", e.ID))
		_, _ = e.API.Try("DELETE", fmt.Sprint("/cluster/ha/resources/ct:", e.ID+1))
	})
	return webVM("memory = 256\ndisks = { scsi0 = { storage = local.shared_storage, import_from = local.image } }") +
		namedContainer("box", 1, "os_template = local.os_template\nroot_disk {\nstorage = local.shared_storage\nsize = \"64M\"\n}") + bothUnderHA
}

func expectRunningUnderHA(node string, guests ...harness.Guest) {
	expectOn(node, guests...)
	for _, g := range guests {
		g.Status().Expect("status=running", "ha.managed=1")
	}
}

// ha-container-move
func TestAccClusterRunningGuestsMoveUnderHA(t *testing.T) {
	e := harness.NewCluster(t)
	e.Config(smallHAGuests(t, e)).Apply()
	vm, ct := e.Guest(e.ID), e.Guest(e.ID+1)
	disk, root := vm.Volume("scsi0"), ct.Volume("rootfs")

	plan := e.EditAll("local.node", "local.node2").Plan()
	plan.ExpectPlannedAction(web, "migrate", "while it runs").ExpectPlannedAction(box, "restart")
	plan.Converge().ExpectActions(bothUpdated).ExpectPower(vm.ID)
	expectRunningUnderHA(e.Node2, vm, ct)
	vm.Expect("scsi0.0=" + disk)
	ct.Expect("rootfs.0=" + root)

	e.Destroy()
	vm.ExpectGone()
	ct.ExpectGone()
}

// nodes-and-strict-rule
func TestAccClusterNodesAndAStrictHARuleChangeInOneApply(t *testing.T) {
	e := harness.NewCluster(t)
	e.Config(strings.ReplaceAll(smallHAGuests(t, e), "node = local.node", "nodes = [local.home]") + `
	  locals { home = local.node }
	  resource "proxmox_ha_rule" "home" {
	    name   = "e2e-${local.id}"
	    vm_ids = [proxmox_ha_resource.web.vm_id, proxmox_ha_resource.box.vm_id]
	    node_affinity {
	      nodes  = { (local.home) = 1 }
	      strict = true
	    }
	  }`).Apply()
	vm, ct := e.Guest(e.ID), e.Guest(e.ID+1)

	e.EditAll("[local.home]", "[local.node2]").PlanFails("would take it off " + e.Node2)

	r := e.EditAll("[local.node2]", "[local.home]").Edit("home = local.node", "home = local.node2").Converge().ExpectPower(vm.ID)
	expectRunningUnderHA(e.Node2, vm, ct)
	e.API.Get(fmt.Sprint("/cluster/ha/rules/e2e-", e.ID)).Expect("nodes="+e.Node2+":1", "strict=1")
	if moves := r.Requests.Writes().Matching("/migrate$"); len(moves) != 2 {
		t.Errorf("two moves took these requests:\n%s", moves)
	}
}
