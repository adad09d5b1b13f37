package e2e

import (
	"fmt"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/pvesim"
)

const (
	oldSeedSlot = "scsi30"
	repair      = "Make the cloud-init image in " + oldSeedSlot + " writable"
	qcow2Disk   = "memory = 128\nagent = true\ndisks = { scsi0 = { storage = local.dir_storage, format = \"qcow2\", import_from = local.image } }\nwait_for = \"agent\"\n"
)

// oldSeedVM has its seed where 0.1.0 put it.
func oldSeedVM(name string, n int, more string) string {
	return namedVM(name, n, qcow2Disk+more+"\n"+inline(fmt.Sprintf("slot = %q", oldSeedSlot)))
}

// lockSeed makes a running VM's seed read-only, as 0.1.0 attached it. It returns the seed's serial number, which holds the instance id.
func lockSeed(e *harness.Env, vm harness.Guest, slot string) (serial string) {
	vm.Set(slot + "=" + vm.Config().Get(slot) + ",ro=1")
	vm.Post("/status/stop")
	vm.Post("/status/start")
	e.Eventually("the guest has booted", func() bool {
		_, err := e.API.Try("POST", vm.Path()+"/agent/ping")
		return err == nil
	})
	return vm.Expect(slot + ".ro=1").Get(slot + ".serial")
}

func expectRepaired(vm harness.Guest, slot, serial string) {
	vm.Expect(slot+".ro=", slot+".serial="+serial, "unused0=")
	vm.ExpectPending()
	vm.ExpectVolumes("scsi0", slot)
}

func snapshotWhileRunning(e *harness.Env, vm harness.Guest) {
	vm.Post("/snapshot", "snapname=live")
	e.API.Delete(vm.Path() + "/snapshot/live")
}

func TestAccClusterAVMWithInlineDataIsSnapshottedAndMigratedLive(t *testing.T) {
	e := harness.NewCluster(t)
	vm := e.Guest(e.ID)
	e.Config(webVM(qcow2Disk + inline(""))).Apply()
	serial := vm.Config().Get(seedSlot + ".serial")
	snapshotWhileRunning(e, vm)

	e.Edit("local.node\n", "local.node2\n").Converge().ExpectPower(e.ID).ExpectNoWarning("first boot")
	expectOnlyOn(t, e.Node2, vm, "scsi0", seedSlot)
	vm.Expect(seedSlot + ".serial=" + serial)
}

func TestAccClusterReadOnlySeedsAreRepairedWithoutARestart(t *testing.T) {
	e := harness.NewCluster(t)
	stays, moves := e.Guest(e.ID), e.Guest(e.ID+1)
	moving := namedVM("moves", 1, qcow2Disk+inline(""))
	e.Config(oldSeedVM("web", 0, "protection = true") + moving).Apply()
	marks := stays.Mark(oldSeedSlot) // Nothing can write to it once it is read-only.
	serials := []string{lockSeed(e, stays, oldSeedSlot), lockSeed(e, moves, seedSlot)}

	plan := e.Config(oldSeedVM("web", 0, "protection = true") + strings.Replace(moving, "local.node\n", "local.node2\n", 1)).Plan()
	plan.ExpectPlannedAction(web, repair).ExpectNoWarning("will restart").ExpectNoWarning("will run first boot")
	plan.Converge().ExpectPower(stays.ID).ExpectPower(moves.ID)
	expectRepaired(stays, oldSeedSlot, serials[0])
	stays.ExpectKept(marks, oldSeedSlot)
	stays.Expect("protection=1")
	snapshotWhileRunning(e, stays)
	expectRepaired(moves, seedSlot, serials[1])
	expectOnlyOn(t, e.Node2, moves, "scsi0", seedSlot)
}

func TestSeedsOfGuestsThatHoldOnToTheirDisks(t *testing.T) {
	e := harness.NewCluster(t)
	scsi, virtio, fixed := e.Guest(e.ID), e.Guest(e.ID+1), e.Guest(e.ID+2)
	e.Config(oldSeedVM("web", 0, "") + namedVM("virtio", 1, qcow2Disk+inline("")) + oldSeedVM("fixed", 2, `hotplug = ["network"]`)).Apply()
	slots, serials := map[int]string{scsi.ID: oldSeedSlot, virtio.ID: seedSlot, fixed.ID: oldSeedSlot}, map[int]string{}
	for id, slot := range slots {
		serials[id] = lockSeed(e, e.Guest(id), slot)
		e.Sim().SetBehaviour(id, pvesim.Behaviour{HoldsDevices: true})
	}

	result := e.Converge().ExpectPower(scsi.ID).ExpectPower(virtio.ID).ExpectPower(fixed.ID)
	result.About(web).ExpectWarning("did not release", "through Proxmox").ExpectNoWarning("stays read-only")
	result.About("proxmox_vm.virtio").ExpectWarning("did not release", "stays read-only")
	expectRepaired(scsi, oldSeedSlot, serials[scsi.ID])
	virtio.ExpectPending(seedSlot)
	fixed.ExpectPending(oldSeedSlot)

	e.EditAll("local.node\n", "local.node2\n").Converge().ExpectPower(scsi.ID).ExpectPower(virtio.ID, "shutdown", "start").ExpectPower(fixed.ID, "shutdown", "start")
	for id, slot := range slots {
		expectRepaired(e.Guest(id), slot, serials[id])
		expectOnlyOn(t, e.Node2, e.Guest(id), "scsi0", slot)
	}
}

func TestARepairThatIsCutShortKeepsTheSeed(t *testing.T) {
	e := harness.New(t)
	vm := e.Guest(e.ID)
	e.Config(oldSeedVM("web", 0, "")).Apply()
	serial, marks := lockSeed(e, vm, oldSeedSlot), vm.Mark(oldSeedSlot)

	gate := e.HoldIf(func(r harness.Request) bool { return r.Params.Get(oldSeedSlot) != "" })
	apply := e.StartApply()
	gate.Wait(apply)
	apply.Kill()
	gate.Drop()
	vm.Expect(oldSeedSlot + "=")

	e.Sim().Inject(pvesim.Fault{Kind: pvesim.FailBefore, Message: "out of order", Match: func(r pvesim.Request) bool { return r.Params[oldSeedSlot] != "" }})
	e.ApplyFails("out of order")
	e.Converge().ExpectPower(e.ID).ExpectNoWarning("will run first boot")
	expectRepaired(vm, oldSeedSlot, serial)
	vm.ExpectKept(marks, oldSeedSlot)
}

func TestClonesOfATemplateWithAReadOnlySeedGetAWritableOne(t *testing.T) {
	e := harness.New(t)
	const serial = "cidataw2msc10aeb3d65"
	goldenTemplate(e, oldSeedSlot+"="+e.Storage+":0.004,ro=1,serial="+serial)
	e.Config(runningVM("")).Converge().ExpectPower(e.ID, "start")
	expectRepaired(e.Guest(e.ID), oldSeedSlot, serial)
}
