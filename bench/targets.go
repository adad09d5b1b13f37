package main

import (
	"fmt"
	"slices"
	"strings"
)

// The sizes at which the targets are set.
const (
	planSize  = 100
	churnSize = 20
	largeSize = 1000
	ipsetSize = 5000
)

const (
	// floorMargin gives the limit for a time whose target lies below the floor.
	floorMargin = 1.2
	// growthMargin is how much faster than the size a figure may grow.
	growthMargin = 1.1
	// fewRequests is what a command may ask of the cluster as a whole.
	fewRequests = 10
)

func (r *report) targets() {
	r.printf("\n| Measure | Result | At most | |\n|---|--:|--:|---|\n")
	for _, size := range r.sizes[lifecycle] {
		r.lifecycleTargets(size)
	}
	r.growth(lifecycle, scenarios[lifecycle].steps, wallTime)
	for _, size := range r.sizes[churn] {
		r.churnTargets(size)
	}
	for _, size := range r.sizes[silent] {
		if m, found := r.results[key{ours, silent, size, silentPlan}]; found {
			added := m.wall - r.results[key{ours, silent, size, plan}].wall
			r.judge(fmt.Sprintf("Seconds that %d silent agents add to a plan of %d VMs", r.silent, size), max(0, added.Seconds()), 5, size == 200 && r.silent == 20)
		}
	}
	for _, size := range r.sizes[ipset] {
		r.againstBPG(key{ours, ipset, size, ""}, wallTime, 1, size == ipsetSize, plan)
	}
	r.growth(ipset, []string{plan}, wallTime, providerCPU)
	r.growth(blocks, []string{plan}, wallTime, providerCPU)
	r.growth(rules, []string{create}, wallTime, requests, megabytesRead)
	for _, size := range r.sizes[mixed] {
		if m, found := r.results[key{ours, mixed, size, plan}]; found {
			objects := size * mixedResources
			r.judge(fmt.Sprintf("mixed %d, plan: requests for %d objects", size, objects), float64(m.requests), float64(objects+fewRequests), true)
		}
	}
	r.growth(mixed, scenarios[mixed].steps, wallTime, providerCPU, providerMemory, requests, megabytesRead)
}

func (r *report) lifecycleTargets(size int) {
	k := key{ours, lifecycle, size, ""}
	what := func(text string) string { return fmt.Sprintf("lifecycle %d, %s", size, text) }
	r.againstBPG(k, requests, 0.6, size == planSize, create, destroy)
	r.againstBPG(k, wallTime, 0.35, size == planSize, plan)
	if m, found := r.results[key{ours, lifecycle, size, plan}]; found {
		const besides = 5 + 2 // for the one node
		limit := size + besides
		if r.agent {
			limit += size
		}
		r.judge(what("plan: requests"), float64(m.requests), float64(limit), true)
		if m.providerCPU > 0 {
			r.judge(what("plan: provider's % of the CPU"), 100*m.providerCPU.Seconds()/m.cpu.Seconds(), 10, size == planSize)
		}
	}
	if m, found := r.results[key{ours, lifecycle, size, update}]; found {
		r.judge(what("update: requests"), float64(m.requests), float64(4*size+fewRequests), !r.agent && !r.stopped)
		r.judge(what("update: writes for each VM"), float64(m.writes)/float64(size), 1, true)
	}
	for _, k.step = range scenarios[lifecycle].steps {
		if used := r.results[k].memory.provider; used > 0 && size == largeSize {
			r.judge(what(k.step+": provider's MB"), used, 150, true)
		}
	}
}

func (r *report) churnTargets(size int) {
	r.againstBPG(key{ours, churn, size, ""}, wallTime, 0.5, size == churnSize && !r.stopped, create, destroy)
	if m, found := r.results[key{ours, churn, size, destroy}]; found && !r.stopped {
		r.judge(fmt.Sprintf("churn %d, destroy: VMs without a clean shutdown", size), float64(m.uncleanStops), 0, true)
	}
}

// againstBPG judges a figure as a share of bpg's. No provider can beat the floor, so a time's target below it gives way to it.
func (r *report) againstBPG(k key, f figure, share float64, applies bool, steps ...string) {
	own, complete := r.total(k, f, steps...)
	least, _ := r.total(k, floorTime, steps...)
	k.provider = "bpg"
	theirs, both := r.total(k, f, steps...)
	if !complete || !both {
		return
	}
	what := fmt.Sprintf("%s %d, %s: %s", k.scenario, k.size, strings.Join(steps, " and "), f.name)
	if f.name != wallTime.name || share*theirs >= least {
		r.judge(what+" as a share of bpg's", own/theirs, share, applies)
		return
	}
	r.printf("| %s as a share of bpg's | %.2f | %g | the target, %.2f s, lies below the floor, %.2f s |\n", what, own/theirs, share, share*theirs, least)
	r.judge(what+" as a multiple of the floor", own/least, floorMargin, applies)
}

// growth judges each size of a scenario against the next smaller one.
func (r *report) growth(scenario string, steps []string, figures ...figure) {
	sizes := slices.Compact(slices.Sorted(slices.Values(r.sizes[scenario])))
	for i := 1; i < len(sizes); i++ {
		for _, step := range steps {
			small, large := r.results[key{ours, scenario, sizes[i-1], step}], r.results[key{ours, scenario, sizes[i], step}]
			for _, f := range figures {
				if f.of(small) > 0 && f.of(large) > 0 {
					what := fmt.Sprintf("%s %d against %d, %s: %s", scenario, sizes[i], sizes[i-1], step, f.name)
					r.judge(what, f.of(large)/f.of(small), growthMargin*float64(sizes[i])/float64(sizes[i-1]), true)
				}
			}
		}
	}
}
