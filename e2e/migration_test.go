package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
)

// expectOnlyOn expects a guest on a node, with the volumes in these slots and no others anywhere.
func expectOnlyOn(t *testing.T, node string, g harness.Guest, slots ...string) {
	t.Helper()
	expectOn(node, g)
	g.ExpectVolumes(slots...)
	if nodes := slices.DeleteFunc(g.VolumeNodes(), func(other string) bool { return other == node }); len(nodes) > 0 {
		t.Errorf("guest %d has left volumes on %v", g.ID, nodes)
	}
}

func expectStorage(t *testing.T, g harness.Guest, storage string, slots ...string) {
	t.Helper()
	for _, slot := range slots {
		if volume := g.Volume(slot); !strings.HasPrefix(volume, storage+":") {
			t.Errorf("%s of guest %d is %s, want it on %s", slot, g.ID, volume, storage)
		}
	}
}

func TestAccClusterGuestsMigrateWithTheirDisks(t *testing.T) {
	e := harness.NewCluster(t)
	e.Config(webVM(`
	  memory = 128
	  disks = {
	    scsi0 = { storage = local.storage, import_from = local.image }
	    scsi1 = { storage = local.dir_storage, format = "qcow2", size = "10M" }
	    sata0 = { storage = local.shared_storage, size = "8M" }
	  }
	  cloud_init { storage = local.dir_storage }`) +
		namedContainer("box", 1, "os_template = local.os_template\nroot_disk {\nstorage = local.storage\nsize = \"64M\"\n}") +
		namedVM("off", 2, `
	  running = false
	  disks = {
	    virtio0 = { storage = local.dir_storage, format = "qcow2", size = "10M" }
	    virtio1 = { storage = local.storage, size = "8M" }
	  }`)).Apply()
	vm, ct, off := e.Guest(e.ID), e.Guest(e.ID+1), e.Guest(e.ID+2)
	live, stopped := vm.Mark("scsi1", "sata0"), off.Mark("virtio0", "virtio1")

	// qcow2 cannot be sent to a storage that has only raw, so those disks move once their VMs have arrived.
	plan := e.EditAll("local.node", "local.node2").EditAll(`local.dir_storage, format = "qcow2"`, "local.storage").
		Edit(`virtio1 = { storage = local.storage`, `virtio1 = { storage = local.shared_storage`).Plan()
	plan.ExpectPlannedAction(web, "migrate", "while it runs").ExpectPlannedAction(box, "restart").ExpectPlannedAction("proxmox_vm.off", "migrate", "while it is off")
	plan.Converge().ExpectPower(vm.ID)
	expectOnlyOn(t, e.Node2, vm, "scsi0", "scsi1", "sata0", "ide2")
	expectOnlyOn(t, e.Node2, ct, "rootfs")
	expectOnlyOn(t, e.Node2, off, "virtio0", "virtio1")
	expectStorage(t, vm, e.Storage, "scsi0", "scsi1")
	expectStorage(t, off, e.Storage, "virtio0")
	expectStorage(t, off, e.SharedStorage, "virtio1")
	vm.Status().Expect("status=running")
	ct.Status().Expect("status=running")
	vm.ExpectKept(live, "sata0")
	vm.ExpectCopied(live, "scsi1")
	off.ExpectCopied(stopped, "virtio0")
	off.ExpectCopied(stopped, "virtio1")
}

func TestAccClusterASnapshotOnALocalDiskIsDeletedOrStopsThePlan(t *testing.T) {
	e := harness.NewCluster(t)
	const snapshot = "resource \"proxmox_snapshot\" \"good\" {\nvm_id = proxmox_vm.web.vm_id\nname = \"good\"\n}\n"
	e.Config(stoppedVM(`disks = { scsi0 = { storage = local.storage, size = "8M" } }`) + snapshot).Apply()
	data := e.Guest(e.ID).Mark("scsi0")
	e.Edit("local.node", "local.node2").PlanFails("snapshot good", "cannot go to "+e.Node2, "Delete the snapshot")
	e.Edit(snapshot, "").Converge()
	expectOnlyOn(t, e.Node2, e.Guest(e.ID), "scsi0")
	e.Guest(e.ID).ExpectCopied(data, "scsi0")
}

func TestAccClusterAVMThatKeepsADiskRestartsBeforeItMigrates(t *testing.T) {
	e := harness.NewCluster(t)
	const second = `scsi1 = { storage = local.storage, size = "8M" }`
	e.Config(webVM(`
	  memory   = 128
	  wait_for = "agent"
	  agent    = true
	  timeouts { shutdown = "2s" }
	  disks = {
	    scsi0 = { storage = local.storage, import_from = local.image }
	    ` + second + `
	  }`)).Apply()
	vm := e.Guest(e.ID)
	data := vm.Mark("scsi1")
	vm.Post("/status/suspend") // Nothing in a paused VM answers the request to release a disk.
	e.Edit(second, "").Edit("local.node", "local.node2").Converge().ExpectWarning("may restart", "scsi1").ExpectPower(vm.ID, "shutdown", "start")
	expectOnlyOn(t, e.Node2, vm, "scsi0", "unused0")
	vm.ExpectCopied(harness.Marks{"unused0": data["scsi1"]}, "unused0")
}

func TestAccClusterClonesEndOnTheirNodeAndStorage(t *testing.T) {
	e := harness.NewCluster(t)
	local := e.CreateVM(e.ID+9, "scsi0="+e.Storage+":0.0078125", "ide2="+e.DirStorage+":cloudinit")
	shared := e.CreateVM(e.ID+8, "scsi0="+e.SharedStorage+":0.0078125")
	localData, sharedData := local.Mark("scsi0"), shared.Mark("scsi0")
	local.Post("/template")
	shared.Post("/template")
	only2 := fmt.Sprint("e2e-", e.ID)
	e.API.Post("/storage", "storage="+only2, "type=dir", "path=/var/tmp/"+only2, "content=images", "nodes="+e.Node2)
	t.Cleanup(func() {
		for id := e.ID; id < e.ID+2; id++ {
			if e.Guest(id).Exists() {
				e.Guest(id).Remove()
			}
		}
		e.API.Delete("/storage/" + only2)
	})
	clone := func(name string, offset, source int, line string) string {
		return namedVM(name, offset, fmt.Sprintf("running = false\nclone {\nvm_id = local.id + %d\n%s\n}", source, line))
	}
	e.Config(clone("local-only2", 0, 9, `storage = "`+only2+`"`)+clone("shared-only2", 1, 8, `storage = "`+only2+`"`)+
		clone("plain", 2, 9, "")+clone("linked", 3, 8, "full = false")).EditAll("local.node", "local.node2").Converge()

	for offset, storage := range []string{only2, only2, e.Storage, e.SharedStorage} {
		expectOn(e.Node2, e.Guest(e.ID+offset))
		expectStorage(t, e.Guest(e.ID+offset), storage, "scsi0")
	}
	e.Guest(e.ID).ExpectCopied(localData, "scsi0")
	e.Guest(e.ID+1).ExpectCopied(sharedData, "scsi0")
	e.Guest(e.ID+2).ExpectCopied(localData, "scsi0")
	expectOnlyOn(t, e.Node2, e.Guest(e.ID+2), "scsi0", "ide2")
}

func TestAccClusterAGuestStaysOnAnyOfItsNodes(t *testing.T) {
	e := harness.NewCluster(t)
	e.Config(stoppedVM(`disks = { scsi0 = { storage = local.storage, size = "8M" } }`)).Edit("node = local.node", "nodes = [local.node2, local.node3]").Apply()
	vm := e.Guest(e.ID)
	data, first, other := vm.Mark("scsi0"), vm.Row().Get("node"), e.Node2
	if first == e.Node2 {
		other = e.Node3
	} else if first != e.Node3 {
		t.Fatalf("it was put on %s", first)
	}
	vm.Post("/migrate", "target="+other)
	e.Apply().ExpectNoWrites()
	e.State(web).Expect("current_node=" + other)

	vm.Post("/migrate", "target="+e.Node)
	e.Converge().ExpectWarning("will migrate")
	if now := vm.Row().Get("node"); now == e.Node {
		t.Errorf("it has stayed on %s", now)
	}
	vm.ExpectCopied(data, "scsi0")
}
