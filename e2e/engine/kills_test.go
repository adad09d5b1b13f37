package engine_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// An editCase changes the attribute at path, on a running guest that also has what is given.
type editCase struct{ kind, given, path, from, to string }

const (
	noHotplug = "hotplug = []"
	seedDisk  = `{ user_data = "#!/bin/sh\n" }`
	seedImage = `{ user_data = "#!/bin/sh\n", slot = "ide2" }`
)

// Each of these edits takes more than one write, and after the first the guest's config already looks right.
var editsToKill = map[string]editCase{
	"remove a CD-ROM drive":     {"vm", "", "cdroms.ide0", "{}", "null"},
	"remove a NIC":              {"vm", noHotplug, "nics.net1", `{ bridge = "vmbr1" }`, "null"},
	"remove a block":            {"vm", "", "vga", `{ type = "qxl" }`, "null"},
	"remove the features":       {"container", "", "features", "{ nesting = true }", "null"},
	"add a CD-ROM drive":        {"vm", "", "cdroms.scsi9", "null", "{}"},
	"add a drive while off":     {"vm", "running = false", "cdroms.ide0", "null", "{}"},
	"add cloud-init":            {"vm", "", "cloud_init", "null", `{ user = "a" }`},
	"remove cloud-init":         {"vm", "", "cloud_init", `{ user = "a" }`, "null"},
	"edit cloud-init":           {"vm", "", "cloud_init", `{ user = "a" }`, `{ user = "b" }`},
	"move cloud-init's storage": {"vm", "", "cloud_init", "{}", `{ storage = "data" }`},
	"move cloud-init's slot":    {"vm", "", "cloud_init", `{ slot = "scsi5", storage = "data" }`, `{ slot = "ide0" }`},
	"add a seed image":          {"vm", "", "cloud_init", "null", seedImage},
	"add a seed disk":           {"vm", noHotplug, "cloud_init", "null", seedDisk},
	"edit a seed disk":          {"vm", noHotplug, "cloud_init", seedDisk, `{ user_data = "#!/bin/sh\necho\n" }`},
	"resend secret user data":   {"vm", "", "cloud_init", secretData, `{ user_data_wo = "#!/bin/sh\n", user_data_wo_version = 2 }`},
	"move a seed":               {"vm", "", "cloud_init", seedDisk, seedImage},
	"move a seed's storage":     {"vm", "", "cloud_init", seedDisk, `{ user_data = "#!/bin/sh\n", storage = "data" }`},
	"remove a seed disk":        {"vm", noHotplug, "cloud_init", seedDisk, "null"},
	"change an address":         {"vm", "", "cloud_init.ip_configs.net0.ipv4", `"192.0.2.5/24"`, `"192.0.2.6/24"`},
	"delete a resolver":         {"vm", "cloud_init = {}", "cloud_init.dns_servers", `["192.0.2.1"]`, "null"},
	"change network data":       {"vm", "", "cloud_init.network_data", `"version: 2"`, `"version: 2\nethernets: {}"`},
	"change a serial number":    {"vm", "", "disks.scsi0.serial", `"a"`, `"b"`},
	"exchange a volume":         {"vm", "", "disks.sata1.volume", `"local-lvm:vm-900-disk-0"`, `"local-lvm:vm-900-disk-1"`},
	"exchange a mount":          {"container", `mounts = { mp0 = { path = "/a" } }`, "mounts.mp0.volume", `"local-lvm:vm-901-disk-1"`, `"local-lvm:vm-901-disk-2"`},
	"change the UUID":           {"vm", "", "smbios.uuid", "null", `"11111111-1111-1111-1111-111111111111"`},
}

// prepare returns the guest with the edit not applied yet, and a function that describes what has become of it since.
func (c editCase) prepare(t *testing.T) (r *engine.Resource, outcome func() string) {
	sim, k := quick(t, 1), kinds[c.kind]
	sim.SetBehaviour(pvesim.EveryGuest, pvesim.Behaviour{System: pvesim.SystemAlways})
	if strings.HasSuffix(c.path, ".volume") {
		lendVolumes(t, sim)
	}
	r = engine.New(t, sim, k.kind, k.base).Set("nics.net0.mac", `"BC:24:11:00:00:01"`)
	r.Config = merge(r.Config, engine.Parse(t, c.given))
	r.Set(c.path, c.from).Converge()
	before := r.Server()
	return r.Set(c.path, c.to), func() string {
		g := r.Server()
		return fmt.Sprintf("id %d, running %t, restarted %t, same seed instance %t, boot %s\nkeys %v, pending %v, drive on %q, lent %q\ncloud-init %q",
			g.ID, g.Running, g.Boots > before.Boots, seedInstance(g) == seedInstance(before), g.Config["boot"],
			slices.Sorted(maps.Keys(g.Config)), slices.Sorted(maps.Keys(g.Pending)), r.State.Get("cloud_init", "storage").Text(), g.Config["sata1"]+g.Config["mp0"], g.CloudInit)
	}
}

var seedTag = regexp.MustCompile(`cidata(?:-\d+-)?([a-z2-7]{4})`)

// seedInstance returns the part of a seed's instance id that changes to run first boot again.
func seedInstance(g pvesim.Guest) string {
	if match := seedTag.FindStringSubmatch(fmt.Sprint(g.Config)); match != nil {
		return match[1]
	}
	return ""
}

// killAfter applies in a run that is killed once that many of its writes have arrived. It reports whether the run got that far.
func killAfter(r *engine.Resource, writes int) bool {
	plan := r.Plan()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	injection := r.Sim.Inject(pvesim.Fault{Kind: pvesim.FailBefore, Message: "killed", Times: pvesim.Always, Do: cancel, Match: func(request pvesim.Request) bool {
		dead := writes == 0
		if !dead && request.Method != http.MethodGet {
			writes--
		}
		return dead
	}})
	_ = r.Fork().TryApply(ctx, plan) // It fails if it is struck.
	r.Sim.ClearFaults()
	r.Sim.WaitForTasks()
	return injection.Hits() > 0
}

// An empty plan is not enough: the guest must end as it does when nothing is killed, with the state and nothing else to go by.
func TestAKilledEditEndsAsAnUndisturbedOne(t *testing.T) {
	for name, c := range editsToKill {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, outcome := c.prepare(t)
			r.Converge()
			want := outcome()
			for writes := 1; ; writes++ {
				r, outcome = c.prepare(t)
				if !killAfter(r, writes) {
					if writes == 1 {
						t.Fatal("no run was killed")
					}
					return
				}
				r.Elsewhere().Converge()
				if got := outcome(); got != want {
					t.Fatalf("after a kill at write %d:\n%s\n\nwant:\n%s", writes, got, want)
				}
				engine.ExpectNoOrphans(t, r.Sim)
			}
		})
	}
}

// What looks like the start of a killed edit, but is an admin's, must not be finished.
func TestAnAdminsChangeIsNotTakenForAKilledEdit(t *testing.T) {
	for name, change := range map[string]pvesim.Params{
		"a device of theirs is removed": {"delete": "serial0"},
		"an option that is left out":    {"cores": "4"},
		"a CD-ROM drive is added":       {"ide0": "none,media=cdrom"},
		"a cloud-init setting":          {"ciuser": "admin"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := engine.New(t, quick(t, 1), kinds["vm"].kind, baseVM).Set("running", "false").Set("cloud_init", "{}")
			r.Converge()
			path := fmt.Sprintf("/nodes/pve/qemu/%d/config", r.ID())
			r.Sim.MustCall(t, "PUT", path, pvesim.Params{"serial0": "socket"})
			r.Set("running", "true").Converge()
			r.Sim.MustCall(t, "PUT", path, change)
			before := r.Server()
			if plan := r.Plan(); plan.Action != engine.None {
				t.Fatalf("the plan is %s: %q", plan.Action, plan.Actions())
			}
			r.Set("description", `"new"`).Converge()
			if now := r.Server(); now.Boots != before.Boots || !maps.Equal(now.Pending, before.Pending) {
				t.Fatalf("it has booted %d times with %v pending, want %d and %v", now.Boots, now.Pending, before.Boots, before.Pending)
			}
		})
	}
}

// Proxmox hands out the name of a deleted volume again, so a name alone does not make a volume an old seed.
func TestADiskThatHasAnOldSeedsNameIsNotDeleted(t *testing.T) {
	for name, refreshes := range map[string]bool{"seen while attached": true, "seen once detached": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := engine.New(t, quick(t, 1), kinds["vm"].kind, baseVM).Set("running", "false").Set("cloud_init", seedDisk)
			r.Converge()
			byHand := func(params pvesim.Params) {
				r.Sim.MustCall(t, "PUT", fmt.Sprintf("/nodes/pve/qemu/%d/config", r.ID()), params)
			}
			seed := engine.Volumes(r.Server())["virtio15"]
			byHand(pvesim.Params{"delete": "virtio15", "force": "1"})
			byHand(pvesim.Params{"scsi1": "local-lvm:1"})
			marker := r.Mark()["scsi1"]
			if refreshes {
				r.Converge()
			}
			byHand(pvesim.Params{"delete": "scsi1"})
			r.Set("cores", "2").Converge()
			if got := r.Sim.Marker(seed); got != marker {
				t.Fatalf("%s holds %q, want %q", seed, got, marker)
			}
		})
	}
}

// Guessing wrong would leave each disk in the other's slot. Either way out that the error names must work.
func TestASwapThatMayHaveBeenMadeIsRefused(t *testing.T) {
	for name, killed := range map[string]bool{"by a killed run": true, "by nobody": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := engine.New(t, quick(t, 1), kinds["vm"].kind, baseVM).Set("running", "false").Set("disks.scsi1", `{ size = "1G" }`).Set("disks.scsi2", `{ size = "1G" }`)
			r.Converge()
			data := r.Mark()
			r.Set("disks.scsi1", `{ moved_from = "scsi2", storage = "data" }`).Set("disks.scsi2", `{ moved_from = "scsi1", storage = "data" }`)
			if killed {
				killAfter(r, 4)
			} else {
				for _, slot := range []string{"scsi1", "scsi2"} {
					r.Sim.MustCall(t, "POST", fmt.Sprintf("/nodes/pve/qemu/%d/move_disk", r.ID()), pvesim.Params{"disk": slot, "storage": "data", "delete": "1"})
					r.Sim.WaitForTasks()
				}
			}
			r.Refused("may be in", "remove moved_from", "a free slot")
			if killed {
				r.Set("disks.scsi1.moved_from", "null").Set("disks.scsi2.moved_from", "null").Converge()
			} else {
				r.Set("disks.scsi1", "null").Set("disks.scsi2", "{}").Set("disks.scsi3", `{ moved_from = "scsi1" }`).Converge()
				r.Set("disks.scsi1", `{ moved_from = "scsi2" }`).Set("disks.scsi2", `{ moved_from = "scsi3" }`).Set("disks.scsi3", "null").Converge()
			}
			r.ExpectData(map[string]string{"scsi1": data["scsi2"], "scsi2": data["scsi1"]})
		})
	}
}
