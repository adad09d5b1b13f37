package firewall_test

import (
	"sync"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
)

const (
	clusterFW = "/cluster/firewall"
	vmFW      = "/nodes/pve/qemu/100/firewall"
)

// from is a login whose requests the node sees come from an address.
func from(address string) string { return areatest.AsToken + `, "client_address": "` + address + `"` }

// run plans and applies a configuration in runs of their own. "null" destroys.
func run(t *testing.T, it *areatest.Instance, config string) areatest.Diagnostics {
	t.Helper()
	return it.ApplyRun(t.Context(), it.PlanRun(areatest.Value(config)))
}

// made returns a resource that has a configuration.
func made(t *testing.T, r *areatest.Rig, name, config string) *areatest.Instance {
	t.Helper()
	it := r.Resource(name)
	r.Quiet(run(t, it, config))
	return it
}

// refused expects a run to fail with the words, and to write nothing.
func refused(t *testing.T, it *areatest.Instance, config string, words ...string) {
	t.Helper()
	it.WroteNothing(func() { it.Says(run(t, it, config), append(words, "ERROR")...) })
}

// edit is a resource with its next configuration.
type edit struct {
	it     *areatest.Instance
	config string
}

// planTogether plans unrelated resources at once, in one run.
func planTogether(r *areatest.Rig, login string, edits ...edit) (plans []areatest.Plan, diags areatest.Diagnostics) {
	r.Connect(login)
	plans = make([]areatest.Plan, len(edits))
	var all sync.WaitGroup
	for i, e := range edits {
		all.Go(func() { plans[i] = e.it.Plan(areatest.Value(e.config)) })
	}
	all.Wait()
	for _, p := range plans {
		diags = append(diags, p.Diags...)
	}
	return plans, diags
}
