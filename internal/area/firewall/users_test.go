package firewall_test

import (
	"net/http"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/pvesim"
)

const (
	ruleBy  = "/rules type=in action=DROP enable=1 "
	makeSet = "/ipset name=bad"
	makeGW  = "/aliases name=Gw cidr=10.0.0.1"
)

func withGuests(t *testing.T, calls ...string) *areatest.Rig {
	r := areatest.New(t, pvesim.Options{Nodes: 3}, areatest.AsToken)
	r.Admin(areatest.MakeVM, areatest.MakeContainer)
	r.Admin(calls...)
	return r
}

func TestWhatIsInUseIsNotRemoved(t *testing.T) {
	everywhere := func(how string) []string {
		return areatest.Calls("POST "+clusterFW+how, "POST /nodes/pve2/firewall"+how, "POST "+vmFW+how, "POST /nodes/pve2/lxc/101/firewall"+how)
	}
	lists := []string{"rules of cluster (position 0)", "rules of node/pve2", "rules of guest/100", "rules of guest/101"}
	t.Run("set", func(t *testing.T) {
		r := withGuests(t, "POST "+clusterFW+"/groups group=web")
		set := made(t, r, "firewall_ipset", `{"name": "Bad"}`)
		r.Admin(append(everywhere(ruleBy+"source=+bad"), "POST "+clusterFW+"/groups/web type=in action=DROP dest=+dc/bad")...)
		refused(t, set, "null", append(lists[:4:4], "Security group web")...)
		r.Says(set.PlanRun(areatest.Value(`{"name": "worse"}`)).Diags, "ERROR", "still in use")
	})
	t.Run("alias", func(t *testing.T) {
		r := withGuests(t, "POST "+clusterFW+makeSet, "POST "+vmFW+makeSet)
		alias := made(t, r, "firewall_alias", `{"name": "Gw", "cidr": "10.0.0.1"}`)
		r.Admin(append(everywhere(ruleBy+"dest=GW"), "POST "+clusterFW+"/ipset/bad cidr=gw", "POST "+vmFW+"/ipset/bad cidr=dc/gW")...)
		refused(t, alias, "null", append(lists[:4:4], "IP set cluster/bad (entry gw)", "IP set guest/100/bad")...)
		r.Says(alias.PlanRun(areatest.Value(`{"name": "way", "cidr": "10.0.0.1"}`)).Diags, "ERROR", "still in use")
	})
	t.Run("group", func(t *testing.T) {
		r := withGuests(t)
		group := made(t, r, "firewall_group", `{"name": "web", `+dropAll+`}`)
		r.Admin(everywhere("/rules type=group action=web")...)
		refused(t, group, "null", lists...)
	})
	t.Run("node down", func(t *testing.T) {
		r := withGuests(t)
		set := made(t, r, "firewall_ipset", `{"name": "bad"}`)
		areatest.Must(0, r.Sim.SetNodeState("pve2", pvesim.NodeDown))
		refused(t, set, "null", "cannot tell whether it is in use", "pve2 is offline")
	})
}

func TestAGuestsOwnNameHidesTheClusters(t *testing.T) {
	r := withGuests(t)
	const config = `{"vm_id": 100, "rule": [{"direction": "in", "action": "DROP", "source": "+bad"}]}`
	shared, own := made(t, r, "firewall_ipset", `{"name": "bad"}`), r.Resource("firewall_ipset")
	rules := made(t, r, "firewall_rules", config)
	_, diags := planTogether(r, areatest.AsToken, edit{shared, "null"}, edit{rules, config})
	r.Says(diags, "ERROR", "IP set cluster/bad is still in use", "guest/100")

	r.Quiet(run(t, own, `{"vm_id": 100, "name": "bad"}`))
	plans, diags := planTogether(r, areatest.AsToken, edit{shared, "null"}, edit{rules, config})
	r.Quiet(diags)
	r.Quiet(shared.CarryOut(t.Context(), plans[0]))
	refused(t, own, "null", "IP set guest/100/bad is still in use")
}

func TestANameThatStandsForNothingDoesNotPass(t *testing.T) {
	for name, c := range map[string][3]string{
		"group":         {"firewall_rules", `{"vm_id": 100, "rule": [{"direction": "in", "action": "DROP"}, {"group": "nope"}]}`, `no security group "nope"`},
		"set":           {"firewall_rules", `{"node": "pve2", "rule": [{"direction": "in", "action": "DROP"}, {"direction": "in", "action": "DROP", "source": "+nope"}]}`, `no IP set "nope"`},
		"another scope": {"firewall_rules", `{"vm_id": 100, "rule": [{"direction": "in", "action": "DROP", "source": "+guest/bad"}]}`, `no IP set "guest/bad"`},
		"a guest's":     {"firewall_rules", `{"vm_id": 100, "rule": [{"direction": "in", "action": "DROP", "source": "dc/gw"}]}`, `no alias "dc/gw"`},
		"in a group":    {"firewall_group", `{"name": "web", "rule": [{"direction": "in", "action": "DROP", "destination": "gw"}]}`, `no alias "gw"`},
		"in a set":      {"firewall_ipset", `{"name": "s2", "entry": [{"cidr": "10.0.0.1"}, {"cidr": "gw"}]}`, `no alias "gw"`},
	} {
		t.Run(name, func(t *testing.T) {
			r := withGuests(t, "POST "+clusterFW+makeSet, "POST "+vmFW+makeGW)
			refused(t, r.Resource(c[0]), c[1], "WARNING", c[2])
		})
	}
}

func TestARuleOrEntryThatProxmoxSkipsShowsInThePlan(t *testing.T) {
	for name, config := range map[string]string{
		"firewall_rules": `{"rule": [{"direction": "in", "action": "DROP", "source": "gw"}]}`,
		"firewall_group": `{"name": "web", "rule": [{"direction": "in", "action": "DROP", "source": "gw"}]}`,
		"firewall_ipset": `{"name": "bad", "entry": [{"cidr": "gw"}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			r := withGuests(t, "POST "+clusterFW+makeGW)
			it := made(t, r, name, config)
			r.Admin("DELETE " + clusterFW + "/aliases/gw")
			refused(t, it, config, `no alias "gw"`)
			if state := areatest.Show(it.State); !strings.Contains(state, "Proxmox skips this") {
				t.Errorf("the state is %s", state)
			}
			r.Admin("POST " + clusterFW + makeGW)
			it.Settled(areatest.Value(config))
		})
	}
}

const web, www = `{"name": "web", ` + dropAll + `}`, `{"name": "www", ` + dropAll + `}`

func withAGroupInUse(t *testing.T) (*areatest.Rig, *areatest.Instance) {
	r := withGuests(t)
	group := made(t, r, "firewall_group", web)
	r.Admin("POST "+vmFW+"/rules type=group action=web enable=1", "POST /nodes/pve2/firewall/rules type=group action=web enable=1")
	return r, group
}

func expectRenamed(t *testing.T, group *areatest.Instance) {
	t.Helper()
	group.Holds(clusterFW+"/groups & "+clusterFW+"/groups/www", `[{"group":"www"}]`, `"action":"DROP"`)
	group.Holds(vmFW+"/rules", `"action":"www"`)
	group.Holds("/nodes/pve2/firewall/rules", `"action":"www"`)
	if next := group.PlanRun(areatest.Value(www)); !next.IsEmpty() {
		t.Errorf("the next plan is not empty: %s", next.Reply)
	}
}

func TestAGroupIsRenamedInOneWrite(t *testing.T) {
	r, group := withAGroupInUse(t)
	r.Admin("POST " + clusterFW + "/groups group=taken")
	refused(t, group, `{"name": "taken", `+dropAll+`}`, "another group has that name")
	areatest.Must(0, r.Sim.SetNodeState("pve2", pvesim.NodeDown))
	if writes := r.Writes(func() { r.Quiet(run(t, group, www)) }); len(writes) != 1 {
		t.Errorf("it wrote %v", writes)
	}
	areatest.Must(0, r.Sim.SetNodeState("pve2", pvesim.NodeUp))
	r.Admin("DELETE " + clusterFW + "/groups/taken")
	expectRenamed(t, group)
}

func TestARuleThatKeepsTheOldNameStopsARename(t *testing.T) {
	r, group := withAGroupInUse(t)
	const config = `{"rule": [{"group": "web"}]}`
	_, diags := planTogether(r, areatest.AsToken, edit{group, www}, edit{made(t, r, "firewall_rules", config), config})
	r.Says(diags, "ERROR", "Security group web is still in use", "rules of cluster")
}

func TestARenameThatWasCutShortIsFinished(t *testing.T) {
	t.Run("unanswered", func(t *testing.T) {
		r, group := withAGroupInUse(t)
		r.Sim.Inject(pvesim.Fault{Kind: pvesim.FailAfter, Method: http.MethodPost, Message: "outage"})
		r.Says(run(t, group, www), "ERROR")
		r.Quiet(run(t, group, www))
		expectRenamed(t, group)
	})
	t.Run("half done", func(t *testing.T) {
		r, group := withAGroupInUse(t)
		r.Sim.Inject(pvesim.Fault{Kind: pvesim.FailBefore, Method: http.MethodPost, Message: "cfs-lock 'firewall-100' error: got lock request timeout", Do: func() {
			r.Admin("POST "+clusterFW+"/groups group=www", "POST "+clusterFW+"/groups/www type=in action=DROP enable=1", "PUT /nodes/pve2/firewall/rules/0 action=www")
		}})
		r.Quiet(run(t, group, www))
		expectRenamed(t, group)
	})
}

func TestASetStaysIfItsRulesWillFailToLetGo(t *testing.T) {
	r := withGuests(t)
	set := made(t, r, "firewall_ipset", `{"name": "bad"}`)
	rules := made(t, r, "firewall_rules", `{"rule": [{"direction": "in", "action": "DROP", "source": "+bad"}]}`)
	plans, _ := planTogether(r, areatest.AsToken, edit{set, "null"}, edit{rules, `{"rule": [{"direction": "in", "action": "DROP", "source": "+misspelled"}]}`})
	r.Connect(areatest.AsToken)
	r.WroteNothing(func() { r.Says(set.CarryOut(t.Context(), plans[0]), "ERROR", "still in use") })
}
