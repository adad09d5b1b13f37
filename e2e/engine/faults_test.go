package engine_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// scenario prepares an apply, and returns the data that each key must hold after it.
type scenario func(t *testing.T, sim *pvesim.Sim) (*engine.Resource, map[string]string)

const destroyed, backedUp = "destroyed", "backed-up"

func scenarios(name string) map[string]scenario {
	k, isVM := kinds[name], name == "vm"
	fresh := func(t *testing.T, sim *pvesim.Sim) *engine.Resource {
		r := engine.New(t, sim, k.kind, k.base).Set("name", `"web"`).Set("protection", "false")
		if isVM {
			return r.Set("disks.scsi0.size", `"2G"`).Set("disks.scsi1", `{ storage = "data", size = "1G" }`).
				Set("disks.scsi2", `{ size = "1G", on_remove = "delete" }`).Set("disks.sata0", `{ size = "1G" }`).Set("cloud_init", `{ user = "ops", password = "secret" }`)
		}
		return r.Set("mounts", `{ mp0 = { storage = "data", size = "1G", path = "/a" }, mp1 = { size = "1G", path = "/b", on_remove = "delete" }, mp2 = { size = "1G", path = "/c" } }`)
	}
	existing := func(t *testing.T, sim *pvesim.Sim) (*engine.Resource, map[string]string) {
		r := fresh(t, sim)
		r.Converge()
		return r, r.Mark()
	}
	return map[string]scenario{
		"create": func(t *testing.T, sim *pvesim.Sim) (*engine.Resource, map[string]string) { return fresh(t, sim), nil },
		"clone": func(t *testing.T, sim *pvesim.Sim) (*engine.Resource, map[string]string) {
			template := engine.New(t, sim, k.kind, k.base).Set("template", "true")
			template.Converge()
			r := engine.New(t, sim, k.kind, fmt.Sprintf(`name = "web", vm_id = 200, node = "pve2", cores = 2, clone = { vm_id = %d }`, template.ID()))
			if isVM {
				return r.Set("disks.scsi0.size", `"2G"`).Set("cloud_init.user_data", `"#!/bin/sh\n"`), template.Mark()
			}
			return r.Set("root_disk.size", `"2G"`), template.Mark()
		},
		"update": func(t *testing.T, sim *pvesim.Sim) (*engine.Resource, map[string]string) {
			r, data := existing(t, sim)
			r.Set("cores", "2").Set("description", `"new"`)
			if isVM {
				r.Set("disks.scsi0", `{ storage = "data", size = "3G", discard = true }`).Set("disks.scsi2", "null").Set("disks.sata0", "null").
					Set("disks.virtio0", `{ moved_from = "sata0" }`).Set("disks.scsi3", `{ size = "1G" }`).Set("cloud_init.password", `"another"`)
				return r, map[string]string{"scsi0": data["scsi0"], "scsi1": data["scsi1"], "virtio0": data["sata0"]}
			}
			r.Set("root_disk", `{ storage = "data", size = "2G" }`).Set("mounts.mp1", "null").Set("mounts.mp2", "null").
				Set("mounts.mp3", `{ moved_from = "mp2" }`).Set("mounts.mp4", `{ size = "1G", path = "/d" }`)
			return r, map[string]string{"rootfs": data["rootfs"], "mp0": data["mp0"], "mp3": data["mp2"]}
		},
		"seed": func(t *testing.T, sim *pvesim.Sim) (*engine.Resource, map[string]string) {
			r := engine.New(t, sim, k.kind, k.base)
			if !isVM {
				r.Converge()
				return r.Set("dns_domain", `"example.org"`), r.Mark()
			}
			r.Set("cloud_init.user_data", `"#!/bin/sh\necho old secret\n"`).Converge()
			return r.Set("cloud_init.user_data", `"#!/bin/sh\necho new secret\n"`), r.Mark()
		},
		"migrate": func(t *testing.T, sim *pvesim.Sim) (*engine.Resource, map[string]string) {
			r, data := existing(t, sim)
			return r.Set("node", `"pve2"`).Set("description", `"new"`), data
		},
		"restore": func(t *testing.T, sim *pvesim.Sim) (*engine.Resource, map[string]string) {
			key, volume := map[bool]string{true: "scsi0", false: "rootfs"}[isVM], "local-lvm:vm-100-disk-0"
			if err := sim.LoadGuest(pvesim.RawGuest{ID: 100, Type: string(k.kind.Traits().Type), Config: "protection: 1\n" + key + ": " + volume + ",size=1G"}); err != nil {
				t.Fatal(err)
			}
			sim.MustCall(t, "POST", "/nodes/pve/vzdump", pvesim.Params{"vmid": "100"})
			return engine.New(t, sim, k.kind, fmt.Sprintf(`name = "copy", cores = 2, restore = { archive = %q }`, archives(sim)[0])), map[string]string{key: volume}
		},
		"roll-back": func(t *testing.T, sim *pvesim.Sim) (*engine.Resource, map[string]string) {
			r := web(t, sim, name).Set("replace_on", `["source"]`)
			r.Converge()
			data, archive := r.Mark(), backUp(t, r, "local")
			for _, volume := range engine.Volumes(r.Server()) {
				if err := sim.WriteMarker(volume, "later"); err != nil {
					t.Fatal(err)
				}
			}
			return fromArchive(r, archive), data
		},
		destroyed: existing,
		backedUp: func(t *testing.T, sim *pvesim.Sim) (*engine.Resource, map[string]string) {
			r := web(t, sim, name).Set("backup_before_destroy", `"local"`)
			r.Converge()
			return r, r.Mark()
		},
	}
}

// mishap arms what goes wrong at a request, and returns the resource whose state the run has.
type mishap func(r *engine.Resource, skip int, cancel func()) (*pvesim.Injection, *engine.Resource)

func mishaps() map[string]mishap {
	all := map[string]mishap{
		// Every request from this one on fails, so nothing can be read back or cleaned up.
		"outage": func(r *engine.Resource, skip int, _ func()) (*pvesim.Injection, *engine.Resource) {
			return r.Sim.Inject(pvesim.Fault{Kind: pvesim.FailBefore, Message: "outage", Skip: skip, Times: pvesim.Always}), r
		},
		"interrupt": func(r *engine.Resource, skip int, cancel func()) (*pvesim.Injection, *engine.Resource) {
			return r.Sim.Inject(pvesim.Fault{Skip: skip, Do: cancel}), r
		},
		// The run ends at this request, and saves no state.
		"kill": func(r *engine.Resource, skip int, cancel func()) (*pvesim.Injection, *engine.Resource) {
			doomed := r.Fork()
			return r.Sim.Inject(pvesim.Fault{Kind: pvesim.FailBefore, Message: "killed", Skip: skip, Times: pvesim.Always, Do: sync.OnceFunc(func() {
				r.CopyNotes()
				cancel()
			})}), doomed
		},
	}
	for _, kind := range pvesim.FaultKinds() {
		all[string(kind)] = func(r *engine.Resource, skip int, _ func()) (*pvesim.Injection, *engine.Resource) {
			return r.Sim.Inject(pvesim.Fault{Kind: kind, Skip: skip, For: time.Millisecond}), r
		}
	}
	return all
}

// Each mishap strikes each request of each scenario in turn. Then one more apply must
// converge, with every marked volume in its place and no guest or volume orphaned.
func TestFaultSweep(t *testing.T) {
	for kind := range kinds {
		for name, prepare := range scenarios(kind) {
			for fault, arm := range mishaps() {
				t.Run(kind+"/"+name+"/"+fault, func(t *testing.T) {
					t.Parallel()
					var lanes sync.WaitGroup
					for first := range sweepLanes {
						lanes.Go(func() {
							for skip, struck := first, true; struck && skip < mostRequests && !t.Failed(); skip += sweepLanes {
								t.Run(fmt.Sprint(skip), func(t *testing.T) {
									if struck = strike(t, name, fault, prepare, arm, skip); !struck && skip < 4 || struck && skip+sweepLanes >= mostRequests {
										t.Errorf("the apply must send 4 to %d requests", mostRequests-sweepLanes)
									}
								})
							}
						})
					}
					lanes.Wait()
				})
			}
		}
	}
}

const (
	// sweepLanes is how many requests of a scenario are struck at once. A run spends most of its time waiting.
	sweepLanes = 2
	// mostRequests ends the sweep where -run leaves out the case that would.
	mostRequests = 500
)

func strike(t *testing.T, name, fault string, prepare scenario, arm mishap, skip int) bool {
	sim := quick(t, 2)
	r, data := prepare(t, sim)
	others := len(sim.Guests()) - option.Of(!r.State.IsNull()).Int()
	plan := r.Plan()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	sim.ClearRequests()
	injection, run := arm(r, skip, cancel)
	var err error
	if name == destroyed || name == backedUp {
		err = run.TryDestroy(ctx)
	} else {
		err = run.TryApply(ctx, plan)
	}
	struck := injection.Hits() > 0
	if !struck {
		r = run
	}
	sim.ClearFaults()
	sim.WaitForTasks()
	t.Logf("first apply: %v\nrequests: %v", err, sim.Requests())
	if slices.Contains(pvesim.FaultKinds(), pvesim.FaultKind(fault)) && err != nil {
		t.Fatalf("one broken request failed the apply: %v", err)
	}

	if name == destroyed || name == backedUp {
		if err := r.TryDestroy(context.Background()); err != nil {
			t.Fatalf("second destroy: %v", err)
		}
		if name == backedUp {
			if all := archives(sim); err == nil && len(all) != 1 {
				t.Fatalf("one destroy has left the backups %q", all)
			}
			restoreByHand(t, r, archives(sim)[0], nil)
			r.State = option.ObjectOf(option.Fields{"vm_id": option.Of(100)})
			r.ExpectData(data)
			others++
		}
	} else {
		r.Converge()
		r.ExpectData(data)
		if others++; !r.Server().Running {
			t.Fatalf("the guest is left off")
		}
		if description := r.Server().Config["description"]; strings.Contains(description, "Terraform") {
			t.Fatalf("the guest is left with the description %q", description)
		}
		if pending := r.Server().Pending; len(pending) > 0 {
			t.Fatalf("the guest is left with %v pending", pending)
		}
		if unused := slices.DeleteFunc(slices.Collect(maps.Keys(r.Server().Config)), func(key string) bool { return option.Bus(key) != "unused" }); len(unused) > 0 {
			t.Fatalf("the guest has stray volumes: %v", r.Server().Config)
		}
	}
	if guests := sim.Guests(); len(guests) != others {
		t.Fatalf("there are %d guests, want %d: %v", len(guests), others, guests)
	}
	engine.ExpectNoOrphans(t, sim)
	return struck
}

func TestAKilledEditOfInlineDataLeavesNoSeedEvenWithoutTheNotes(t *testing.T) {
	t.Parallel()
	for skip, struck := 0, true; struck; skip++ {
		sim := quick(t, 1)
		r, _ := scenarios("vm")["seed"](t, sim)
		plan := r.Plan()
		ctx, cancel := context.WithCancel(t.Context())
		injection, doomed := mishaps()["kill"](r, skip, cancel)
		_ = doomed.TryApply(ctx, plan) // It fails if it is struck.
		struck = injection.Hits() > 0
		sim.ClearFaults()
		sim.WaitForTasks()
		r.Elsewhere().Converge()
		engine.ExpectNoOrphans(t, sim)
	}
}
