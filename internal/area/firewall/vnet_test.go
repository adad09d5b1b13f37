package firewall_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
)

func TestAVnetTakesOnlyWhatItsFirewallHas(t *testing.T) {
	r := areatest.Simple(t)
	r.Refuses("firewall_rules", `{"vnet": "web", "rule": [{"direction": "in", "action": "DROP"}]}`, `must be "forward" on a vnet`)
	r.Refuses("firewall_rules", `{"vnet": "web", "rule": [{"group": "web", "interface": "net0"}]}`, "cannot be set on a vnet")
	r.Refuses("firewall_options", `{"vnet": "web", "policy_in": "DROP"}`, "does not exist at this level")
	r.Refuses("firewall_options", `{"vnet": "web", "node": "pve"}`, "together with")
}

func TestAVnetsFirewallNeedsItsVnetAndGoesWithIt(t *testing.T) {
	r := areatest.Simple(t)
	it, config := r.Resource("firewall_options"), areatest.Value(`{"vnet": "web", "enabled": true}`)
	r.Says(it.Plan(config).Diags, `there is no vnet "web"`)
	r.WroteNothing(func() { r.Says(it.Apply(config), "ERROR", `there is no vnet "web"`) })
	r.Admin(makeVnet...)
	it.Converge(config)
	r.Admin("DELETE /cluster/sdn/vnets/web", areatest.ApplySDN)
	if r.Quiet(it.Refresh()); !it.State.IsNull() {
		t.Fatal("it is still in state")
	}
}

func TestAVnetThatIsOnlyStagedDoesNotKeepAGroup(t *testing.T) {
	r := areatest.Simple(t)
	group := r.Resource("firewall_group")
	group.Converge(areatest.Value(`{"name": "web"}`))
	r.Admin(makeVnet[:2]...)
	r.Quiet(group.Destroy())
}
