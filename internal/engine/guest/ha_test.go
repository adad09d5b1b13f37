package guest_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// onThreeNodes runs a test with a running guest of each kind on pve and on shared storage. Its clock is a false one, at Proxmox's own pace.
func onThreeNodes(t *testing.T, options pvesim.Options, test func(t *testing.T, r *engine.Resource)) {
	options.Nodes, options.TimeScale = 3, 1
	for name, k := range liveGuests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				r := engine.New(t, pvesim.InProcess(t, options), k.kind, strings.ReplaceAll(k.config, "local-lvm", "shared"))
				r.Set("vm_id", "100").Set("node", `"pve"`).Converge()
				test(t, r)
			})
		})
	}
}

// underHA is onThreeNodes with a guest that the HA manager has taken charge of.
func underHA(t *testing.T, test func(t *testing.T, r *engine.Resource)) {
	onThreeNodes(t, pvesim.Options{}, func(t *testing.T, r *engine.Resource) {
		manage(t, r.Sim, r.ID())
		r.Sim.Settle()
		test(t, r)
	})
}

func manage(t *testing.T, sim *pvesim.Sim, id int) {
	sim.MustCall(t, "POST", "/cluster/ha/resources", pvesim.Params{"sid": fmt.Sprint(id)})
}

func serviceID(r *engine.Resource) string {
	return map[string]string{"VM": "vm:", "Container": "ct:"}[r.Kind.Traits().Noun] + fmt.Sprint(r.ID())
}

func setNode(t *testing.T, r *engine.Resource, name string, state pvesim.NodeState) {
	t.Helper()
	if err := r.Sim.SetNodeState(name, state); err != nil {
		t.Fatal(err)
	}
	r.Sim.Settle()
}

func expectAt(t *testing.T, r *engine.Resource, node string, running bool) {
	t.Helper()
	if g := r.Server(); g.Node != node || g.Running != running {
		t.Fatalf("it is on %s and running is %v, want %s and %v", g.Node, g.Running, node, running)
	}
}

// within returns a check that fails the test if it comes later than the limit.
func within(t *testing.T, limit time.Duration) (check func()) {
	start := time.Now()
	return func() {
		if took := time.Since(start); took > limit {
			t.Errorf("it took %s, want at most %s", took, limit)
		}
	}
}

func TestHAGetsEachCommandOnceWhateverCameBefore(t *testing.T) {
	onThreeNodes(t, pvesim.Options{}, func(t *testing.T, r *engine.Resource) {
		manage(t, r.Sim, r.ID()) // The manager has not seen it when the first edit comes.
		moves := r.Sim.Inject(pvesim.Fault{Method: "POST", Path: "/migrate", Times: pvesim.Always})
		for _, next := range []struct {
			node    string
			running bool
		}{{"pve2", true}, {"pve3", false}, {"pve", false}, {"pve2", true}, {"pve2", false}, {"pve2", true}, {"pve3", true}} {
			r.Set("node", fmt.Sprintf("%q", next.node)).Set("running", fmt.Sprint(next.running)).Converge()
			expectAt(t, r, next.node, next.running)
		}
		if moves.Hits() != 5 {
			t.Errorf("5 moves took %d requests", moves.Hits())
		}
	})
}

func TestAGuestThatIsNewToHAIsDestroyed(t *testing.T) {
	onThreeNodes(t, pvesim.Options{}, func(t *testing.T, r *engine.Resource) {
		defer within(t, time.Minute)()
		manage(t, r.Sim, r.ID())
		if err := r.TryDestroy(t.Context()); err != nil {
			t.Fatal(err)
		}
	})
}

func TestAReplacementOnAnotherNodeDoesNotInheritHAsViewOfTheOldGuest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := liveGuests["container"]
		r := engine.New(t, pvesim.InProcess(t, pvesim.Options{Nodes: 3, TimeScale: 1}), k.kind, k.config)
		r.Set("vm_id", "100").Set("node", `"pve"`).Converge()
		manage(t, r.Sim, r.ID())
		r.Sim.Settle()
		// The new one is there before the manager's next round.
		if err := r.Sim.PowerOffInside(r.ID()); err != nil {
			t.Fatal(err)
		}
		r.Set("node", `"pve2"`).Set("unprivileged", "false").Converge()
		r.Sim.Settle()
		if status := r.Sim.MustCall(t, "GET", "/nodes/pve2/lxc/100/status/current", nil); !strings.Contains(string(status), `"state":"started"`) {
			t.Errorf("HA does not have it started: %s", status)
		}
	})
}

func TestACommandThatHADropsIsRepeated(t *testing.T) {
	underHA(t, func(t *testing.T, r *engine.Resource) {
		defer within(t, 3*time.Minute)()
		r.Sim.Inject(pvesim.Fault{Method: "POST", Path: "/migrate", Do: func() {
			_ = r.Sim.SetNodeState("pve2", pvesim.NodeInMaintenance)
			time.AfterFunc(15*time.Second, func() { _ = r.Sim.SetNodeState("pve2", pvesim.NodeUp) })
		}})
		r.Set("node", `"pve2"`).Converge()
		expectAt(t, r, "pve2", true)
	})
}

func TestAMoveThatHANeverBeginsFailsSoon(t *testing.T) {
	underHA(t, func(t *testing.T, r *engine.Resource) {
		r.Sim.Inject(pvesim.Fault{Method: "POST", Path: "/migrate", Do: func() { _ = r.Sim.SetNodeState("pve2", pvesim.NodeInMaintenance) }})
		defer within(t, 4*time.Minute)()
		r.Set("node", `"pve2"`)
		expectFailure(t, r, "node pve2 is in HA maintenance")
		r.Sim.Settle()
		expectAt(t, r, "pve", true)
	})
}

func TestAManagerThatDoesNotWorkIsNotWaitedForLong(t *testing.T) {
	onThreeNodes(t, pvesim.Options{HADelay: 100 * time.Hour}, func(t *testing.T, r *engine.Resource) {
		defer within(t, 8*time.Minute)()
		manage(t, r.Sim, r.ID())
		r.Set("running", "false")
		expectFailure(t, r, "has not taken charge", "pve-ha-crm")
		if err := r.Sim.PowerOffInside(r.ID()); err != nil {
			t.Fatal(err)
		}
		r.Set("running", "true")
		expectFailure(t, r, "has not taken charge")
	})
}

func TestAMigrationThatFailsUnderHAGivesItsCause(t *testing.T) {
	underHA(t, func(t *testing.T, r *engine.Resource) {
		r.Sim.FailTask("qmigrate", "no room on the other side")
		r.Sim.FailTask("vzmigrate", "no room on the other side")
		r.Set("node", `"pve2"`)
		expectFailure(t, r, "no room on the other side")
		r.Converge()
		expectAt(t, r, "pve2", true)
	})
}

func TestAGuestThatLeavesHAInMidApplyIsHandledDirectly(t *testing.T) {
	underHA(t, func(t *testing.T, r *engine.Resource) {
		r.Sim.Inject(pvesim.Fault{Method: "POST", Path: "/status/shutdown", Do: func() {
			time.AfterFunc(time.Second, func() { _, _ = r.Sim.Call("DELETE", "/cluster/ha/resources/100", nil) })
		}})
		r.Set("running", "false").Converge()
		expectAt(t, r, "pve", false)
	})
}

func TestANodeInMaintenanceGetsNoGuestThatAnotherCanTake(t *testing.T) {
	underHA(t, func(t *testing.T, r *engine.Resource) {
		setNode(t, r, "pve2", pvesim.NodeInMaintenance)
		r.Set("node", `"pve2"`).Refused("node pve2 is in HA maintenance")
		r.Set("node", "null").Set("nodes", `["pve2", "pve3"]`).Converge()
		expectAt(t, r, "pve3", true)

		// pve2 has the most free memory.
		plain := engine.New(t, r.Sim, liveGuests["vm"].kind, `nodes = ["pve2", "pve3"]`)
		plain.Converge()
		expectAt(t, plain, "pve3", true)
		if plan := plain.Set("nodes", `["pve2"]`).Converge(); !plan.Says("in HA maintenance") {
			t.Errorf("the plan does not warn: %v", plan.Problems)
		}
	})
}

func TestAMoveThatAnothersRuleWouldUndoIsNotMade(t *testing.T) {
	underHA(t, func(t *testing.T, r *engine.Resource) {
		const rule = "/cluster/ha/rules/theirs"
		r.Sim.MustCall(t, "POST", "/cluster/ha/rules", pvesim.Params{"rule": "theirs", "type": "node-affinity", "resources": serviceID(r), "nodes": "pve"})
		r.Sim.MustCall(t, "POST", "/nodes/pve3/qemu", pvesim.Params{"vmid": "200", "ha-managed": "1"})
		r.Set("node", `"pve2"`)
		refused := func(words string) {
			t.Helper()
			writes := r.Sim.Inject(pvesim.Fault{Match: func(req pvesim.Request) bool { return req.Method != http.MethodGet }, Times: pvesim.Always})
			defer writes.Remove()
			if expectFailure(t, r, words); !r.Plan().Says(words) || writes.Hits() > 0 {
				t.Fatalf("%d writes followed the plan %v", writes.Hits(), r.Plan().Problems)
			}
		}
		refused(`HA rule "theirs" would take it off pve2`)

		// Without failback a preference moves nothing, but a strict rule does.
		r.Sim.MustCall(t, "PUT", "/cluster/ha/resources/100", pvesim.Params{"failback": "0"})
		r.Sim.MustCall(t, "PUT", rule, pvesim.Params{"type": "node-affinity", "strict": "1"})
		refused(`HA rule "theirs" would take it off pve2`)
		r.Sim.MustCall(t, "PUT", rule, pvesim.Params{"type": "node-affinity", "strict": "0"})
		r.Converge()
		r.Sim.Settle()
		expectAt(t, r, "pve2", true)

		r.Sim.MustCall(t, "DELETE", rule, nil)
		r.Sim.MustCall(t, "POST", "/cluster/ha/rules", pvesim.Params{"rule": "apart", "type": "resource-affinity", "resources": serviceID(r) + ",vm:200", "affinity": "negative"})
		r.Set("node", `"pve3"`)
		refused(`HA rule "apart" keeps it apart from guest 200`)
		r.Set("node", "null").Set("nodes", `["pve", "pve3"]`).Converge()
		expectAt(t, r, "pve", true)
	})
}

func TestAMoveThatHAUndoesUnforeseenFailsAtOnce(t *testing.T) {
	underHA(t, func(t *testing.T, r *engine.Resource) {
		r.Sim.MustCall(t, "POST", "/cluster/ha/rules", pvesim.Params{"rule": "theirs", "type": "node-affinity", "resources": serviceID(r), "nodes": "pve"})
		r.Sim.Inject(pvesim.Fault{Kind: pvesim.FailBefore, Path: "/cluster/ha/", Status: 403, Times: pvesim.Always})
		defer within(t, 5*time.Minute)()
		r.Set("node", `"pve2"`)
		expectFailure(t, r, "HA rule or group")
	})
}
