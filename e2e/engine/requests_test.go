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

func TestAnUpdateOfOneAttributeTakesFourRequests(t *testing.T) {
	t.Parallel()
	for _, running := range []string{"true", "false"} {
		sim := quick(t, 1)
		r := runningVM(t, sim, "running", running, "agent", "false")
		sim.ClearRequests()
		if err := r.TryApply(t.Context(), r.Set("description", `"new"`).Plan()); err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(requestsFor(sim, r.ID()), ", "); got != "GET pending, GET status/current, PUT config, GET pending" {
			t.Errorf("with running = %s, the plan and the apply sent %s", running, got)
		}
	}
}

func TestAnUpdateNoticesWhatHappenedSinceItsPlan(t *testing.T) {
	t.Parallel()
	planned := func(t *testing.T, running string) (*engine.Resource, engine.Plan, string) {
		r := runningVM(t, quick(t, 1), "running", running, "name", `"web"`)
		return r, r.Set("nics.net0.mtu", "1400").Plan(), fmt.Sprint("/nodes/pve/qemu/", r.ID())
	}
	t.Run("an edit of the same line", func(t *testing.T) {
		r, plan, path := planned(t, "false")
		r.Sim.MustCall(t, "PUT", path+"/config", pvesim.Params{"net0": r.Server().Config["net0"] + ",queues=4"})
		err := r.TryApply(t.Context(), plan)
		if nic := r.Server().Config["net0"]; err != nil || !strings.Contains(nic, "mtu=1400") || !strings.Contains(nic, "queues=4") {
			t.Errorf("net0 is %s, and the apply ended with %v", nic, err)
		}
	})
	t.Run("a start", func(t *testing.T) {
		r, plan, path := planned(t, "false")
		r.Sim.MustCall(t, "POST", path+"/status/start", nil)
		r.Sim.ClearRequests()
		if err := r.TryApply(t.Context(), plan); err == nil || !strings.Contains(err.Error(), "has changed since the plan") || len(r.Sim.Writes()) > 0 {
			t.Errorf("the apply sent %v, and ended with %v", r.Sim.Writes(), err)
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
			before := fmt.Sprint(r.Server().Config)
			err := r.TryApply(t.Context(), plan)
			if after := fmt.Sprint(r.Server().Config); err == nil || !strings.Contains(err.Error(), "another guest") || after != before {
				t.Errorf("the other guest went from %s to %s, and the apply ended with %v", before, after, err)
			}
		})
	}
}
