package contract_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/pvesim"
)

var threeNodes = pvesim.Options{Nodes: 3}

// via returns a login whose requests go to a node, and to the fallbacks after it. In JSON the later "endpoint" wins.
func via(r *areatest.Rig, login, node string, fallbacks ...string) string {
	login += fmt.Sprintf(`, "endpoint": %q`, r.Sim.NodeEndpoint(node))
	for _, fallback := range fallbacks {
		login += fmt.Sprintf(`, "fallback_endpoints": [%q]`, r.Sim.NodeEndpoint(fallback))
	}
	return login
}

func TestWhatACutOffNodeDoesNotKnowStaysInState(t *testing.T) {
	for name, roles := range map[string]string{"with Sys.Audit": "Administrator", "without": "PVEVMAdmin,PVEPoolAdmin"} {
		t.Run(name, func(t *testing.T) {
			r := areatest.New(t, threeNodes, areatest.AsToken)
			login := fmt.Sprintf(`"api_token": %q`, r.Sim.NewToken(t, "ci", map[string]string{"/": roles}))
			r.SetNodeState("pve3", pvesim.NodeCutOff)
			for kind, text := range map[string]string{"pool": `{"name": "web"}`, "vm": `{"vm_id": 100, "node": "pve", "running": false}`} {
				it, config := r.Resource(kind), areatest.Value(text)
				r.Connect(login)
				it.Converge(config)

				r.Connect(via(r, login, "pve3"))
				r.Says(it.Refresh(), "ERROR", "has no quorum (it has lost pve, pve2)", "fallback_endpoints")
				r.Connect(via(r, login, "pve3", "pve2"))
				it.Settled(config)
			}
			r.Connect(via(r, login, "pve3"))
			_, diags := r.TryData("vms", `{}`)
			r.Says(diags, "ERROR", "has no quorum")
		})
	}
}

func TestNothingIsWrittenOnceQuorumIsLost(t *testing.T) {
	for _, test := range []struct {
		endpoint string
		state    pvesim.NodeState
		words    string
	}{{"pve3", pvesim.NodeCutOff, "has no quorum"}, {"pve", pvesim.NodeWithoutCorosync, "offline"}} {
		t.Run(test.endpoint, func(t *testing.T) {
			r := areatest.New(t, threeNodes, areatest.AsToken)
			r.Connect(via(r, areatest.AsToken, test.endpoint))
			vm, config := r.Resource("vm"), `{"vm_id": 100, "node": "pve3", "running": false, "disks": {"scsi0": {"storage": "local-lvm", "size": %q}}}`
			vm.Converge(areatest.Value(fmt.Sprintf(config, "8M")))
			plan := vm.Plan(areatest.Value(fmt.Sprintf(config, "16M")))
			r.SetNodeState("pve3", test.state)
			r.WroteNothing(func() { r.Says(vm.CarryOut(t.Context(), plan), "ERROR", test.words) })
		})
	}
}

func TestAWriteGoesToTheFallbackWhenQuorumIsLostInMidRun(t *testing.T) {
	r := areatest.New(t, threeNodes, areatest.AsToken)
	r.Connect(via(r, areatest.AsToken, "pve3", "pve2"))
	r.Resource("pool").Converge(areatest.Value(`{"name": "before"}`))
	r.SetNodeState("pve3", pvesim.NodeCutOff)
	r.Resource("pool").Converge(areatest.Value(`{"name": "after"}`))
	r.Holds("/pools", "after")
	if slices.ContainsFunc(r.Sim.Writes(), func(w pvesim.Request) bool { return w.Status != http.StatusOK }) {
		t.Errorf("a write went to the node without quorum: %v", r.Sim.Writes())
	}
}

func TestGoneIsNotBelievedOfANodeThatLostQuorumInMidRun(t *testing.T) {
	for _, fallbacks := range [][]string{nil, {"pve2"}} {
		t.Run(fmt.Sprint(fallbacks), func(t *testing.T) {
			r := areatest.New(t, threeNodes, areatest.AsToken)
			r.Connect(via(r, areatest.AsToken, "pve3", fallbacks...))
			r.Data("nodes", `{}`)
			running := r.Server

			r.SetNodeState("pve3", pvesim.NodeCutOff)
			r.Connect(areatest.AsToken)
			pool := r.Resource("pool")
			pool.Converge(areatest.Value(`{"name": "web"}`))

			if reply := pool.ReadOn(running); reply.State.IsNull() || areatest.Failed(reply.Diags) != (fallbacks == nil) {
				t.Errorf("the refresh gives %s", reply)
			}
		})
	}
}

func TestANodeThatHasJustDiedFailsThePlanOfNothingNew(t *testing.T) {
	r := areatest.New(t, threeNodes, areatest.AsToken)
	r.SetNodeState("pve3", pvesim.NodeDying)
	for kind, config := range map[string]string{
		"file":   `{"node": "pve3", "storage": "local", "url": "` + pvesim.ImageURL + `"}`,
		"vm":     `{"node": "pve3"}`,
		"volume": `{"node": "pve3", "storage": "local-lvm", "name": "data", "size": "1G"}`,
	} {
		if diags := r.Resource(kind).Plan(areatest.Value(config)).Diags; areatest.Failed(diags) {
			t.Errorf("a new %s: %s", kind, areatest.Render(diags))
		}
	}
	_, diags := r.TryData("storages", `{}`)
	if r.Says(diags, "WARNING", "pve3"); areatest.Failed(diags) {
		t.Errorf("the list of storages: %s", areatest.Render(diags))
	}
}
