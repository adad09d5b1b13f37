package firewall_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// The nodes are 192.0.2.10 and 192.0.2.11 in a /24.
const (
	outside  = "203.0.113.7"
	inside   = "192.0.2.77"
	turnOn   = "PUT " + clusterFW + "/options enable=1"
	letIn    = "/rules type=in action=ACCEPT enable=1 "
	enable   = `{"enabled": true}`
	lockedIn = "would lock the provider out"
	apiRule  = `{"direction": "in", "action": "ACCEPT", "protocol": "tcp", "destination_port": "8006"}`
)

func rigFrom(t *testing.T, address string, calls ...string) *areatest.Rig {
	r := areatest.New(t, pvesim.Options{Nodes: 2}, from(address))
	for _, call := range calls {
		r.Admin(strings.ReplaceAll(call, "~", clusterFW))
	}
	return r
}

func TestTheFirewallIsTurnedOnOnlyIfTheProviderGetsThrough(t *testing.T) {
	set := func(name string, entries ...string) []string {
		calls := areatest.Calls("POST ~/ipset name=" + name)
		for _, entry := range entries {
			calls = append(calls, "POST ~/ipset/"+name+" cidr="+entry)
		}
		return calls
	}
	calls, drop := areatest.Calls, "POST ~"+ruleBy
	for name, c := range map[string]struct {
		address string
		calls   []string
		passes  bool
	}{
		"from outside":                  {outside, nil, false},
		"from the nodes' network":       {inside, nil, true},
		"from the node itself":          {"127.0.0.1", nil, true},
		"from who knows where":          {"", nil, false},
		"from anywhere, by a rule":      {"", calls("POST ~" + letIn + "proto=tcp dport=22,8000:8010"), true},
		"from some addresses, by rules": {"", calls("POST ~" + letIn + "source=0.0.0.0/1"), false},
		"policy ACCEPT":                 {outside, calls("PUT ~/options policy_in=ACCEPT"), true},
		"policy DROP for replies":       {inside, calls("PUT ~/options policy_out=DROP"), true},
		"the node's is off":             {outside, calls("PUT /nodes/pve/firewall/options enable=0"), true},
		"another node's is off":         {outside, calls("PUT /nodes/pve2/firewall/options enable=0"), false},
		"management":                    {outside, set("management", "203.0.113.0/24"), true},
		"an exception from management":  {outside, set("management", "203.0.113.0/24", "203.0.113.0/28 nomatch=1"), false},
		"blacklist":                     {inside, append(set("blacklist", inside), "POST ~"+letIn), false},
		"local_network":                 {inside, calls("POST ~/aliases name=local_network cidr=192.0.2.0/28"), false},
		"a DROP before management":      {inside, calls(drop + "source=" + inside), false},
		"a DROP of other traffic":       {inside, calls(drop+"macro=SSH", drop+"proto=udp", drop+"proto=tcp dport=https", drop+"iface=vmbr9", drop+"dest=10.0.0.1", drop+"enable=0"), true},
		"a DROP of some source ports":   {inside, calls(drop + "proto=tcp sport=50000:50010"), false},
		"a macro with the port":         {outside, calls("POST ~" + letIn + "macro=PMG"), true},
		"the macro Web":                 {outside, calls("POST ~" + letIn + "macro=Web"), false},
		"a range, on the interface":     {outside, calls("POST ~" + letIn + "source=203.0.113.1-203.0.113.7 iface=vmbr0 dest=192.0.2.10"), true},
		"an alias in a set":             {outside, slices.Concat(calls("POST ~/aliases name=Me cidr="+outside), set("us", "dc/me"), calls("POST ~"+letIn+"source=+dc/us")), true},
		"a group":                       {outside, calls("POST ~/groups group=us", "POST ~/groups/us type=in action=ACCEPT enable=1", "POST ~/rules type=group action=us enable=1"), true},
		"a group that is switched off":  {outside, calls("POST ~/groups group=us", "POST ~/groups/us type=in action=ACCEPT enable=1", "POST ~/rules type=group action=us"), false},
		"the node's rules come first":   {outside, calls("POST /nodes/pve/firewall"+letIn, drop+"source="+outside), true},
		"the way to another node":       {inside, calls("POST /nodes/pve2/firewall" + ruleBy), false},
		"the way out to another node":   {inside, calls("POST ~/rules type=out action=REJECT enable=1"), false},
	} {
		t.Run(name, func(t *testing.T) {
			r := rigFrom(t, c.address, c.calls...)
			if options := r.Resource("firewall_options"); c.passes {
				r.Quiet(run(t, options, enable))
			} else {
				r.Refuses("firewall_options", enable, "lock the provider out")
			}
		})
	}
}

func TestNoPartIsChangedOrRemovedSoThatItLocksTheProviderOut(t *testing.T) {
	const rule = `"rule": [` + apiRule + `]`
	for name, c := range map[string]struct {
		resource, config, edited string
		then                     []string
	}{
		"rules":          {"firewall_rules", `{` + rule + `}`, `{"rule": [{"direction": "in", "action": "DROP"}, ` + apiRule + `]}`, nil},
		"a node's rules": {"firewall_rules", `{"node": "pve", ` + rule + `}`, `{"node": "pve"}`, nil},
		"policy":         {"firewall_options", `{"policy_in": "ACCEPT"}`, `{"policy_in": "REJECT"}`, nil},
		"a node's":       {"firewall_options", `{"node": "pve", "enabled": false}`, `{"node": "pve", "enabled": true}`, nil},
		"group":          {"firewall_group", `{"name": "us", ` + rule + `}`, `{"name": "we"}`, areatest.Calls("POST " + clusterFW + "/rules type=group action=us enable=1")},
		"management":     {"firewall_ipset", `{"name": "management", "entry": [{"cidr": "` + outside + `"}]}`, `{"name": "managers", "entry": [{"cidr": "` + outside + `"}]}`, nil},
		"local_network":  {"firewall_alias", `{"name": "local_network", "cidr": "192.0.0.0/4"}`, `{"name": "local_network", "cidr": "192.0.2.0/24"}`, nil},
	} {
		t.Run(name, func(t *testing.T) {
			r := rigFrom(t, outside)
			it := made(t, r, c.resource, c.config)
			early := it.PlanRun(areatest.Value(c.edited))
			r.Admin(append(c.then, turnOn)...)
			late := *it
			r.Says(late.PlanRun(areatest.Value(c.edited)).Diags, "ERROR", lockedIn, outside)
			r.WroteNothing(func() { r.Says(it.ApplyRun(t.Context(), early), "ERROR", lockedIn) })
			refused(t, it, "null", lockedIn)
		})
	}
}

func TestAnAddressThatIsBlockedAlreadyCannotBeTheProviders(t *testing.T) {
	r := rigFrom(t, outside, turnOn)
	rules := made(t, r, "firewall_rules", `{"rule": [{"direction": "in", "action": "ACCEPT", "source": "10.0.0.0/8"}]}`)
	refused(t, rules, "null", "could lock the provider out", "already blocks its client_address")
}

// applyTogether applies plans at once, in one run.
func applyTogether(t *testing.T, r *areatest.Rig, edits []edit, plans []areatest.Plan) (diags areatest.Diagnostics) {
	r.Connect(from(outside))
	results := make([]areatest.Diagnostics, len(edits))
	var all sync.WaitGroup
	for i, e := range edits {
		all.Go(func() { results[i] = e.it.CarryOut(t.Context(), plans[i]) })
	}
	all.Wait()
	return slices.Concat(results...)
}

func TestTheFirewallAndItsRuleComeAndGoInOneApply(t *testing.T) {
	r := rigFrom(t, outside)
	options, rules := r.Resource("firewall_options"), r.Resource("firewall_rules")
	for _, c := range []struct {
		edits []edit
		first string
	}{{[]edit{{options, enable}, {rules, `{"rule": [` + apiRule + `]}`}}, "/rules"}, {[]edit{{options, "null"}, {rules, "null"}}, "/options"}} {
		plans, diags := planTogether(r, from(outside), c.edits...)
		r.Quiet(diags)
		if writes := r.Writes(func() { r.Quiet(applyTogether(t, r, c.edits, plans)) }); len(writes) != 2 || !strings.Contains(writes[0], c.first) {
			t.Fatalf("it wrote %v", writes)
		}
	}
}

func TestTwoEditsThatAreSafeAloneAreNotBothMade(t *testing.T) {
	r := rigFrom(t, outside)
	edits := []edit{
		{made(t, r, "firewall_rules", `{"rule": [`+apiRule+`]}`), `{}`},
		{made(t, r, "firewall_ipset", `{"name": "management", "entry": [{"cidr": "`+outside+`"}]}`), `{"name": "management"}`},
	}
	plans, _ := planTogether(r, from(outside), edits...)
	r.Admin(turnOn)
	_, diags := planTogether(r, from(outside), edits...)
	r.Says(diags, "ERROR", lockedIn)
	if writes := r.Writes(func() { r.Says(applyTogether(t, r, edits, plans), "ERROR", lockedIn) }); len(writes) != 1 {
		t.Fatalf("it wrote %v", writes)
	}
}

func TestNoListOnTheWayLocksTheProviderOut(t *testing.T) {
	r := rigFrom(t, outside)
	accept := func(source string) string {
		return `{"direction": "in", "action": "ACCEPT", "source": "` + source + `"}`
	}
	rules := made(t, r, "firewall_rules", `{"rule": [`+accept(outside)+`]}`)
	r.Admin(turnOn)
	r.Quiet(run(t, rules, `{"rule": [`+accept("10.0.0.1")+`, `+accept("203.0.113.0/24")+`]}`))
	for _, moment := range r.Sim.RuleHistory("cluster") {
		lets := false
		for _, rule := range moment {
			lets = lets || rule["enable"] == "1" && strings.HasPrefix(rule["source"], "203.")
		}
		if !lets {
			t.Errorf("the list was %v", moment)
		}
	}

	r.Admin("POST " + clusterFW + "/aliases name=me cidr=" + outside)
	set := made(t, r, "firewall_ipset", `{"name": "management", "entry": [{"cidr": "203.0.0.0/16"}]}`)
	for _, c := range [][3]string{
		{`{"cidr": "203.0.0.0/16"}, {"cidr": "203.0.113.0/24", "no_match": true}, {"cidr": "me"}`, "me", "113"},
		{`{"cidr": "203.0.0.0/16"}`, "113", "me"},
	} {
		r.Sim.ClearRequests()
		r.Quiet(run(t, set, `{"name": "management", "entry": [`+c[0]+`]}`))
		for i, write := range r.Sim.Writes() {
			if !strings.Contains(write.Params["cidr"]+strings.TrimPrefix(write.Path, clusterFW+"/ipset/management"), c[i+1]) {
				t.Errorf("it wrote %v", r.Sim.Writes())
			}
		}
	}
}
