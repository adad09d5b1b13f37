package engine_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/internal/pve"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// forEachKind runs a test on a guest 100 named web that is not applied yet, in a cluster of two nodes.
func forEachKind(t *testing.T, test func(t *testing.T, r *engine.Resource)) {
	t.Parallel()
	for name := range kinds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, web(t, quick(t, 2), name))
		})
	}
}

func web(t *testing.T, sim *pvesim.Sim, kind string) *engine.Resource {
	return engine.New(t, sim, kinds[kind].kind, kinds[kind].base).Set("name", `"web"`).Set("vm_id", "100")
}

func isVM(r *engine.Resource) bool { return r.Kind.Traits().Type == pve.QEMU }

// slotOf names a data disk's slot.
func slotOf(r *engine.Resource, number int) string {
	if isVM(r) {
		return fmt.Sprint("scsi", number)
	}
	return fmt.Sprint("mp", number)
}

// addDisk gives the configuration a data disk with these attributes.
func addDisk(r *engine.Resource, number int, attributes string) *engine.Resource {
	if !isVM(r) {
		attributes += fmt.Sprintf(`, path = "/%d"`, number)
	}
	return r.Set(r.Kind.Traits().DiskMap+"."+slotOf(r, number), "{"+attributes+"}")
}

func archives(sim *pvesim.Sim) (ids []string) {
	for _, volume := range sim.Volumes() {
		if volume.Content == "backup" {
			ids = append(ids, volume.ID)
		}
	}
	return ids
}

// backUp takes a backup by hand, and returns its id.
func backUp(t *testing.T, r *engine.Resource, storage string) string {
	t.Helper()
	before := archives(r.Sim)
	r.Sim.MustCall(t, "POST", "/nodes/"+r.Server().Node+"/vzdump", pvesim.Params{"vmid": fmt.Sprint(r.ID()), "storage": storage})
	return slices.DeleteFunc(archives(r.Sim), func(id string) bool { return slices.Contains(before, id) })[0]
}

// restored returns a second resource, which is made from an archive.
func restored(t *testing.T, r *engine.Resource, archive, more string) *engine.Resource {
	return engine.New(t, r.Sim, r.Kind, fmt.Sprintf("restore = { archive = %q }\n%s", archive, more))
}

// fromArchive makes a resource's configuration one that restores it.
func fromArchive(r *engine.Resource, archive string) *engine.Resource {
	return r.Set("os_template", "null").Set("restore.archive", fmt.Sprintf("%q", archive))
}

func destroy(t *testing.T, r *engine.Resource) {
	t.Helper()
	if err := r.TryDestroy(context.Background()); err != nil {
		t.Fatalf("destroy: %v", err)
	}
}

// identity has a guest's UUID and MAC address.
func identity(g pvesim.Guest) string { return g.Config["smbios1"] + g.Config["net0"] }

func expectSays(t *testing.T, said string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(said, word) {
			t.Fatalf("want %q in: %s", word, said)
		}
	}
}

func TestARestoredCopyHasTheDataAndItsOwnAddresses(t *testing.T) {
	forEachKind(t, func(t *testing.T, r *engine.Resource) {
		addDisk(r, 1, `storage = "data", size = "1G"`).Set("protection", "true").Set("description", `"50%: zwölf\nlines"`).Set("memory", "768").Converge()
		data, original := r.Mark(), r.Server()

		copied := restored(t, r, backUp(t, r, "local"), `cores = 2`)
		copied.Converge()
		copied.ExpectData(data)
		r.ExpectData(data)
		g := copied.Server()
		if g.ID == original.ID || g.Config["net0"] == original.Config["net0"] || isVM(r) && g.Config["smbios1"] == original.Config["smbios1"] {
			t.Fatalf("the copy is %v beside %v", g.Config, original.Config)
		}
		for _, fact := range []string{"memory=768", "cores=2", slotOf(r, 1) + "~data:"} {
			expectServer(t, g, fact, true)
		}
		if g.Config["protection"] == "1" || g.Config["description"] != original.Config["description"] || !g.Running {
			t.Fatalf("the copy is %v", g)
		}
		engine.ExpectNoOrphans(t, r.Sim)
	})
}

func TestOnlyAGuestThatIsGoneGivesItsAddressesToItsBackup(t *testing.T) {
	forEachKind(t, func(t *testing.T, r *engine.Resource) {
		r.Converge()
		archive, original := backUp(t, r, "local"), identity(r.Server())

		restored(t, r, archive, `vm_id = 100, name = "other"`).Refused("id 100 belongs to another guest")
		twin := restored(t, r, archive, "vm_id = 200").Set("restore.unique", "false")
		expectSays(t, fmt.Sprint(twin.TryApply(t.Context(), twin.Plan())), "same MAC addresses as guest 100")

		destroy(t, r)
		for config, same := range map[string]bool{"vm_id = 100": true, "vm_id = 200": false} {
			for _, unique := range []string{"null", "true", "false"} {
				again := restored(t, r, archive, config).Set("restore.unique", unique)
				again.Converge()
				if kept := identity(again.Server()) == original; kept != (unique == "false" || unique == "null" && same) {
					t.Errorf("with %s and unique = %s, it has %s, and had %s", config, unique, identity(again.Server()), original)
				}
				destroy(t, again)
			}
		}
	})
}

func TestARestorePutsEachDiskOnItsStorage(t *testing.T) {
	forEachKind(t, func(t *testing.T, r *engine.Resource) {
		r.Sim.MustCall(t, "POST", "/storage", pvesim.Params{"storage": "old", "type": "dir", "path": "/old", "content": "images,rootdir", "nodes": "pve"})
		addDisk(addDisk(r, 1, `storage = "old", size = "1G"`), 2, `storage = "data", size = "1G"`).Converge()
		data, archive := r.Mark(), backUp(t, r, "shared")

		copied := restored(t, r, archive, `node = "pve2"`)
		expectSays(t, fmt.Sprint(copied.TryApply(t.Context(), copied.Plan())), slotOf(r, 1)+" needs another storage", "restore.storage")

		addDisk(copied.Set("restore.storage", `"shared"`), 2, `storage = "local-lvm", size = "512M"`).Refused("cannot be 512M, as its source is 1G")
		addDisk(copied, 2, `storage = "local-lvm", size = "2G"`).Converge()
		copied.ExpectData(data)
		for key, volume := range engine.Volumes(copied.Server()) {
			if want := map[bool]string{true: "local-lvm:", false: "shared:"}[key == slotOf(r, 2)]; !strings.HasPrefix(volume, want) {
				t.Errorf("%s holds %s, want it on %s", key, volume, want)
			}
		}
		engine.ExpectNoOrphans(t, r.Sim)
	})
}

func TestARestoreGoesToTheNodeThatHasItsArchive(t *testing.T) {
	forEachKind(t, func(t *testing.T, r *engine.Resource) {
		r.Set("node", `"pve2"`).Converge()
		archive := backUp(t, r, "local")
		expectSays(t, restored(t, r, archive, `node = "pve"`).Plan().Problems.Error(), "cannot read "+archive+" on pve", "another node")

		copied := restored(t, r, archive, "")
		if copied.Converge(); copied.Server().Node != "pve2" {
			t.Fatalf("it is on %s", copied.Server().Node)
		}
		other := map[bool]string{true: "container", false: "vm"}[isVM(r)]
		engine.New(t, r.Sim, kinds[other].kind, fmt.Sprintf(`node = "pve2", restore = { archive = %q }`, archive)).Refused("is no backup of a")
	})
}

func TestARestoreNamesWhatItsBackupLeftOut(t *testing.T) {
	forEachKind(t, func(t *testing.T, r *engine.Resource) {
		lendVolumes(t, r.Sim)
		lent := map[bool]string{true: `"local-lvm:vm-900-disk-`, false: `"local-lvm:vm-901-disk-`}[isVM(r)]
		addDisk(addDisk(r, 1, `size = "1G", backup = false`), 2, `size = "1G", backup = false`)
		addDisk(r, 3, `backup = true, volume = `+lent+`1"`).Converge()
		data, archive := r.Mark(), backUp(t, r, "local")
		destroy(t, r)

		fromArchive(r, archive).Set(r.Kind.Traits().DiskMap+"."+slotOf(r, 1), "null")
		expectSays(t, r.Converge().Problems.Error(), "restored without "+slotOf(r, 1), "blank volume in "+slotOf(r, 2), "backup's copy of "+slotOf(r, 3)+" detached")
		volumes := engine.Volumes(r.Server())
		if volumes[slotOf(r, 1)] != "" || r.Sim.Marker(volumes[slotOf(r, 2)]) != "" || `"`+volumes[slotOf(r, 3)] != lent+"1" {
			t.Fatalf("it has %v", volumes)
		}
		r.ExpectData(map[string]string{slotOf(r, 3): data[slotOf(r, 3)], "unused0": data[slotOf(r, 3)]})
	})
}

func TestAMoveThatTheBackupHasSeenIsNotMadeAgain(t *testing.T) {
	forEachKind(t, func(t *testing.T, r *engine.Resource) {
		addDisk(addDisk(r, 1, `size = "1G"`), 2, `size = "1G"`).Converge()
		addDisk(addDisk(r, 1, `moved_from = "`+slotOf(r, 2)+`"`), 2, `moved_from = "`+slotOf(r, 1)+`"`).Converge()
		data, archive := r.Mark(), backUp(t, r, "local")
		destroy(t, r)
		fromArchive(r, archive).Converge()
		r.ExpectData(data)
	})
}

func TestAnArchiveCountsOnlyAtCreation(t *testing.T) {
	forEachKind(t, func(t *testing.T, r *engine.Resource) {
		r.Sim.MustCall(t, "POST", "/storage", pvesim.Params{"storage": "pbs", "type": "pbs", "server": "192.0.2.3", "datastore": "main", "username": "ops@pbs", "password": "secret", "content": "backup"})
		r.Converge()
		first := backUp(t, r, "local")
		old, second := r.Mark(), backUp(t, r, "pbs")
		destroy(t, r)
		fromArchive(r, first).Converge()

		r.Sim.MustCall(t, "DELETE", "/nodes/pve/storage/local/content/"+first, nil)
		if plan := r.Set("replace_on", `["source"]`).Converge(); plan.Action != engine.Update || len(plan.Problems) > 0 {
			t.Fatalf("with the archive pruned, the plan is %s: %v", plan.Action, plan.Problems)
		}
		now := r.Mark()
		fromArchive(r, strings.Replace(first, "-100-", "-101-", 1)).Refused("cannot read", "would be destroyed before")
		expectSays(t, fromArchive(r, second).Set("replace_on", "null").Plan().Problems.Error(), "restore.archive does not reach the guest")
		r.ExpectData(now)

		if plan := r.Set("replace_on", `["source"]`).Converge(); plan.Action != engine.Replace {
			t.Fatalf("the plan is %s", plan.Action)
		}
		r.ExpectData(old)
	})
}

func TestATemplateIsRestoredAsOneOnlyIfThatIsWritten(t *testing.T) {
	forEachKind(t, func(t *testing.T, r *engine.Resource) {
		r.Set("template", "true").Converge()
		data, archive := r.Mark(), backUp(t, r, "local")

		template := restored(t, r, archive, "template = true")
		template.Converge()
		template.ExpectData(data)
		expectServer(t, template.Server(), "template=1", true)

		if plain := restored(t, r, archive, `name = "plain"`); !isVM(r) {
			plain.Refused("its backup is of a template", "template = true")
		} else if plain.Converge(); !plain.Server().Running {
			t.Fatalf("it is %v", plain.Server())
		}
	})
}

func TestWhatOnlyRootCanRestoreIsKnownInThePlan(t *testing.T) {
	forEachKind(t, func(t *testing.T, r *engine.Resource) {
		r.Root = true
		if isVM(r) {
			r.Set("usb_devices.usb0.host", `"046d:c52b"`).Converge()
			copied := restored(t, r, backUp(t, r, "local"), "")
			copied.Refused("only root@pam can restore", "usb0")
			copied.Root = true
			copied.Converge()
			return
		}
		addDisk(r, 1, `volume = "/srv/media"`).Set("features.nesting", "true").Converge()
		copied := restored(t, r, backUp(t, r, "local"), "unprivileged = false")
		expectSays(t, copied.Converge().Problems.Error(), "restored without mp1", "/srv/media", "without its features")
		if config := copied.Server().Config; config["unprivileged"] == "1" || config["mp1"] != "" {
			t.Fatalf("it has %v", config)
		}
	})
}

func TestARestoreChecksWhatTheGuestInheritsBeforeItStarts(t *testing.T) {
	t.Parallel()
	r := web(t, quick(t, 1), "vm").Set("cdroms.ide0.file", `"local:iso/tiny.iso"`)
	r.Converge()
	archive := backUp(t, r, "local")
	r.Sim.MustCall(t, "DELETE", "/nodes/pve/storage/local/content/local:iso/tiny.iso", nil)

	copied := restored(t, r, archive, "")
	expectSays(t, copied.Plan().Problems.Error(), "no file local:iso/tiny.iso")
	copied.Set("absent_devices", `["ide0"]`).Converge()
}

func TestAnEFIDiskThatWasNotBackedUpIsNotTheOriginals(t *testing.T) {
	t.Parallel()
	r := web(t, quick(t, 1), "vm").Set("efi_disk", `{ storage = "data" }`)
	r.Converge()
	archive := backUp(t, r, "local")

	copied := restored(t, r, archive, "")
	copied.Converge()
	destroy(t, r)
	again := restored(t, r, archive, "vm_id = 100")
	again.Converge()
	for _, g := range []pvesim.Guest{copied.Server(), again.Server()} {
		if keys := slices.Collect(maps.Keys(engine.Volumes(g))); len(keys) != 1 {
			t.Errorf("guest %d has %v", g.ID, g.Config)
		}
	}
}

func TestAKilledRestoreMakesOneEFIDisk(t *testing.T) {
	t.Parallel()
	for writes := 1; ; writes++ {
		r := web(t, quick(t, 1), "vm").Set("efi_disk", `{ storage = "data" }`).Set("running", "false")
		r.Converge()
		archive := backUp(t, r, "local")
		destroy(t, r)
		killAfter(fromArchive(r, archive), writes)
		if g, _ := r.Sim.Guest(100); g.Config["description"] == "" { // Its creation has ended.
			return
		}
		if r.Converge(); len(engine.Volumes(r.Server())) != 2 {
			t.Fatalf("after a kill at write %d it has %v", writes, r.Server().Config)
		}
		engine.ExpectNoOrphans(t, r.Sim)
	}
}

func TestOnlyARestoredCopyRunsFirstBootAgain(t *testing.T) {
	for name, seed := range map[string]string{"disk": seedDisk, "image": seedImage} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := web(t, quick(t, 1), "vm").Set("cloud_init", seed).Set("cloud_init.password", `"secret"`).Set("cloud_init.rerun_on_change", "true")
			r.Converge()
			archive, instance := backUp(t, r, "local"), seedInstance(r.Server())

			copied := restored(t, r, archive, "cloud_init = "+seed)
			if plan := copied.Converge(); !plan.Says("will run first boot again") || seedInstance(copied.Server()) == instance {
				t.Fatalf("the copy has the instance %s after the plan %v", instance, plan.Problems)
			}
			destroy(t, r)
			bare := restored(t, r, archive, `name = "bare"`)
			if plan := bare.Converge(); !plan.Says(map[string]string{"disk": "keeps the cloud-init image", "image": "without its cloud-init image"}[name]) {
				t.Fatalf("without a block, the plan says %v", plan.Problems)
			}
			destroy(t, bare)
			if plan := fromArchive(r, archive).Converge(); plan.Says("first boot") || seedInstance(r.Server()) != instance {
				t.Fatalf("the original has the instance %s, and had %s; the plan says %v", seedInstance(r.Server()), instance, plan.Problems)
			}
			engine.ExpectNoOrphans(t, r.Sim)
		})
	}
}

func TestAFailedRestoreLeavesNothing(t *testing.T) {
	forEachKind(t, func(t *testing.T, r *engine.Resource) {
		r.Converge()
		data, archive := r.Mark(), backUp(t, r, "local")
		task := map[bool]string{true: "qmrestore", false: "vzrestore"}[isVM(r)]

		for _, config := range []string{"vm_id = 200", `name = "copy"`, ""} {
			copied := restored(t, r, archive, config)
			r.Sim.FailTask(task, "no space left on device")
			expectSays(t, fmt.Sprint(copied.TryApply(t.Context(), copied.Plan())), "no space left")
			if guests := r.Sim.Guests(); len(guests) != 1 || !copied.State.IsNull() {
				t.Fatalf("with %s there are %v", config, guests)
			}

			// Nobody sees this one fail, and the next apply has only the cluster to go by.
			r.Sim.FailTask(task, "no space left on device")
			killAfter(copied, 1)
			copied.Elsewhere().Converge()
			copied.ExpectData(data)
			destroy(t, copied)

			killAfter(copied, 1)
			copied.Elsewhere().Converge()
			if guests := r.Sim.Guests(); len(guests) != 2 {
				t.Fatalf("with %s there are %v", config, guests)
			}
			destroy(t, copied)
			engine.ExpectNoOrphans(t, r.Sim)
		}
	})
}

func TestARestoreThatOutlastsItsRunIsNotMadeTwice(t *testing.T) {
	for _, fault := range []string{"kill", "interrupt"} {
		for _, id := range []string{"200", "null"} {
			t.Run(fault+"/"+id, func(t *testing.T) {
				t.Parallel()
				r := web(t, pvesim.InProcess(t, pvesim.Options{TimeScale: 0.0002, CopyDuration: 300 * time.Millisecond}), "vm").Set("running", "false")
				r.Converge()
				data := r.Mark()
				copied := restored(t, r, backUp(t, r, "local"), `name = "copy"`).Set("vm_id", id)

				plan, run := copied.Plan(), copied
				if fault == "kill" {
					run = copied.Fork()
				}
				ctx, cancel := context.WithCancel(t.Context())
				r.Sim.Inject(pvesim.Fault{Kind: pvesim.FailBefore, Message: "gone", Path: "qmrestore", Do: cancel})
				if err := run.TryApply(ctx, plan); err == nil {
					t.Fatal("the apply was not cut short")
				}
				copied.Elsewhere().Converge()
				copied.ExpectData(data)
				if guests := r.Sim.Guests(); len(guests) != 2 {
					t.Fatalf("there are %v", guests)
				}
				engine.ExpectNoOrphans(t, r.Sim)
			})
		}
	}
}

func TestALoginOfOnePoolRestoresAndHearsOfTheEmptyVMThatItCannotRemove(t *testing.T) {
	t.Parallel()
	r := web(t, quick(t, 1), "vm").Set("pool", `"team"`)
	r.Sim.MustCall(t, "POST", "/pools", pvesim.Params{"poolid": "team"})
	r.Converge()
	data, copied := r.Mark(), restored(t, r, backUp(t, r, "local"), `pool = "team"`)
	copied.LogIn(r.Sim.NewToken(t, "team", map[string]string{"/pool/team": "PVEVMAdmin,PVEPoolUser", "/storage": "PVEDatastoreUser", "/sdn": "PVESDNUser"}))

	r.Sim.FailTask("qmrestore", "no space left on device")
	expectSays(t, fmt.Sprint(copied.TryApply(t.Context(), copied.Plan())), "no space left", "has left the empty VM 101")
	copied.Converge()
	copied.ExpectData(data)
}

func TestAGuestIsNotReplacedByABackupThatItsLoginWouldLoseWithIt(t *testing.T) {
	t.Parallel()
	r := web(t, quick(t, 1), "vm").Set("pool", `"team"`).Set("replace_on", `["source"]`)
	r.Sim.MustCall(t, "POST", "/pools", pvesim.Params{"poolid": "team"})
	r.Converge()
	r.LogIn(r.Sim.NewToken(t, "team", map[string]string{"/pool/team": "PVEVMAdmin,PVEPoolUser", "/storage": "PVEDatastoreUser", "/sdn": "PVESDNUser"}))
	fromArchive(r, backUp(t, r, "local")).Refused("lacks VM.Backup on /vms", "would be destroyed before")
}

func TestARestoreIsPlannedBeforeItsArchiveIsKnown(t *testing.T) {
	forEachKind(t, func(t *testing.T, r *engine.Resource) {
		addDisk(r, 1, `size = "1G"`).Converge()
		copied := addDisk(restored(t, r, backUp(t, r, "local"), "vm_id = 200"), 1, `storage = "data"`)
		for _, path := range []string{"restore.archive", "vm_id", r.Kind.Traits().DiskMap + "." + slotOf(r, 1) + ".storage"} {
			if early := copied.PlanUnknown(copied.Plan(), path); len(early.Problems) > 0 {
				t.Errorf("without %s the plan says %v", path, early.Problems)
			}
		}
	})
}

func TestTheEmptyVMOfAnAdminsFailedRestoreIsLeftAlone(t *testing.T) {
	t.Parallel()
	r := web(t, quick(t, 1), "vm")
	r.Converge()
	archive := backUp(t, r, "local")
	r.Sim.FailTask("qmrestore", "no space left on device")
	if _, err := r.Sim.Call("POST", "/nodes/pve/qemu", pvesim.Params{"vmid": "200", "archive": archive}); err == nil {
		t.Fatal("the restore succeeded")
	}

	copied := restored(t, r, archive, "vm_id = 200")
	expectSays(t, fmt.Sprint(copied.TryApply(t.Context(), copied.Plan())), "id 200 belongs to another guest")
	copied.Set("vm_id", "null").Converge()
	if _, found := r.Sim.Guest(200); !found {
		t.Fatal("the admin's VM is gone")
	}
}

// restoreByHand overwrites the guest with a backup, or with "destroy" in params destroys it first.
func restoreByHand(t *testing.T, r *engine.Resource, archive string, params pvesim.Params) {
	t.Helper()
	path := fmt.Sprintf("/nodes/pve/%s", r.Kind.Traits().Type)
	request := pvesim.Params{"vmid": "100", "archive": archive, "force": "1"}
	if !isVM(r) {
		request = pvesim.Params{"vmid": "100", "ostemplate": archive, "restore": "1", "force": "1", "storage": "local-lvm"}
	}
	if g, _ := r.Sim.Guest(100); g.Running {
		r.Sim.MustCall(t, "POST", path+"/100/status/stop", nil)
	}
	if maps.Copy(request, params); request["destroy"] != "" {
		r.Sim.MustCall(t, "DELETE", path+"/100", nil)
		delete(request, "destroy")
	}
	r.Sim.MustCall(t, "POST", path, request)
}

func TestAGuestRestoredByHandIsStillTheSame(t *testing.T) {
	for name, params := range map[string]pvesim.Params{
		"overwritten": {}, "unique": {"unique": "1"}, "destroyed first": {"destroy": "1"}, "destroyed and unique": {"destroy": "1", "unique": "1"},
	} {
		t.Run(name, func(t *testing.T) {
			forEachKind(t, func(t *testing.T, r *engine.Resource) {
				// The disks are made in falling order, and one is named by its volume, so that a restore gives each another's name.
				r.Set("vm_id", "null").Set("running", "true")
				addDisk(r, 3, `size = "1G"`).Converge()
				addDisk(r, 2, `size = "1G"`).Converge()
				addDisk(addDisk(r, 1, `size = "1G"`), 3, fmt.Sprintf("volume = %q", engine.Volumes(r.Server())[slotOf(r, 3)])).Converge()
				data, archive := r.Mark(), backUp(t, r, "local")

				restoreByHand(t, r, archive, params)
				if plan := r.Converge(); plan.Action != engine.Update || len(plan.Actions()) > 0 || len(r.Sim.Guests()) != 1 {
					t.Fatalf("the plan is %s: %q, %v", plan.Action, plan.Actions(), plan.Problems)
				}
				r.ExpectData(data)
				destroy(t, r)
				if guests := r.Sim.Guests(); len(guests) > 0 {
					t.Fatalf("there are %v", guests)
				}
				engine.ExpectNoOrphans(t, r.Sim)
			})
		})
	}
}

func TestADiskThatARestoreByHandHasLostDoesNotTakeAnothers(t *testing.T) {
	t.Parallel()
	r := addDisk(web(t, quick(t, 1), "vm"), 1, `size = "1G", backup = false`)
	r.Converge()
	r.Sim.MustCall(t, "PUT", "/nodes/pve/qemu/100/config", pvesim.Params{"scsi2": "local-lvm:1"})
	data := r.Mark()

	restoreByHand(t, r, backUp(t, r, "local"), pvesim.Params{"destroy": "1"})
	r.Converge()
	r.ExpectData(map[string]string{"scsi0": data["scsi0"], "scsi1": "", "scsi2": data["scsi2"]})
}

func TestAnotherGuestsBackupUnderTheIDIsNeitherDestroyedNorDoubled(t *testing.T) {
	forEachKind(t, func(t *testing.T, r *engine.Resource) {
		r.Converge()
		earlier := backUp(t, r, "local")
		destroy(t, r)
		r.Set("vm_id", "null").Converge()

		restoreByHand(t, r, earlier, nil)
		r.Refused("restored from a backup that is not known to be of that guest", "import it again")
		if err := r.TryDestroy(t.Context()); err == nil || len(r.Sim.Guests()) != 1 {
			t.Fatalf("the destroy says %v, and leaves %v", err, r.Sim.Guests())
		}
		r.Import(100)
		r.Converge()
	})
}

func TestAContainerWithoutANICIsKnownByTheIDInItsBackup(t *testing.T) {
	for id, isOwn := range map[string]bool{"100": true, "200": false} {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			sim := quick(t, 1)
			r := web(t, sim, "container").Set("nics", "null")
			r.Converge()
			source := r
			if !isOwn {
				source = web(t, sim, "container").Set("nics", "null").Set("vm_id", id)
				source.Converge()
			}
			restoreByHand(t, r, backUp(t, source, "local"), pvesim.Params{"destroy": "1", "storage": map[bool]string{true: "local-lvm", false: "data"}[isOwn]})
			r.Refresh(r.NewRun(0))
			destroy(t, r)
			if _, stays := sim.Guest(100); stays == isOwn {
				t.Fatalf("there are %v", sim.Guests())
			}
		})
	}
}

func TestALoginThatCannotSeeARestoreByHandDoublesNothing(t *testing.T) {
	t.Parallel()
	r := web(t, quick(t, 1), "vm").Set("vm_id", "null")
	r.Converge()
	restoreByHand(t, r, backUp(t, r, "local"), pvesim.Params{"unique": "1"})
	r.LogIn(r.Sim.NewToken(t, "ops", map[string]string{"/": "PVEVMAdmin,PVEDatastoreUser,PVESDNUser"}))
	r.Refused("cannot see whether it was restored", "import it again")
}

func TestAGuestStaysInStateWhileItIsRestoredByHand(t *testing.T) {
	forEachKind(t, func(t *testing.T, r *engine.Resource) {
		r.Set("vm_id", "null").Set("running", "false").Converge()
		whole, bare := r.Server().Config, pvesim.Params{}
		for key := range whole {
			bare[key] = ""
		}
		maps.Copy(bare, map[bool]pvesim.Params{true: {"memory": "128"}, false: {"lock": "create"}}[isVM(r)])
		if err := r.Sim.SetConfig(100, bare); err != nil {
			t.Fatal(err)
		}
		if plan := r.Plan(); plan.Action != engine.None {
			t.Fatalf("the plan is %s", plan.Action)
		}
		expectSays(t, fmt.Sprint(r.TryDestroy(t.Context())), "a restore is under way or has failed")
	})
}
