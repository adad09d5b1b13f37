package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim"
)

// The scenarios.
const (
	lifecycle = "lifecycle"
	churn     = "churn"
	silent    = "silent"
)

// The steps that are measured.
const (
	create     = "create"
	plan       = "plan"
	silentPlan = "silent plan"
	update     = "update"
	destroy    = "destroy"
)

// firstID is the id of the first VM in configs.
const firstID = 1000

// trial is one provider's run of a scenario, on a cluster of its own.
type trial struct {
	provider provider
	scenario string
	size     int
}

// bootTime is how long a simulated VM takes to boot.
const bootTime = 4 * time.Second

func (t trial) runs(s settings) bool { return !s.stopped || t.scenario == silent }

func trials(s settings, providers []provider) (all []trial) {
	sizes := map[string][]int{lifecycle: s.sizes, churn: {s.churn}, silent: {s.fleet}}
	for _, scenario := range s.scenarios {
		for _, size := range sizes[scenario] {
			for _, p := range providers {
				// A peer waits many minutes for a silent agent, so it takes part only when named.
				if scenario != silent || p.name == ours || len(s.providers) > 0 {
					all = append(all, trial{p, scenario, size})
				}
			}
		}
	}
	return all
}

func (t trial) run(ctx context.Context, s settings, out *report) error {
	w, err := newWorkspace(s, t)
	defer w.close()
	if err != nil {
		return err
	}
	if _, err := w.measure(ctx, "init"); err != nil {
		return err
	}
	steps := map[string][]string{lifecycle: {create, plan, update, destroy}, churn: {create, destroy}, silent: {create, plan, silentPlan}}
	for _, step := range steps[t.scenario] {
		m, err := t.step(ctx, s, w, step)
		if err != nil {
			return fmt.Errorf("%s: %w", step, err)
		}
		out.add(t, step, m)
	}
	return nil
}

func (t trial) step(ctx context.Context, s settings, w *workspace, step string) (m measurement, err error) {
	running := t.size
	switch step {
	case create:
		m, err = w.measure(ctx, "apply", "-auto-approve")
	case update:
		m, err = w.measure(ctx, "apply", "-auto-approve", "-var", "description=after")
	case destroy:
		running = 0
		if t.runs(s) { // A guest shuts down only once it is up, which would count against whoever created it sooner.
			time.Sleep(time.Duration(float64(bootTime) * s.sim.TimeScale))
		}
		m, err = w.measure(ctx, "destroy", "-auto-approve")
	case silentPlan:
		for i := range s.silent {
			w.sim.SetBehaviour(firstID+i*t.size/s.silent, pvesim.Behaviour{NoAgent: true})
		}
		fallthrough
	default:
		m, err = medianPlan(ctx, w, s.plans)
	}
	// A time counts only for work that was done.
	done := slices.DeleteFunc(w.sim.Guests(), func(g pvesim.Guest) bool {
		return g.ID < firstID || step != destroy && g.Running != t.runs(s) || step == update && g.Config["description"] != "after"
	})
	if err == nil && len(done) != running {
		err = fmt.Errorf("%d VMs are as asked, not %d", len(done), running)
	}
	return m, err
}

func medianPlan(ctx context.Context, w *workspace, runs int) (measurement, error) {
	all := make([]measurement, runs)
	for i := range all {
		var err error
		if all[i], err = w.measure(ctx, "plan", "-detailed-exitcode"); err != nil {
			return measurement{}, err
		}
	}
	slices.SortFunc(all, func(a, b measurement) int { return cmp.Compare(a.wall, b.wall) })
	return all[runs/2], nil
}
