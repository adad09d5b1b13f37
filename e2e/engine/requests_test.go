package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func requestsFor(sim *pvesim.Sim, id int) (lines []string) {
	for _, r := range sim.Requests() {
		if _, call, found := strings.Cut(r.Path, fmt.Sprintf("/%d/", id)); found {
			lines = append(lines, r.Method+" "+call)
		}
	}
	return lines
}

func TestAnUpdateOfOneAttributeTakesFewRequests(t *testing.T) {
	t.Parallel()
	// Only its config proves that a stopped guest is still the same.
	for running, want := range map[string]int{"true": 4, "false": 5} {
		sim := quick(t, 1)
		r := runningVM(t, sim, "running", running, "agent", "false")
		sim.ClearRequests()
		if err := r.TryApply(t.Context(), r.Set("description", `"new"`).Plan()); err != nil {
			t.Fatal(err)
		}
		if got := requestsFor(sim, r.ID()); len(got) != want || got[want-2] != "PUT config" || got[want-1] != "GET pending" {
			t.Errorf("with running = %s, the plan and the apply sent %q", running, got)
		}
	}
}

func TestAnUpdateNoticesWhatHappenedSinceItsPlan(t *testing.T) {
	t.Parallel()
	planned := func(t *testing.T, running string) (*engine.Resource, engine.Plan, string) {
		r := runningVM(t, quick(t, 1), "running", running, "name", `"web"`)
		return r, r.Set("nics.net0.rate", "10").Plan(), fmt.Sprint("/nodes/pve/qemu/", r.ID())
	}
	t.Run("an edit of the same line", func(t *testing.T) {
		r, plan, path := planned(t, "true")
		r.Sim.MustCall(t, "PUT", path+"/config", pvesim.Params{"net0": r.Server().Config["net0"] + ",link_down=1"})
		err := r.TryApply(t.Context(), plan)
		if nic := r.Server().Config["net0"]; err != nil || !strings.Contains(nic, "rate=10") || !strings.Contains(nic, "link_down=1") {
			t.Errorf("net0 is %s, and the apply ended with %v", nic, err)
		}
	})
	t.Run("a stop", func(t *testing.T) {
		r, plan, path := planned(t, "true")
		r.Sim.MustCall(t, "POST", path+"/status/stop", nil)
		r.Sim.ClearRequests()
		err := r.TryApply(t.Context(), plan)
		if runs := r.Server().Running; err == nil && !runs || err != nil && len(r.Sim.Writes()) > 0 {
			t.Errorf("the apply sent %v and ended with %v, and the guest runs: %t", r.Sim.Writes(), err, runs)
		}
	})
	for _, running := range []string{"true", "false"} {
		t.Run("a namesake with its id, running = "+running, func(t *testing.T) {
			r, plan, path := planned(t, running)
			r.Sim.MustCall(t, "POST", path+"/status/stop", nil)
			r.Sim.MustCall(t, "DELETE", path, nil)
			r.Sim.MustCall(t, "POST", "/nodes/pve/qemu", pvesim.Params{"vmid": fmt.Sprint(r.ID()), "name": "web", "net0": "virtio,bridge=vmbr0"})
			if running == "true" {
				r.Sim.MustCall(t, "POST", path+"/status/start", nil)
			}
			r.Sim.ClearRequests()
			if err := r.TryApply(t.Context(), plan); err == nil || !strings.Contains(err.Error(), "another guest") || len(r.Sim.Writes()) > 0 {
				t.Errorf("the apply sent %v, and ended with %v", r.Sim.Writes(), err)
			}
		})
	}
}
