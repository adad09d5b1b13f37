package vm_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func TestAReplacedVMIsReplicatedAgainAndStaysApartFromItsPeer(t *testing.T) {
	r := areatest.New(t, pvesim.Options{Nodes: 2}, areatest.AsToken)
	r.Admin("POST /storage storage=tank type=zfspool pool=tank", "POST /nodes/pve2/qemu vmid=101")
	it, config := r.Resource("vm"), areatest.Value(`{"vm_id": 100, "node": "pve", "running": false, "disks": {"scsi0": {"storage": "tank", "size": "1G"}}}`)
	it.Converge(config)
	r.Admin("POST /cluster/replication id=100-3 type=local target=pve2 schedule=*/5 rate=10", "POST /cluster/ha/resources sid=vm:100 state=stopped", "POST /cluster/ha/resources sid=vm:101 state=stopped")
	r.Sim.Settle()
	r.Admin("POST /cluster/ha/rules rule=apart type=resource-affinity affinity=negative resources=vm:100,vm:101")
	const at = "/cluster/replication & /cluster/ha/resources/vm:100"
	before := r.Look(at)

	if diags := it.ApplyRun(t.Context(), it.PlanReplacement(config)); areatest.Failed(diags) {
		t.Fatal(areatest.Render(diags))
	}
	if after := r.Look(at); after != before {
		t.Errorf("it had\n%s\nand has\n%s", before, after)
	}
	r.Holds("/cluster/ha/rules/apart", "vm:100", "vm:101")
}

func TestAReplacementWhoseIDWasNotKnownKeepsTheFirewallIfItIsTheSame(t *testing.T) {
	r := areatest.Simple(t)
	it, config := r.Resource("vm"), areatest.Value(`{"vm_id": 100, "node": "pve", "running": false}`)
	it.Converge(config)
	r.Admin("PUT /nodes/pve/qemu/100/firewall/options enable=1")
	plan := it.PlanReplacement(config.With(option.Unknown(), "vm_id"))
	plan.Config = config
	if diags := it.ApplyRun(t.Context(), plan); areatest.Failed(diags) {
		t.Fatal(areatest.Render(diags))
	}
	r.Holds("/nodes/pve/qemu/100/firewall/options", `"enable":1`)
}
