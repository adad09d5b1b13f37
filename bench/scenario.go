package main

import (
	"context"
	"encoding/json"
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
	ipset     = "ipset"
	blocks    = "blocks"
	rules     = "rules"
	mixed     = "mixed"
)

// The steps that are measured.
const (
	create     = "create"
	plan       = "plan"
	silentPlan = "silent plan"
	update     = "update"
	destroy    = "destroy"
)

// scenario is a configuration, and the steps that it is taken through.
type scenario struct {
	name string
	// config is a folder of configs.
	config string
	steps  []string
	// list is the API path of the entries that the size counts. It is "" if the size counts guests.
	list string
}

var scenarios = map[string]scenario{
	lifecycle: {lifecycle, "vms", []string{create, plan, update, destroy}, ""},
	churn:     {churn, "vms", []string{create, destroy}, ""},
	silent:    {silent, "vms", []string{create, plan, silentPlan}, ""},
	ipset:     {ipset, "ipset", []string{create, plan}, "/cluster/firewall/ipset/big"},
	blocks:    {blocks, "blocks", []string{create, plan}, "/cluster/firewall/ipset/big"},
	rules:     {rules, "rules", []string{create}, "/cluster/firewall/rules"},
	mixed:     {mixed, "mixed", []string{create, plan, update, destroy}, ""},
}

const (
	mixedNodes = 3
	// mixedTimeScale shortens the HA manager's rounds of 10 s.
	mixedTimeScale = 0.01
	// mixedResources is how many resources each guest of the mixed scenario takes.
	mixedResources = 5
)

// firstID is the id of the first guest in configs.
const firstID = 1000

// bootTime is how long a simulated VM takes to boot.
const bootTime = 4 * time.Second

// trial is one provider's run of a scenario, on a cluster of its own.
type trial struct {
	provider provider
	scenario scenario
	size     int
}

func trials(s settings, providers []provider) (all []trial) {
	for _, name := range s.scenarios {
		for _, size := range s.sizes[name] {
			for _, p := range providers {
				// A peer takes many minutes over a silent agent or a very large set, so it takes part there only when named.
				slow := name == silent || name == ipset && size > largeSize
				if p.config(scenarios[name].config) != nil && (!slow || p.name == ours || len(s.providers) > 0) {
					all = append(all, trial{p, scenarios[name], size})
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
	for _, step := range t.scenario.steps {
		m, err := w.take(ctx, step)
		if err == nil { // A time counts only for work that was done.
			err = w.verify(step)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", step, err)
		}
		out.add(t, step, m)
	}
	return nil
}

func (w *workspace) take(ctx context.Context, step string) (measurement, error) {
	switch step {
	case create:
		return w.measure(ctx, "apply", "-auto-approve")
	case update:
		return w.measure(ctx, "apply", "-auto-approve", "-var", "description=after")
	case destroy:
		return w.destroy(ctx)
	case silentPlan:
		for i := range w.silent {
			w.sim.SetBehaviour(firstID+i*w.size/w.silent, pvesim.Behaviour{NoAgent: true})
		}
	}
	return w.medianPlan(ctx)
}

func (w *workspace) destroy(ctx context.Context) (measurement, error) {
	if w.runs() { // A guest shuts down only once it is up, which would count against whoever created it sooner.
		time.Sleep(time.Duration(float64(bootTime) * w.settings.sim.TimeScale))
	}
	guests := w.sim.FollowGuests()
	before := guests()
	m, err := w.measure(ctx, "destroy", "-auto-approve")
	for i, after := range guests() {
		if before[i].Running && after.Shutdowns == before[i].Shutdowns {
			m.uncleanStops++
		}
	}
	return m, err
}

// verify checks that the cluster is as a step should leave it.
func (w *workspace) verify(step string) error {
	want := w.size
	if step == destroy {
		want = 0
	}
	done, err := w.countDone(step)
	if err == nil && done != want {
		err = fmt.Errorf("%d objects are as asked, not %d", done, want)
	}
	return err
}

func (w *workspace) countDone(step string) (int, error) {
	if w.scenario.list == "" {
		return len(slices.DeleteFunc(w.sim.Guests(), func(g pvesim.Guest) bool {
			// Proxmox ends a container's description with a newline.
			updated := g.Config["description"] == "after" || g.Config["description"] == "after\n"
			return g.ID < firstID || step != destroy && g.Running != w.runs() || step == update && !updated
		})), nil
	}
	var entries []json.RawMessage
	data, err := w.sim.Call("GET", w.scenario.list, nil)
	if err == nil {
		err = json.Unmarshal(data, &entries)
	}
	return len(entries), err
}
