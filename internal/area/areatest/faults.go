package areatest

import (
	"cmp"
	"context"
	"os"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/provider"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// The mishaps beside the simulator's kinds of fault. Each lasts until the run ends.
const (
	outage    = "outage"    // every request fails, so nothing can be read back or cleaned up
	interrupt = "interrupt" // Ctrl-C
	kill      = "kill"      // the run ends, and the CLI saves no state
)

// runLimit ends a run that waits for what will never come, long before its own timeout does.
const runLimit = time.Minute

// sweep strikes the creation, the update and the destruction of each type of resource with each mishap, at each write and
// at the request that follows it. One more run must then leave the server as an undisturbed one does.
// It takes the first case of each type.
func sweep(t *testing.T, area contract.Area, lives []Life) {
	mishaps := []string{outage, interrupt, kill}
	for _, kind := range pvesim.FaultKinds() {
		mishaps = append(mishaps, string(kind))
	}
	for _, resource := range area.Resources {
		l := lives[slices.IndexFunc(lives, func(l Life) bool { return l.typeName() == resource.Name })]
		least, full := Value(l.Least), l.full(resource.Rows)
		for name, configs := range map[string][2]option.Value{"create": {option.Null(), full}, "update": {least, full}, "destroy": {full, option.Null()}} {
			t.Run(l.Name+"/"+name, func(t *testing.T) {
				t.Parallel()
				undisturbed := l.prepare(t, configs[0])
				undisturbed.mustRun(configs[1])
				requests, want := undisturbed.Sim.Requests(), undisturbed.Look(l.At)
				if (name == "create" || name == "destroy" && !l.Stays) && !slices.ContainsFunc(requests, pvesim.Request.IsWrite) {
					t.Fatal("it sends no write")
				}
				for at, request := range requests {
					if !request.IsWrite() && (at == 0 || !requests[at-1].IsWrite()) {
						continue
					}
					for _, mishap := range mishaps {
						t.Run(mishap+" at "+request.Method+" "+request.Path, func(t *testing.T) {
							t.Parallel()
							l.strike(l.prepare(t, configs[0]), configs[1], mishap, at, want)
						})
					}
				}
			})
		}
	}
}

// prepare returns an instance that has a configuration, in a cluster of its own.
func (l Life) prepare(t *testing.T, config option.Value) *Instance {
	r := &Rig{t: t, Sim: pvesim.InProcess(t, pvesim.Options{Nodes: 2, Version: l.Version, ListLag: pvesim.NoLag}), areas: provider.Areas(), dataDir: t.TempDir(), login: cmp.Or(l.Login, AsToken)}
	r.Admin(l.Setup...)
	it := r.Resource(l.typeName())
	it.mustRun(config)
	return it
}

func (i *Instance) mustRun(config option.Value) {
	i.t.Helper()
	plan := i.PlanRun(config)
	i.Sim.ClearRequests()
	ctx, cancel := context.WithTimeout(i.t.Context(), runLimit)
	defer cancel()
	if diags := i.ApplyRun(ctx, plan); Failed(diags) {
		i.t.Fatalf("the run fails:\n%s\nrequests: %v", Render(diags), i.Sim.Requests())
	}
}

func (l Life) strike(it *Instance, config option.Value, mishap string, at int, want string) {
	t, plan, run := it.t, it.PlanRun(config), it
	ctx, cancel := context.WithTimeout(t.Context(), runLimit)
	defer cancel()
	fault, left := pvesim.Fault{Skip: at, Kind: pvesim.FailBefore, Message: mishap, Times: pvesim.Always}, it.dataDir
	switch mishap {
	case outage: // The wait for a task would sit out minutes of it.
		fault.Do = func() { time.AfterFunc(time.Second, cancel) }
	case interrupt:
		fault = pvesim.Fault{Skip: at, Do: cancel}
	case kill: // What the provider does from then on must not reach the next run.
		doomed, copied := *it, t.TempDir()
		run, left = &doomed, copied
		fault.Do = sync.OnceFunc(func() { // Two requests may arrive together.
			Must(0, os.CopyFS(copied, os.DirFS(it.dataDir)))
			cancel()
		})
	default:
		fault = pvesim.Fault{Skip: at, Kind: pvesim.FaultKind(mishap), For: time.Millisecond}
	}
	it.Sim.ClearRequests()
	injection := it.Sim.Inject(fault)
	diags := run.ApplyRun(ctx, plan)
	if injection.Hits() == 0 { // It has asked for a task less often than the undisturbed run, and ended before that request.
		it, left = run, run.dataDir
	}
	it.Sim.ClearFaults()
	it.Sim.Settle()
	t.Logf("the first run says:\n%s\nrequests: %v", Render(diags), it.Sim.Requests())
	if fault.For > 0 && Failed(diags) {
		t.Fatal("one broken request failed the apply")
	}
	it.dataDir = left
	it.mustRun(config)
	if next := it.PlanRun(config); !next.IsEmpty() {
		t.Fatalf("the next plan is not empty: %s", next.Reply)
	}
	it.NothingIsStaged()
	// Proxmox's scheduler may have yet to do its part.
	for start := time.Now(); steady(it.Look(l.At)) != steady(want); time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > 5*time.Second {
			t.Fatalf("the server has\n%s\nand not\n%s", it.Look(l.At), want)
		}
	}
}

// generated matches the times, MAC addresses and UUIDs that differ from one cluster to the next.
var generated = regexp.MustCompile(`(ctime|snaptime|next-run)("?:"?|=)\d+|BC:24:11[:0-9A-F]+|[0-9a-f]{8}-[-0-9a-f]{27}`)

func steady(answer string) string { return generated.ReplaceAllString(answer, "") }
