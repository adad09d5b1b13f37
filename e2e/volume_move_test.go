package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
)

// movable puts the resources on local.host, and gives their volumes local.store.
func movable(host, store, resources string) string {
	return fmt.Sprintf("locals {\n  host = %s\n  store = %s\n}\n", host, store) +
		strings.NewReplacer("= local.node\n", "= local.host\n", `"1G"`, `"64M"`).Replace(resources)
}

func TestAccClusterVolumesMoveWithTheirVM(t *testing.T) {
	e := harness.NewCluster(t)
	goldenTemplate(e, "memory=128")
	resources := ownVolume("local.store") + strings.ReplaceAll(ownVolume("local.store"), `"data"`, `"logs"`) +
		runningVM(`disks = { `+dataDisk+`, scsi2 = { volume = proxmox_volume.logs.id, backup = false } }`)
	e.Config(movable("local.node", "local.storage", resources)).Apply()
	vm, owner := e.Guest(e.ID), e.Guest(e.ID+8)
	marks := vm.Mark("scsi1", "scsi2")
	expect := func(node, storage string) {
		t.Helper()
		vm.Row().Expect("node=" + node)
		vm.Status().Expect("status=running")
		vm.Expect("scsi1.0="+e.State(dataVolume).Get("id"), "scsi2.backup=0", "description=")
		vm.ExpectCopied(marks, "scsi1")
		vm.ExpectCopied(marks, "scsi2")
		if e.State(dataVolume).Expect("storage=" + storage); owner.Exists() || len(owner.Volumes()) != 2 {
			t.Fatalf("the owner is left, or has other volumes than the two: %v", owner.Volumes())
		}
	}

	plan := e.Config(movable("local.node2", "local.storage", resources)).Plan().ExpectPlannedAction(web, "Restart", "moving scsi1 and scsi2")
	plan.Converge().ExpectPower(e.ID, "shutdown", "start")
	expect(e.Node2, e.Storage)

	e.Config(movable("local.node", "local.dir_storage", resources)).Converge().ExpectWarning("will restart").ExpectPower(e.ID, "shutdown", "start")
	expect(e.Node, e.DirStorage)

	e.Config(movable("local.node", "local.shared_storage", resources)).Converge()
	expect(e.Node, e.SharedStorage)

	// From there the VM migrates live.
	e.Config(movable("local.node2", "local.shared_storage", resources)).Converge().ExpectNoWarning("restart").ExpectPower(e.ID)
	expect(e.Node2, e.SharedStorage)
}

func TestAccClusterAFileSystemMovesWithItsContainer(t *testing.T) {
	e := harness.NewCluster(t)
	resources := ownFileSystem("local.store") + boxContainer("wait_for = \"none\"\nprotection = true\nnics = { net0 = { bridge = local.bridge } }\n"+dataMount)
	e.Config(movable("local.node", "local.storage", resources)).Apply()
	ct := e.Guest(e.ID + 1)
	marks := ct.Mark("mp0")
	for _, to := range [][3]string{{"local.node2", "local.storage", e.Node2}, {"local.node2", "local.shared_storage", e.Node2}, {"local.node", "local.dir_storage", e.Node}} {
		e.Config(movable(to[0], to[1], resources)).Converge().ExpectWarning("will restart").ExpectPower(ct.ID, "shutdown", "start")
		ct.Row().Expect("node=" + to[2])
		ct.Expect("mp0.0="+e.State(dataVolume).Get("id"), "mp0.mp=/data", "unused0=", "protection=1")
		ct.ExpectCopied(marks, "mp0")
		expectOnlyVolume(t, e, 64*harness.MiB)
	}
}

func TestAccClusterAKilledMoveOfAVolumeIsFinished(t *testing.T) {
	e := harness.NewCluster(t)
	resources := ownVolume("local.store") + stoppedVM("disks = { "+dataDisk+" }")
	e.Config(movable("local.node", "local.storage", resources)).Apply()
	vm := e.Guest(e.ID)
	marks := vm.Mark("scsi1")

	// The copy has its new name by then, and the state still has the old one.
	gate := e.Hold(fmt.Sprintf("DELETE .*/qemu/%d$", e.ID+8))
	apply := e.Config(movable("local.node", "local.dir_storage", resources)).StartApply()
	gate.Wait(apply)
	apply.Kill()
	gate.Drop()
	check(t, os.RemoveAll(notesOf(t, e)))

	e.Config(movable("local.node2", "local.dir_storage", resources)).Converge().ExpectWarning("will be removed")
	vm.Row().Expect("node=" + e.Node2)
	vm.ExpectCopied(marks, "scsi1")
	expectOnlyVolume(t, e, 64*harness.MiB)
}

// notesOf returns the folder in which the provider has left notes on moves.
func notesOf(t *testing.T, e *harness.Env) (folder string) {
	check(t, filepath.WalkDir(e.Dir, func(path string, _ os.DirEntry, err error) error {
		if strings.HasPrefix(filepath.Base(path), "volume-moved-") {
			folder = filepath.Dir(path)
		}
		return err
	}))
	if folder == "" {
		t.Fatal("there is no note of a move")
	}
	return folder
}

func TestAMovedVolumeThatTheStateHasLostIsNeverMadeAgain(t *testing.T) {
	e := harness.NewCluster(t)
	e.Config(movable("local.node", "local.storage", ownVolume("local.store"))).Apply()
	before, err := os.ReadFile(filepath.Join(e.Dir, "terraform.tfstate"))
	check(t, err)
	e.Config(movable("local.node", "local.dir_storage", ownVolume("local.store"))).Apply()
	id, notes := e.State(dataVolume).Get("id"), notesOf(t, e)

	e.WriteFile("terraform.tfstate", string(before))
	e.ExpectEmptyPlan()
	check(t, os.RemoveAll(notes))
	e.PlanFails("may have become " + e.Node + "/" + id)
	e.Run("state", "rm", dataVolume).ExpectSuccess()
	e.Import(dataVolume, e.Node+"/"+id)
	e.ExpectEmptyPlan()
}

func TestMovingVolumesKeepsToMaxRestarts(t *testing.T) {
	e := harness.NewCluster(t)
	goldenTemplate(e)
	resources := "provider \"proxmox\" { max_restarts = 1 }\n" + ownVolume("local.store") + runningVM("disks = { "+dataDisk+" }") +
		strings.ReplaceAll(ownVolume("local.store")+namedVM("other", 1, cloneOfGolden+"disks = { "+dataDisk+" }"), "data", "logs")
	e.Config(movable("local.node", "local.storage", resources)).Apply()
	e.Config(movable("local.node2", "local.storage", resources)).PlanFails("would exceed max_restarts", "-target")
	e.Apply("-target=" + web).ExpectPower(e.ID + 1)
	e.Converge().ExpectPower(e.ID)
}

func TestAccClusterReplicationNeverLeavesOutAVolumeUnasked(t *testing.T) {
	e := harness.NewCluster(t)
	const job = `resource "proxmox_replication_job" "web" {
	  vm_id   = proxmox_vm.web.vm_id
	  target  = local.node2
	  enabled = false
	}
	`
	skipping := ownVolume("local.storage") + stoppedVM("disks = { "+dataDisk+" }")
	e.Config(skipping+job).PlanFails("it would leave out scsi1", "replicate = false")
	e.Config(skipping).Apply()
	e.Config(skipping + job).PlanFails("it would leave out scsi1")
}

func TestAReplicatedGuestTakesNoVolumeThatWouldBeLeftOut(t *testing.T) {
	e := harness.NewCluster(t)
	e.API.Post("/storage", "storage=tank", "type=zfspool", "pool=rpool/data", "content=images")
	config := func(entry string) string {
		return ownVolume(`"tank"`) + stoppedVM(`disks = { scsi0 = { storage = "tank", size = "1G" }, `+entry+` }`) +
			"resource \"proxmox_replication_job\" \"web\" {\n  vm_id = proxmox_vm.web.vm_id\n  target = local.node2\n}\n"
	}
	e.Config(config("")).Apply()
	e.Config(config(dataDisk)).PlanFails("replication job", "would leave out scsi1")
	e.Config(config(`scsi1 = { volume = proxmox_volume.data.id, replicate = false }`)).Converge()
	e.Config(config(dataDisk)).PlanFails("would leave out scsi1")

	// What somebody else has done keeps nothing from being destroyed.
	e.Config(config(`scsi1 = { volume = proxmox_volume.data.id, replicate = false }`))
	e.Guest(e.ID).Set("scsi1=" + e.State(dataVolume).Get("id"))
	e.Destroy()
}
