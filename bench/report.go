package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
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
	if slices.Contains(s.scenarios, mixed) {
		r.printf("mixed: %d nodes, %d resources for each guest, guests never started, time scale %g\n", mixedNodes, mixedResources, mixedTimeScale)
	}
	for _, p := range providers {
		r.printf("%s: %s\n", p.name, p.program)
	}
	r.printf("The floor is the time of the server's tasks alone, for %d guests at once. CPU s includes the provider's.\n", parallelism)
	r.printf("\n| Scenario  | Size | Provider | Step        | Requests | Writes | MB read | Wall s | Floor s |  CPU s | Provider CPU s | CLI MB | Provider MB |\n")
	r.printf("|---|--:|---|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n")
	return r
}

func (r *report) printf(format string, args ...any) { _, _ = fmt.Fprintf(r, format, args...) }

func (r *report) add(t trial, step string, m measurement) {
	r.results[key{t.provider.name, t.scenario.name, t.size, step}] = m
	if m.changes {
		step += " (not empty)"
	}
	r.printf("| %-9s | %4d | %-8s | %-11s | %8d | %6d | %7.2f | %6.2f | %7.2f | %6.2f | %14.2f | %6.0f | %11.0f |\n",
		t.scenario.name, t.size, t.provider.name, step, m.requests, m.writes, megabytesRead.of(m),
		m.wall.Seconds(), m.floor.Seconds(), m.cpu.Seconds(), m.providerCPU.Seconds(), m.memory.cli, m.memory.provider)
}

// figure is one number of a measurement.
type figure struct {
	name string
	of   func(measurement) float64
}

var (
	requests       = figure{"requests", func(m measurement) float64 { return float64(m.requests) }}
	megabytesRead  = figure{"MB read", func(m measurement) float64 { return float64(m.replyBytes) / 1e6 }}
	wallTime       = figure{"wall time", func(m measurement) float64 { return m.wall.Seconds() }}
	floorTime      = figure{"floor", func(m measurement) float64 { return m.floor.Seconds() }}
	providerCPU    = figure{"provider's CPU", func(m measurement) float64 { return m.providerCPU.Seconds() }}
	providerMemory = figure{"provider's memory", func(m measurement) float64 { return m.memory.provider }}
)

// total adds up a figure over steps, if the provider got through all of them.
func (r *report) total(k key, f figure, steps ...string) (sum float64, complete bool) {
	for _, k.step = range steps {
		m, found := r.results[k]
		if !found {
			return 0, false
		}
		sum += f.of(m)
	}
	return sum, true
}

// judge prints a result beside its limit. One that was taken in another case than the target's gets no verdict.
func (r *report) judge(what string, result, limit float64, applies bool) {
	verdict := "met"
	switch {
	case !applies:
		verdict = "set for another case"
	case result > limit:
		verdict = "MISSED"
	}
	rounded := func(x float64) float64 { return float64(int(x*100+0.5)) / 100 }
	r.printf("| %s | %g | %g | %s |\n", what, rounded(result), rounded(limit), verdict)
}
