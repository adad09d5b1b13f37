package firewall_test

import (
	"net/http"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/pvesim"
)

const dropAll = `"rule": [{"direction": "in", "action": "DROP"}]`

func TestAnotherGuestWithTheIDKeepsItsFirewall(t *testing.T) {
	for name, c := range map[string][3]string{
		"firewall_options": {`{"vm_id": 100, "enabled": true}`, `{"vm_id": 100, "enabled": false}`, "PUT " + vmFW + "/options enable=1"},
		"firewall_rules":   {`{"vm_id": 100, ` + dropAll + `}`, `{"vm_id": 100}`, "POST " + vmFW + "/rules type=in action=ACCEPT enable=1"},
		"firewall_ipset":   {`{"vm_id": 100, "name": "ours"}`, `{"vm_id": 100, "name": "ours", "comment": "x"}`, "POST " + vmFW + "/ipset name=ours"},
		"firewall_alias":   {`{"vm_id": 100, "name": "ours", "cidr": "10.0.0.1"}`, `{"vm_id": 100, "name": "ours", "cidr": "10.0.0.3"}`, "POST " + vmFW + "/aliases name=ours cidr=10.0.0.2"},
	} {
		t.Run(name, func(t *testing.T) {
			r := areatest.Simple(t)
			r.Admin(areatest.MakeVM)
			it := made(t, r, name, c[0])
			r.Admin("DELETE /nodes/pve/qemu/100", areatest.MakeVM, c[2])
			refused(t, it, c[1], "another guest has the id 100")
			r.WroteNothing(func() { r.Says(run(t, it, "null"), "left alone") })
		})
	}
}

func TestCreatingAFirewallThatIsThereFails(t *testing.T) {
	for _, f := range []firewallOf{ofCluster, ofNode, ofVM} {
		for name, config := range map[string]string{"firewall_rules": dropAll, "firewall_options": map[bool]string{true: `"enabled": false`, false: `"policy_in": "ACCEPT"`}[f == ofNode]} {
			t.Run(name+"/"+f.id, func(t *testing.T) {
				r := areatest.New(t, pvesim.Options{Nodes: 2}, areatest.AsToken)
				r.Admin(areatest.MakeVM)
				first, second := made(t, r, name, `{`+f.owner+config+`}`), r.Resource(name)
				refused(t, second, `{`+f.owner+config+`}`, "WARNING", "already there", `id = "`+f.id+`"`, "overwrite = true")
				r.Quiet(first.ApplyRun(t.Context(), first.PlanReplacement(areatest.Value(`{`+f.owner+config+`}`))))
				r.Quiet(run(t, second, `{"overwrite": true, `+f.owner+config+`}`))
			})
		}
	}
}

func TestTwoResourcesCanWriteDifferentOptions(t *testing.T) {
	r := areatest.Simple(t)
	r.Admin("PUT " + clusterFW + "/options policy_out=ACCEPT")
	made(t, r, "firewall_options", `{"log_burst": 9}`)
	made(t, r, "firewall_options", `{"log_rate": "2/second", "policy_out": "DROP"}`)
	r.Holds(clusterFW+"/options", "burst=9", "rate=2/second", "DROP")
}

func TestAGuestOfTheConfigurationKeepsWhatItInherited(t *testing.T) {
	r := areatest.Simple(t)
	const guest, options, rules = `{"vm_id": 100, "node": "pve", "running": false}`, `{"vm_id": 100, "enabled": true}`, `{"vm_id": 100, ` + dropAll + `}`
	inherit := areatest.Calls("PUT "+vmFW+"/options enable=1", "POST "+vmFW+"/rules type=in action=DROP enable=1")
	vm := made(t, r, "vm", guest)
	r.Admin(inherit...)
	edits := []edit{{r.Resource("firewall_options"), options}, {r.Resource("firewall_rules"), rules}, {vm, guest}}
	plans, diags := planTogether(r, areatest.AsToken, edits...)
	r.Quiet(diags)
	r.Connect(areatest.AsToken) // The apply hears nothing of the guest.
	r.Quiet(edits[0].it.CarryOut(t.Context(), plans[0]))
	r.Quiet(edits[1].it.CarryOut(t.Context(), plans[1]))
	r.Server.Close()

	r.Admin("DELETE /nodes/pve/qemu/100", areatest.MakeVM)
	r.Admin(inherit...)
	refused(t, r.Resource("firewall_options"), options, "already there")
}

func TestRulesWhoseCreationFailedHalfWayAreFinished(t *testing.T) {
	r := areatest.Simple(t)
	const config = `{"rule": [{"direction": "in", "action": "ACCEPT", "macro": "SSH"}, {"direction": "in", "action": "DROP"}]}`
	rules := r.Resource("firewall_rules")
	r.Sim.Inject(pvesim.Fault{Kind: pvesim.FailBefore, Method: http.MethodPost, Skip: 1, Status: http.StatusBadRequest, Message: "no"})
	r.Says(run(t, rules, config), "ERROR")
	r.Quiet(run(t, rules, config))
	r.Holds(clusterFW+"/rules", `"macro":"SSH","pos":0`, `{"action":"DROP","enable":1,"pos":1`)
}
