package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
)

// The sizes at which the targets are set.
const (
	planSize  = 100
	churnSize = 20
	largeSize = 1000
)

// report prints each measurement as it comes, and at the end how this provider's compare with the targets.
type report struct {
	io.Writer
	settings
	results map[key]measurement
}

type key struct {
	provider, scenario string
	size               int
	step               string
}

func newReport(out io.Writer, s settings, providers []provider) *report {
	r := &report{out, s, map[key]measurement{}}
	r.printf("%s on %d cores, %s latency, tasks of %s, time scale %g\n", s.cli, runtime.NumCPU(), s.sim.Latency, s.sim.TaskDuration, s.sim.TimeScale)
	for _, p := range providers {
		r.printf("%s: %s\n", p.name, p.program)
	}
	r.printf("\n| Scenario  |  VMs | Provider | Step        | Requests | Writes | Wall s |  CPU s | CLI MB | Provider MB |\n|---|--:|---|---|--:|--:|--:|--:|--:|--:|\n")
	return r
}

func (r *report) printf(format string, args ...any) { _, _ = fmt.Fprintf(r, format, args...) }

func (r *report) add(t trial, step string, m measurement) {
	r.results[key{t.provider.name, t.scenario, t.size, step}] = m
	if m.changes {
		step += " (not empty)"
	}
	r.printf("| %-9s | %4d | %-8s | %-11s | %8d | %6d | %6.2f | %6.2f | %6.0f | %11.0f |\n",
		t.scenario, t.size, t.provider.name, step, m.requests, m.writes, m.wall.Seconds(), m.cpu.Seconds(), m.memory.cli, m.memory.provider)
}

func wall(m measurement) float64 { return m.wall.Seconds() }
func cpu(m measurement) float64  { return m.cpu.Seconds() }

// total adds up a figure over steps, if the provider got through all of them.
func (r *report) total(k key, figure func(measurement) float64, steps ...string) (sum float64, complete bool) {
	for _, k.step = range steps {
		m, found := r.results[k]
		if !found {
			return 0, false
		}
		sum += figure(m)
	}
	return sum, true
}

// judge prints a figure beside its limit. One that was taken at another size than the target's gets no verdict.
func (r *report) judge(what string, figure, limit float64, atItsSize bool) {
	verdict := "met"
	switch {
	case !atItsSize:
		verdict = "set for another size"
	case figure > limit:
		verdict = "MISSED"
	}
	r.printf("| %s | %.5g | %g | %s |\n", what, float64(int(figure*100+0.5))/100, limit, verdict)
}

func (r *report) againstPeers(what string, k key, figure func(measurement) float64, limit float64, atItsSize bool, steps ...string) {
	own, complete := r.total(k, figure, steps...)
	var best float64
	var faster string
	for _, k.provider = range []string{"bpg", "telmate"} {
		if theirs, done := r.total(k, figure, steps...); done && (faster == "" || theirs < best) {
			best, faster = theirs, k.provider
		}
	}
	if complete && faster != "" {
		r.judge(fmt.Sprintf("%s, %d VMs, as a share of %s's", what, k.size, faster), own/best, limit, atItsSize)
	}
}

func (r *report) targets() {
	r.printf("\n| Measure | Result | At most | |\n|---|--:|--:|---|\n")
	for _, size := range r.sizes {
		r.lifecycleTargets(size)
	}
	r.againstPeers("Create and destroy, wall time", key{ours, churn, r.churn, ""}, wall, 0.5, r.churn == churnSize, create, destroy)
	usual := r.results[key{ours, silent, r.fleet, plan}]
	if m, found := r.results[key{ours, silent, r.fleet, silentPlan}]; found {
		r.judge(fmt.Sprintf("Seconds that %d silent agents add to a plan of %d VMs", r.silent, r.fleet), max(0, wall(m)-wall(usual)), 5, r.fleet == 200 && r.silent == 20)
	}
}

func (r *report) lifecycleTargets(size int) {
	if m, found := r.results[key{ours, lifecycle, size, plan}]; found {
		const besides = 5 + 2 // for the one node
		limit := size + besides
		if r.agent {
			limit += size
		}
		r.judge(fmt.Sprintf("Requests in an empty plan, %d VMs", size), float64(m.requests), float64(limit), true)
	}
	if m, found := r.results[key{ours, lifecycle, size, update}]; found {
		r.judge(fmt.Sprintf("Writes for each VM in a one-attribute update, %d VMs", size), float64(m.writes)/float64(size), 1, true)
	}
	r.againstPeers("Empty plan, wall time", key{ours, lifecycle, size, ""}, wall, 0.7, size == planSize, plan)
	r.againstPeers("Empty plan, CPU", key{ours, lifecycle, size, ""}, cpu, 0.7, size == planSize, plan)
	if size%10 != 0 || !slices.Contains(r.sizes, size/10) {
		return
	}
	for _, step := range []string{create, plan, update, destroy} {
		large, found := r.results[key{ours, lifecycle, size, step}]
		if small, both := r.results[key{ours, lifecycle, size / 10, step}]; found && both {
			r.judge(fmt.Sprintf("Wall time of %s, %d VMs against %d", step, size, size/10), wall(large)/wall(small), 11, size == largeSize)
			if large.memory.provider > 0 {
				r.judge(fmt.Sprintf("Provider's MB in %s, %d VMs", step, size), large.memory.provider, 150, size == largeSize)
			}
		}
	}
}
