package engine_test

import (
	"fmt"
	"slices"
	"testing"

	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// expectBackedUp expects the newest archive to bring back the data.
func expectBackedUp(t *testing.T, r *engine.Resource, data map[string]string) {
	t.Helper()
	all := archives(r.Sim)
	if len(all) == 0 {
		t.Fatal("there is no backup")
	}
	copied := restored(t, r, all[len(all)-1], `vm_id = 300, running = false`)
	copied.Converge()
	copied.ExpectData(data)
	if description := copied.Server().Config["description"]; description != "" {
		t.Fatalf("the backup brings back the description %q", description)
	}
	destroy(t, copied)
}

func TestAGuestIsBackedUpBeforeItIsDestroyed(t *testing.T) {
	forEachKind(t, func(t *testing.T, r *engine.Resource) {
		r.Sim.MustCall(t, "PUT", "/storage/local", pvesim.Params{"prune-backups": "keep-last=1"})
		addDisk(addDisk(r, 1, `size = "1G"`), 2, `size = "2G", backup = false`).Set("backup_before_destroy", `"local"`).Converge()
		earlier, data := backUp(t, r, "local"), r.Mark()
		delete(data, slotOf(r, 2))

		expectSays(t, r.PlanDestroy().Error(), "backed up to local", "leaves these out, and their data is lost:\n\n  "+slotOf(r, 2)+": local-lvm:vm-100-disk-2, 2G\n\n")
		destroy(t, r)
		if all := archives(r.Sim); len(all) != 2 || all[0] != earlier || len(r.Sim.Guests()) > 0 {
			t.Fatalf("there are the backups %q, and the guests %v", all, r.Sim.Guests())
		}
		expectBackedUp(t, r, data)
	})
}

func TestAGuestWhoseBackupFailsRunsOn(t *testing.T) {
	forEachKind(t, func(t *testing.T, r *engine.Resource) {
		r.Set("backup_before_destroy", `"local"`).Converge()
		data := r.Mark()

		r.Sim.FailTask("vzdump", "no space left on device")
		expectSays(t, fmt.Sprint(r.TryDestroy(t.Context())), "backup to local failed", "no space left", "remove backup_before_destroy")
		r.Sim.FailTask("vzdump", "no space left on device")
		expectSays(t, fmt.Sprint(r.TryApply(t.Context(), r.Set("vm_id", "200").Plan())), "backup to local failed")

		r.ExpectData(data)
		if g, plan := r.Server(), r.Set("vm_id", "100").Plan(); !g.Running || g.Kills > 0 || plan.Action != engine.None {
			t.Fatalf("the guest is %v, and the plan %s", g, plan.Action)
		}
	})
}

func TestAGuestThatIsBackedUpIsNotStoppedHard(t *testing.T) {
	t.Parallel()
	r := web(t, quick(t, 1), "vm").Set("backup_before_destroy", `"local"`)
	r.Converge()
	r.Sim.SetBehaviour(100, pvesim.Behaviour{IgnoresShutdown: true})
	expectSays(t, fmt.Sprint(r.TryDestroy(t.Context())), "was not stopped hard")
}

func TestTheNewConfigurationDecidesWhetherAReplacedGuestIsBackedUp(t *testing.T) {
	forEachKind(t, func(t *testing.T, r *engine.Resource) {
		r.Converge()
		data := r.Mark()
		expectSays(t, r.Set("backup_before_destroy", `"local"`).Set("vm_id", "200").Converge().Problems.Error(), "backed up to local")
		expectBackedUp(t, r, data)

		expectSays(t, r.Set("backup_before_destroy", "null").Set("vm_id", "201").Converge().Problems.Error(), "No backup is taken")
		if all := archives(r.Sim); len(all) != 1 {
			t.Fatalf("there are the backups %q", all)
		}
	})
}

func TestATaintedGuestIsBackedUpToo(t *testing.T) {
	forEachKind(t, func(t *testing.T, r *engine.Resource) {
		r.Sim.FailTask(map[bool]string{true: "qmstart", false: "vzstart"}[isVM(r)], "no memory")
		expectSays(t, fmt.Sprint(r.TryApply(t.Context(), r.Plan())), "no memory")
		data := r.Mark()
		if plan := r.Set("backup_before_destroy", `"local"`).Converge(); plan.Action != engine.Replace || !plan.Says("backed up to local") {
			t.Fatalf("the plan is %s: %v", plan.Action, plan.Problems)
		}
		expectBackedUp(t, r, data)
	})
}

// The CLI's destroy begins with a plan of the configuration, which it does not apply.
func TestABackupThatIsOnlyWrittenCountsForADestroy(t *testing.T) {
	forEachKind(t, func(t *testing.T, r *engine.Resource) {
		r.Converge()
		data := r.Mark()
		r.Set("backup_before_destroy", `"local"`).Plan()
		expectSays(t, r.PlanDestroy().Error(), "backed up to local", "has not been applied yet")
		destroy(t, r)
		expectBackedUp(t, r, data)
	})
}

func TestABackupThatCannotBeTakenIsKnownInThePlan(t *testing.T) {
	forEachKind(t, func(t *testing.T, r *engine.Resource) {
		r.Set("backup_before_destroy", `"data"`).Refused(`storage data does not take "backup" content`, "local and shared")
		expectSays(t, r.Set("backup_before_destroy", `"nas"`).Plan().Problems.Error(), `no storage "nas"`)
		r.Set("backup_before_destroy", `"shared"`).Converge()
		r.Set("backup_before_destroy", `"data"`).Refused(`does not take "backup" content`)
		r.Set("backup_before_destroy", `"shared"`).Plan()
		boots := r.Server().Boots

		refused := func(words ...string) {
			t.Helper()
			if problems := r.PlanDestroy(); problems.HasError() {
				t.Fatalf("the plan of a destroy fails: %v", problems)
			} else {
				expectSays(t, problems.Error(), words...)
			}
			expectSays(t, fmt.Sprint(r.TryDestroy(t.Context())), words...)
			r.Fork().Set("vm_id", "200").Refused(words...)
			if g := r.Server(); !g.Running || g.Boots != boots {
				t.Fatalf("the guest is %v", g)
			}
		}
		if err := r.Sim.SetStorageActive("pve", "shared", false); err != nil {
			t.Fatal(err)
		}
		refused("cannot be backed up to shared", "offline")
		if err := r.Sim.SetStorageActive("pve", "shared", true); err != nil {
			t.Fatal(err)
		}

		r.Sim.MustCall(t, "POST", "/access/roles", pvesim.Params{"roleid": "Builder", "privs": "VM.Allocate,VM.Audit,VM.PowerMgmt,VM.Config.CPU,VM.Config.Disk,VM.Config.HWType,VM.Config.Memory,VM.Config.Network,VM.Config.Options"})
		r.LogIn(r.Sim.NewToken(t, "builder", map[string]string{"/": "Builder,PVEDatastoreUser,PVESDNUser"}))
		refused("lacks VM.Backup on /vms/100")

		r.LogIn(r.Sim.NewToken(t, "ops", map[string]string{"/": "PVEVMAdmin,PVEDatastoreUser,PVESDNUser"}))
		r.Sim.MustCall(t, "PUT", "/storage/shared", pvesim.Params{"prune-backups": "keep-last=1,keep-daily=1"})
		earlier := []string{backUp(t, r, "shared"), backUp(t, r, "shared")}
		refused("keeps at most 2 backups", "Datastore.Allocate")

		r.Sim.MustCall(t, "DELETE", "/nodes/pve/storage/shared/content/"+earlier[0], nil)
		destroy(t, r)
		if all := archives(r.Sim); len(all) != 2 || !slices.Contains(all, earlier[1]) {
			t.Fatalf("there are the backups %q", all)
		}
	})
}
