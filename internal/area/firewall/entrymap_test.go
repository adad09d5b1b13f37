package firewall_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/firewall"
	"terraform.local/pve/proxmox/internal/contract"
)

func setWith(entries string) string { return `{"name": "s1", "entries": {` + entries + `}}` }

func TestAnEntryMapLivesAsBlocksDo(t *testing.T) {
	life := ofVM.ipset()
	life.More = `{"comment": "Ours", "entries": {"10.0.0.0/8": {"comment": "All"}, "10.0.0.7/32": {"no_match": true}, "2001:DB8::/32": {}, "dc/gw": {}}}`
	sets := slices.DeleteFunc(firewall.Area().Resources, func(r *contract.Resource) bool { return r.Name != firewall.IPSet.Name })
	areatest.Run(t, contract.Area{Resources: sets}, []areatest.Life{life})
}

func TestAnEntryMapWritesOnlyWhatChanged(t *testing.T) {
	r := areatest.Simple(t)
	set := made(t, r, "firewall_ipset", setWith(`"10.0.0.1/32": {}, "10.0.0.2": {"comment": "Old"}, "10.0.0.3": {}`))
	set.Settled(areatest.Value(setWith(`"10.0.0.1": {"no_match": false}, "10.0.0.2/32": {"comment": " Old"}, "10.0.0.3": {"comment": ""}`)))
	next := areatest.Value(setWith(`"10.0.0.1": {}, "10.0.0.2": {"no_match": true}, "10.0.0.4": {}`))
	if writes := r.Writes(func() { set.Converge(next) }); len(writes) != 3 {
		t.Errorf("it wrote %q", writes)
	}
	r.Holds(clusterFW+"/ipset/s1", `[{"cidr":"10.0.0.1"},{"cidr":"10.0.0.2","nomatch":1},{"cidr":"10.0.0.4"}]`)
	r.Has(set.State, `{"entry": [], "entries": {"10.0.0.1": {"no_match": false}, "10.0.0.2": {"no_match": true}, "10.0.0.4": {"no_match": false}}}`)

	set.Converge(areatest.Value(setWith(``)))
	r.Admin("POST " + clusterFW + "/ipset/s1 cidr=10.0.0.9")
	r.Quiet(set.Refresh())
	r.Has(set.State, `{"entry": [], "entries": {"10.0.0.9": {"no_match": false}}}`)
}

func TestEntriesMoveBetweenBlocksAndTheMapWithoutAWrite(t *testing.T) {
	r := areatest.Simple(t)
	const blocks = `{"name": "s1", "entry": [{"cidr": "10.0.0.1/32"}, {"cidr": "10.0.0.2", "comment": "Two"}]}`
	set := made(t, r, "firewall_ipset", blocks)
	for _, config := range []string{setWith(`"10.0.0.1": {}, "10.0.0.2": {"comment": "Two"}`), blocks} {
		r.WroteNothing(func() { r.Says(run(t, set, config), "0 added, 0 changed and 0 removed") })
		set.Settled(areatest.Value(config))
	}
	r.Says(run(t, set, setWith(`"10.0.0.2": {}, "10.0.0.3": {}, "10.0.0.4": {}`)), "2 added, 1 changed and 1 removed")
}

func TestAnEntryMapIsCheckedAsBlocksAre(t *testing.T) {
	r := rigFrom(t, outside)
	r.Refuses("firewall_ipset", setWith(`"10.0.0.1/8": {}`), `"10.0.0.0/8"`)
	r.Refuses("firewall_ipset", setWith(`"10.0.0.1": {}, "10.0.0.1/32": {}`), `is the same as "10.0.0.1"`)
	r.Refuses("firewall_ipset", setWith(`"10.0.0.1": {"comment": "0"}`), "treats that as empty")
	r.Refuses("firewall_ipset", setWith(`"10.0.0.1": null`), "is null")
	r.Refuses("firewall_ipset", `{"name": "s1", "entries": {}, "entry": [{"cidr": "10.0.0.1"}]}`, "together with entry blocks")
	refused(t, r.Resource("firewall_ipset"), setWith(`"gw": {}`), `no alias "gw"`)
	set := made(t, r, "firewall_ipset", `{"name": "management", "entries": {"`+outside+`": {}}}`)
	r.Admin(turnOn)
	refused(t, set, `{"name": "management", "entries": {}}`, lockedIn)
}

func TestWhatIsNotKnownOfAnEntryMapStaysSoInThePlan(t *testing.T) {
	r := areatest.Simple(t)
	set := made(t, r, "firewall_ipset", setWith(`"10.0.0.1": {}`))
	for _, config := range []string{`{"name": "s1", "entries": "?"}`, setWith(`"10.0.0.1": "?"`), setWith(`"10.0.0.1": {"comment": "?", "no_match": false}`)} {
		plan := set.Plan(areatest.Value(config))
		if r.Quiet(plan.Diags); !plan.State.Get("entries").Equal(areatest.Value(config).Get("entries")) {
			t.Errorf("%s is planned as %s", config, areatest.Show(plan.State))
		}
	}
}

func TestALargeSetIsImportedAsAMapInAFewRequests(t *testing.T) {
	r := areatest.Simple(t)
	r.Admin("POST " + clusterFW + "/ipset name=s1")
	var entries []string
	for i := range 201 {
		if i == 200 {
			small := r.Resource("firewall_ipset")
			if r.Quiet(small.Import("cluster/s1")); len(small.State.Get("entry").Items()) != 200 || !small.State.Get("entries").IsNull() {
				t.Errorf("200 entries are imported as %s", areatest.Show(small.State))
			}
		}
		r.Admin(fmt.Sprintf("POST %s/ipset/s1 cidr=10.0.0.%d", clusterFW, i))
		entries = append(entries, fmt.Sprintf(`"10.0.0.%d": {}`, i))
	}
	set := r.Resource("firewall_ipset")
	r.Sim.ClearRequests()
	r.Quiet(set.Import("cluster/s1"))
	r.WroteNothing(func() { set.Converge(areatest.Value(setWith(strings.Join(entries, ", ")))) })
	if requests := r.Sim.Requests(); len(requests) > 20 {
		t.Errorf("it took %d requests", len(requests))
	}
}
