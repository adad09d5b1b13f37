package contract_test

import (
	"fmt"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/area/access"
	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
)

func TestAPlanKnowsWhatTheRunsOtherResourcesWillDo(t *testing.T) {
	r := areatest.Simple(t)
	vm := areatest.Value(`{"node": "pve", "pool": "web", "nics": {"net0": {"bridge": "vmbr7"}}}`)
	r.Says(r.Resource("vm").Plan(vm).Diags, "WARNING", `no pool "web"`, `no bridge "vmbr7"`, "the apply stops before it writes")
	r.Quiet(r.Resource("pool").Plan(areatest.Value(`{"name": "web"}`)).Diags)
	r.Quiet(r.Resource("bridge").Plan(areatest.Value(`{"node": "pve", "name": "vmbr8"}`)).Diags)
	if said := areatest.Render(r.Resource("vm").Plan(vm).Diags); strings.Contains(said, "no pool") || !strings.Contains(said, "no bridge") {
		t.Errorf("with the pool and another bridge planned, it says:\n%s", said)
	}
	r.Quiet(r.Resource("bridge").Plan(areatest.Value(`{"node": "pve", "name": "?"}`)).Diags)
	r.Quiet(r.Resource("vm").Plan(vm).Diags)
}

func TestARunRecordsWhatItKeepsWritesAndDestroys(t *testing.T) {
	pool, run := object.Resources(access.Pool)[0], &contract.Run{Unknown: true}
	state := func(name string) option.Value {
		return pool.Plan(t.Context(), &contract.Run{Unknown: true}, areatest.Value(`{"name": "`+name+`"}`), option.Null(), nil).State
	}
	pool.Plan(t.Context(), run, areatest.Value(`{"name": "kept"}`), state("kept"), nil)
	first := pool.Plan(t.Context(), run, areatest.Value(`{"name": "new"}`), state("replaced"), nil)
	pool.Plan(t.Context(), run, areatest.Value(`{"name": "new"}`), option.Null(), first.Private)
	pool.Plan(t.Context(), run, option.Null(), state("destroyed"), nil)
	for name, want := range map[string]string{"kept": "true false false", "new": "false true false", "replaced": "true false true", "destroyed": "true false true", "other": "false false false"} {
		ref := contract.Ref{Kind: contract.RefPool, Name: name}
		if got := fmt.Sprint(run.Plans.InState(ref), run.Plans.Writes(ref), run.Plans.Destroys(ref)); got != want {
			t.Errorf("%s: in state, written and destroyed are %s, want %s", name, got, want)
		}
	}
}

func TestPrivateStateThatCannotBeReadStopsEveryCall(t *testing.T) {
	r := areatest.Simple(t)
	pool := r.Resource("pool")
	pool.Converge(areatest.Value(`{"name": "web"}`))
	destroy := pool.Plan(option.Null())
	pool.Private = []byte(`{"managed": "NQ=="}`) // 5, where a list belongs
	destroy.Private = pool.Private
	r.WroteNothing(func() {
		r.Says(pool.Refresh(), "ERROR", "private state cannot be read", "state rm")
		r.Says(pool.CarryOut(t.Context(), destroy), "ERROR", "private state cannot be read")
	})
}
