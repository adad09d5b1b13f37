package engine_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/internal/area/container"
	"terraform.local/pve/proxmox/internal/area/vm"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// mixedCluster has a storage of each type on all nodes, on pve alone ("-here"), and on pve2 alone ("-there").
func mixedCluster(t *testing.T) *pvesim.Sim {
	t.Helper()
	sim := quick(t, 3)
	for suffix, nodes := range map[string]string{"": "pve,pve2,pve3", "-here": "pve", "-there": "pve2"} {
		for name, params := range map[string]pvesim.Params{
			"dir":  {"type": "dir", "path": "/mnt/dir" + suffix},
			"thin": {"type": "lvmthin", "vgname": "pve", "thinpool": "thin" + suffix},
			"zfs":  {"type": "zfspool", "pool": "tank" + suffix},
		} {
			params["storage"], params["nodes"], params["content"] = name+suffix, nodes, "images,rootdir"
			sim.MustCall(t, "POST", "/storage", params)
		}
	}
	return sim
}

func vmOn(t *testing.T, sim *pvesim.Sim, edits ...string) *engine.Resource {
	t.Helper()
	r := engine.New(t, sim, vm.Kind{}, `node = "pve"`).Set("timeouts", `{ shutdown = "1s" }`)
	for edit := range slices.Chunk(edits, 2) {
		r.Set(edit[0], edit[1])
	}
	r.Converge()
	return r
}

func byHand(t *testing.T, r *engine.Resource, method, path string, params pvesim.Params) {
	t.Helper()
	r.Sim.MustCall(t, method, fmt.Sprintf("/nodes/%s/%s/%d/%s", r.Server().Node, r.Kind.Traits().Type, r.ID(), path), params)
}

// expectMigration moves the guest to pve2 with its data, and with the restart that the plan announced, if any.
func expectMigration(t *testing.T, r *engine.Resource, restarts bool) engine.Plan {
	t.Helper()
	data, boots := r.Mark(), r.Server().Boots
	maps.DeleteFunc(data, func(key, _ string) bool {
		return r.State.Get("disks", key).IsSet() && r.Config.Get("disks", key).IsNull()
	})
	plan := r.Set("node", `"pve2"`).Converge()
	r.ExpectData(data)
	engine.ExpectNoOrphans(t, r.Sim)
	g := r.Server()
	if g.Node != "pve2" || (g.Boots > boots) != restarts || plan.Says("Restart: for") != restarts || plan.Says("to pve2, while it runs") != (g.Running && !restarts) {
		t.Errorf("it is on %s after %d restarts, and the plan said %q", g.Node, g.Boots-boots, plan.Actions())
	}
	return plan
}

func TestAChangeOfNodeAndStorageTakesAWayThatWorks(t *testing.T) {
	t.Parallel()
	// With a storage that only one node has on each side, a stopped guest's volume has to go as it is.
	noWay := []string{"dir-here qcow2 thin-there", "dir-here qcow2 zfs-there", "dir-here raw zfs-there", "thin-here raw zfs-there", "zfs-here raw dir-there", "zfs-here raw thin-there"}
	for _, from := range []string{"dir raw", "dir qcow2", "thin raw", "zfs raw", "dir-here raw", "dir-here qcow2", "thin-here raw", "zfs-here raw", "shared qcow2"} {
		for _, to := range []string{"dir", "thin", "zfs", "dir-there", "thin-there", "zfs-there", "shared"} {
			for _, state := range []string{"running", "stopped", "container"} {
				storage, format, _ := strings.Cut(from, " ")
				if state == "container" && format == "qcow2" {
					continue
				}
				t.Run(from+" "+to+" "+state, func(t *testing.T) {
					t.Parallel()
					r, disk := engine.New(t, mixedCluster(t), container.Kind{}, baseContainer).Set("node", `"pve"`), "root_disk"
					if state == "container" {
						r.Set("root_disk.storage", strconv.Quote(storage)).Converge()
					} else {
						disk = "disks.scsi0"
						r = vmOn(t, r.Sim, "running", strconv.FormatBool(state == "running"), disk, fmt.Sprintf(`{ storage = %q, format = %q, size = "10M" }`, storage, format))
						r.Set(disk+".format", "null")
					}
					if r.Set(disk+".storage", strconv.Quote(to)); state != "running" && slices.Contains(noWay, from+" "+to) {
						r.Set("node", `"pve2"`).Refused("cannot go to pve2", to, "storage that both nodes have")
						return
					}
					expectMigration(t, r, state == "container")
				})
			}
		}
	}
}

func TestARunningVMsDiskMovesToAStorageThatRoundsItsSize(t *testing.T) {
	t.Parallel()
	r := vmOn(t, mixedCluster(t), "disks.scsi0", `{ storage = "dir", size = "10M" }`)
	data := r.Mark()
	r.Set("disks.scsi0.storage", `"thin"`).Converge()
	r.ExpectData(data)
	if g := r.Server(); g.Boots != 1 || !strings.HasPrefix(g.Config["scsi0"], "thin:") {
		t.Errorf("it has booted %d times, and has %s", g.Boots, g.Config["scsi0"])
	}
}

// A live migration spells out each disk's format. Sent again for a converted disk, that would have QEMU read qcow2 as raw.
func TestTheFormatThatAMigrationWroteDoesNotOutliveAConversion(t *testing.T) {
	t.Parallel()
	r := vmOn(t, mixedCluster(t), "disks.scsi0", `{ storage = "thin", size = "8M" }`, "allow_restart", "false")
	expectMigration(t, r, false)
	r.Set("disks.scsi0.cache", `"writeback"`).Converge()
	r.Set("disks.scsi0.storage", `"dir"`).Set("disks.scsi0.format", `"qcow2"`).Converge()
	if pending := r.Server().Pending["scsi0"]; !strings.Contains(pending, ".qcow2,") || strings.Contains(pending, "format=raw") {
		t.Errorf("scsi0 is to become %q", pending)
	}
}

func TestVolumesThatTheConfigurationDoesNotNameMigrateToo(t *testing.T) {
	t.Parallel()
	detached := func(storage string) *engine.Resource {
		r := vmOn(t, mixedCluster(t), "disks.scsi0", `{ storage = "thin", size = "8M" }`, "disks.scsi1", fmt.Sprintf(`{ storage = %q, format = "qcow2", size = "8M" }`, storage))
		r.Set("disks.scsi1", "null").Set("running", "false").Converge()
		return r
	}
	detached("dir-here").Set("node", `"pve2"`).Refused(`node pve2 has no storage "dir-here"`, "unused0")

	// The detached volume stays on its storage, though the disk beside it leaves that for one without its format.
	r := detached("dir")
	r.Set("disks.scsi0.storage", `"dir"`).Set("running", "true").Converge()
	expectMigration(t, r.Set("disks.scsi0.storage", `"thin"`), false)
	if unused := r.Server().Config["unused0"]; !strings.HasPrefix(unused, "dir:") {
		t.Errorf("the detached volume is %s", unused)
	}

	// Proxmox's cloud-init drive is qcow2 on a directory, and is never converted.
	r = vmOn(t, mixedCluster(t), "disks.scsi0", `{ storage = "dir-here", size = "8M" }`, "cloud_init", `{ user = "a" }`)
	r.Set("disks.scsi0.storage", `"thin-there"`).Set("node", `"pve2"`).Refused("ide2", "cannot go to pve2", "qcow2")
}

func TestADiskThatIsToStayOnItsStorageNeedsItOnTheOtherNode(t *testing.T) {
	t.Parallel()
	r := vmOn(t, mixedCluster(t), "disks.scsi0", `{ storage = "thin-here", size = "8M" }`, "disks.scsi1", `{ storage = "thin-here", size = "8M" }`)
	r.Set("disks.scsi0.storage", `"thin-there"`).Set("node", `"pve2"`).Refused(`node pve2 has no storage "thin-here"`, "scsi1")
	expectMigration(t, r.Set("disks.scsi1.storage", "null"), false)
}

func TestLocalSnapshotsTravelOnlyWhereProxmoxCanSendThem(t *testing.T) {
	t.Parallel()
	snapshot := func(r *engine.Resource) *engine.Resource {
		byHand(t, r, "POST", "snapshot", pvesim.Params{"snapname": "before"})
		return r
	}
	disk := func(entry string) *engine.Resource { return snapshot(vmOn(t, mixedCluster(t), "disks.scsi0", entry)) }
	disk(`{ storage = "thin", size = "8M" }`).Set("node", `"pve2"`).Refused("snapshot before", "cannot go to pve2", "Delete")
	expectMigration(t, disk(`{ storage = "shared", format = "qcow2", size = "8M" }`), false)
	expectMigration(t, disk(`{ storage = "zfs", size = "8M" }`), true)
	if plan := expectMigration(t, disk(`{ storage = "dir", format = "qcow2", size = "8M" }`), true); !plan.Says("snapshot before") {
		t.Errorf("the plan gives no reason: %v", plan.Problems)
	}
	disk(`{ storage = "zfs", size = "8M" }`).Set("allow_restart", "false").Set("node", `"pve2"`).Refused("needs the guest off")

	// A snapshot also keeps what has left the guest since.
	r := snapshot(vmOn(t, mixedCluster(t), "running", "false", "cdroms.ide2", `{ file = "local:iso/tiny.iso" }`, "disks.scsi0", `{ storage = "zfs", size = "8M" }`))
	r.Set("cdroms.ide2", "null").Set("node", `"pve2"`).Refused("snapshot before", "local:iso/tiny.iso")

	box := engine.New(t, mixedCluster(t), container.Kind{}, baseContainer).Set("node", `"pve"`)
	box.Converge()
	snapshot(box).Set("node", `"pve2"`).Refused("snapshot before", "cannot go to pve2")
}

func TestAVMThatCannotMigrateLiveIsRestarted(t *testing.T) {
	t.Parallel()
	expectMigration(t, vmOn(t, mixedCluster(t), "disks.scsi0", `{ storage = "thin", size = "8M", read_only = true }`), true)
	expectMigration(t, vmOn(t, mixedCluster(t), "disks.scsi0", `{ storage = "shared", size = "8M", read_only = true }`), false)
	// It is off for another edit, so its qcow2 disk is not converted on the way.
	r := vmOn(t, mixedCluster(t), "disks.scsi0", `{ storage = "dir", format = "qcow2", size = "8M" }`, "disks.sata0", `{ storage = "thin", size = "8M", on_remove = "delete" }`)
	expectMigration(t, r.Set("disks.sata0", "null").Set("disks.scsi0", `{ storage = "thin", size = "8M" }`), true)

	for target, restarts := range map[string]bool{"pve2": false, "pve3": true} {
		r := vmOn(t, mixedCluster(t), "disks.scsi0", `{ storage = "zfs", size = "8M" }`)
		r.Sim.MustCall(t, "POST", "/cluster/replication", pvesim.Params{"id": fmt.Sprint(r.ID(), "-0"), "type": "local", "target": target})
		expectMigration(t, r, restarts)
	}
}

func TestAReplicatedVMGoesToTheNodeThatHasItsReplica(t *testing.T) {
	t.Parallel()
	r := vmOn(t, mixedCluster(t), "disks.scsi0", `{ storage = "zfs", size = "8M" }`)
	r.Sim.MustCall(t, "POST", "/cluster/replication", pvesim.Params{"id": fmt.Sprint(r.ID(), "-0"), "type": "local", "target": "pve3"})
	r.Set("node", "null").Set("nodes", `["pve2", "pve3"]`).Converge()
	if g := r.Server(); g.Node != "pve3" || g.Boots != 1 {
		t.Errorf("it is on %s, and has booted %d times", g.Node, g.Boots)
	}
}

func TestADiskThatTheGuestKeepsIsTakenOutBeforeTheMigration(t *testing.T) {
	t.Parallel()
	for _, keeps := range []bool{false, true} {
		r := vmOn(t, mixedCluster(t), "disks.scsi0", "{ storage = \"thin\", import_from = "+image+" }", "disks.scsi1", `{ storage = "thin", size = "8M" }`)
		r.Sim.SetBehaviour(r.ID(), pvesim.Behaviour{HoldsDevices: keeps})
		plan := r.Set("disks.scsi1", "null").Set("node", `"pve2"`).Converge()
		if g := r.Server(); g.Node != "pve2" || (g.Boots == 2) != keeps || !plan.Says("Restart: only if it does not release scsi1") {
			t.Errorf("it is on %s and has booted %d times, and the plan said %q", g.Node, g.Boots, plan.Actions())
		}
	}
}

// QEMU has closed the disk by the time that the guest refuses, and taking the removal back does not open it again.
func TestADiskThatIsWantedAgainAfterAFailedUnplugTakesARestart(t *testing.T) {
	t.Parallel()
	const disk = `{ storage = "thin", size = "8M" }`
	for _, node := range []string{"pve", "pve2"} {
		r := vmOn(t, mixedCluster(t), "disks.scsi0", "{ storage = \"thin\", import_from = "+image+" }", "disks.scsi1", disk)
		data := r.Mark()
		r.Sim.SetBehaviour(r.ID(), pvesim.Behaviour{HoldsDevices: true})
		_, _ = r.Sim.Call("POST", fmt.Sprintf("/nodes/pve/qemu/%d/config", r.ID()), pvesim.Params{"delete": "scsi1"}) // It stays pending.
		plan := r.Set("node", strconv.Quote(node)).Converge()
		r.ExpectData(data)
		if g := r.Server(); g.Node != node || g.Boots != 2 || !plan.Says("Restart: for disks.scsi1") {
			t.Errorf("it is on %s and has booted %d times, and the plan said %q", g.Node, g.Boots, plan.Actions())
		}
	}
}

func TestAFailedMigrationLeadsWithItsCauseAndLeavesNothing(t *testing.T) {
	t.Parallel()
	r := vmOn(t, mixedCluster(t), "disks.scsi0", `{ storage = "thin", size = "8M" }`, "nics.net0", `{ bridge = "vmbr0" }`)
	r.Sim.MustCall(t, "POST", "/nodes/pve2/storage/thin/content", pvesim.Params{"vmid": strconv.Itoa(r.ID()), "filename": fmt.Sprintf("vm-%d-disk-7", r.ID()), "size": "4M"})
	before := len(r.Sim.Disks())
	r.Sim.SetBehaviour(r.ID(), pvesim.Behaviour{StartError: "no such CPU"})
	err := r.TryApply(t.Context(), r.Set("node", `"pve2"`).Plan())
	if first, _, _ := strings.Cut(fmt.Sprint(err), "The task's log"); !strings.Contains(first, "no such CPU") {
		t.Errorf("got %v", err)
	}
	if now := r.Sim.Disks(); len(now) != before {
		t.Errorf("there were %d volumes, and are %v", before, now)
	}
}

func TestACloneEndsOnItsStorageWhereverItsSourceIs(t *testing.T) {
	t.Parallel()
	for _, from := range []string{"thin", "zfs", "dir", "shared"} {
		for _, to := range []string{"dir-there", "thin-there", "zfs-there", "thin"} {
			sim := mixedCluster(t)
			template := vmOn(t, sim, "template", "true", "disks.scsi0", fmt.Sprintf(`{ storage = %q, size = "8M" }`, from), "efi_disk", "{}", "cloud_init", "{}")
			clone := engine.New(t, sim, vm.Kind{}, fmt.Sprintf("node = \"pve2\"\nclone = { vm_id = %d, storage = %q }", template.ID(), to)).Set("cloud_init", "{}")
			data := template.Mark()
			clone.Converge()
			clone.ExpectData(data)
			engine.ExpectNoOrphans(t, sim)
			for _, key := range []string{"scsi0", "efidisk0", "ide2"} {
				if drive := clone.Server().Config[key]; !strings.HasPrefix(drive, to+":") {
					t.Errorf("from %s to %s it has %s in %s", from, to, drive, key)
				}
			}
		}
	}
}
