package e2e

import (
	"fmt"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
)

// withDisks declares a stopped webVM and boxContainer that have the same disks. Each is a slot's number and the entry's
// body, in which SLOT stands for scsi or mp.
func withDisks(disks map[int]string) string {
	var scsi, mp strings.Builder
	for n, body := range disks {
		fmt.Fprintf(&scsi, "scsi%d = { %s }\n", n, strings.ReplaceAll(body, "SLOT", "scsi"))
		fmt.Fprintf(&mp, "mp%d = { path = \"/data%[1]d\", %s }\n", n, strings.ReplaceAll(body, "SLOT", "mp"))
	}
	return stoppedVM("disks = {\n"+scsi.String()+"}") + boxContainer("running = false\nmounts = {\n"+mp.String()+"}")
}

func blank(size string) string { return `storage = local.storage, size = "` + size + `"` }

// A diskHolder is one of the guests of withDisks.
type diskHolder struct {
	harness.Guest
	address, bus string
	marks        harness.Marks
}

func (h diskHolder) slot(n int) string { return fmt.Sprint(h.bus, n) }

// markDisks marks the slots with these numbers in both guests of withDisks.
func markDisks(e *harness.Env, numbers ...int) []diskHolder {
	holders := []diskHolder{{Guest: e.Guest(e.ID), address: web, bus: "scsi"}, {Guest: e.Guest(e.ID + 1), address: box, bus: "mp"}}
	for i, h := range holders {
		var slots []string
		for _, n := range numbers {
			slots = append(slots, h.slot(n))
		}
		holders[i].marks = h.Mark(slots...)
	}
	return holders
}

func TestAccAddingAndDroppingDisksTouchesNoOtherSlot(t *testing.T) {
	e := harness.New(t)
	e.Config(withDisks(map[int]string{0: blank("1G"), 2: blank("3G")})).Apply()
	outer := markDisks(e, 0, 2)

	plan := e.Config(withDisks(map[int]string{0: blank("1G"), 1: blank("2G"), 2: blank("3G")})).Plan()
	if changed := fmt.Sprint(plan.Changed(web), plan.Changed(box)); changed != "[disks.scsi1] [mounts.mp1]" {
		t.Errorf("the plan changes %s", changed)
	}
	plan.Converge().ExpectNoWarning()
	middle := markDisks(e, 1)

	r := e.Config(withDisks(map[int]string{0: blank("1G"), 2: blank("3G"), 3: blank("4G")})).Converge()
	for i, h := range outer {
		r.About(h.address).ExpectWarning(h.slot(3), "blank", "moved_from")
		h.ExpectKept(h.marks, h.slot(0), h.slot(2))
		h.ExpectSize(h.slot(3), 4*harness.GiB)
		h.ExpectMoved(middle[i].marks, h.slot(1), "unused0")
	}
	e.Guest(e.ID).ExpectVolumes("scsi0", "scsi2", "scsi3", "unused0")
}

// remove-then-readd-disk
func TestAccARemovedDiskIsDetachedOrFreedAsThePlanSays(t *testing.T) {
	e := harness.New(t)
	e.Config(withDisks(map[int]string{0: blank("1G"), 1: blank("1G"), 2: blank("1G") + `, on_remove = "delete"`})).Apply()
	holders := markDisks(e, 0, 1)

	plan := e.Config(withDisks(map[int]string{0: blank("1G")})).Plan()
	plan.Converge()
	for _, h := range holders {
		plan.ExpectPlannedAction(h.address, "detach", h.slot(1)).ExpectPlannedAction(h.address, "delete", h.slot(2))
		h.Expect(h.slot(1)+"=", h.slot(2)+"=")
		h.ExpectMoved(h.marks, h.slot(1), "unused0")
	}
	vm, ct := e.Guest(e.ID), e.Guest(e.ID+1)
	vm.ExpectVolumes("scsi0", "unused0")
	ct.ExpectVolumes("rootfs", "mp0", "unused0")

	e.Config(withDisks(map[int]string{0: blank("1G"), 1: blank("5G"), 4: `volume = local.detached_SLOT`}) +
		fmt.Sprintf("locals {\n detached_scsi = %q\n detached_mp = %q\n}", vm.Volume("unused0"), ct.Volume("unused0"))).Converge()
	for _, h := range holders {
		h.ExpectSize(h.slot(1), 5*harness.GiB)
		h.ExpectMoved(h.marks, h.slot(1), h.slot(4))
		h.Expect("unused0=")
	}

	e.Destroy()
	vm.ExpectGone()
	ct.ExpectGone()
}

func TestAccMovedFromKeepsTheData(t *testing.T) {
	e := harness.New(t)
	e.Config(withDisks(map[int]string{0: blank("1G"), 1: blank("2G"), 2: blank("3G")})).Apply()
	holders := markDisks(e, 0, 1, 2)

	// The boot disk moves and grows, and the two others change places.
	e.Config(withDisks(map[int]string{
		5: blank("4G") + `, moved_from = "SLOT0"`, 1: blank("3G") + `, moved_from = "SLOT2"`, 2: blank("2G") + `, moved_from = "SLOT1"`,
	})).Converge().ExpectNoWarning("blank")
	expectMoved := func() {
		t.Helper()
		for _, h := range holders {
			h.ExpectMoved(h.marks, h.slot(0), h.slot(5))
			h.ExpectMoved(h.marks, h.slot(2), h.slot(1))
			h.ExpectMoved(h.marks, h.slot(1), h.slot(2))
			h.ExpectSize(h.slot(5), 4*harness.GiB)
			h.Expect(h.slot(0)+"=", "unused0=")
		}
	}
	expectMoved()
	e.Guest(e.ID).Expect("boot.order=scsi5")

	// A moved_from that has been applied moves nothing again, and a fresh guest has nothing to move.
	e.EditAll("running = false", "running = false\ndescription = \"later\"").Converge()
	expectMoved()
	e.Converge("-replace="+web, "-replace="+box)
	e.Guest(e.ID).ExpectVolumes("scsi1", "scsi2", "scsi5")
}

func TestAccTheBootDiskOfARunningVMMovesToAnotherBus(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	e.Config(runningVM("disks = { scsi0 = { discard = true } }")).Apply()
	vm := e.Guest(e.ID)
	marks := vm.Mark("scsi0")

	e.Edit("scsi0 = {", `virtio0 = { moved_from = "scsi0",`).Converge().ExpectWarning("will restart").ExpectPower(vm.ID, "shutdown", "start")
	vm.ExpectMoved(marks, "scsi0", "virtio0")
	vm.Expect("scsi0=", "virtio0.discard=on", "boot.order=virtio0")
}

// move-disk-live
func TestAccADiskChangesStorageAndFormatWhileItsVMRuns(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	e.Config(runningVM(`disks = { scsi0 = { storage = local.storage, size = "5G" } }`) + boxContainer("")).Apply()
	vm, ct := e.Guest(e.ID), e.Guest(e.ID+1)
	disk, root := vm.Mark("scsi0"), ct.Mark("rootfs")

	plan := e.EditAll("local.storage", "local.dir_storage").Edit(`"5G"`, `"6G", format = "raw"`).Edit(`"2G"`, `"3G"`).Plan()
	plan.ExpectPlannedAction(web, "move", "scsi0", e.DirStorage).ExpectPlannedAction(box, "restart")
	plan.Converge().ExpectPower(vm.ID).ExpectPower(ct.ID, "shutdown", "start")
	ct.ExpectCopied(root, "rootfs")
	ct.ExpectSize("rootfs", 3*harness.GiB)
	ct.ExpectVolumes("rootfs")

	e.Edit(`"raw"`, `"qcow2"`).Converge().ExpectWarning("qcow2").ExpectPower(vm.ID)
	vm.ExpectCopied(disk, "scsi0")
	vm.ExpectSize("scsi0", 6*harness.GiB)
	vm.ExpectVolumes("scsi0")
	if volume := vm.Volume("scsi0"); !strings.HasPrefix(volume, e.DirStorage+":") || !strings.HasSuffix(volume, ".qcow2") {
		t.Errorf("scsi0 is %s", volume)
	}
}

// grow-keeps-volume, move-disk-live, managed-template-linked-clone
func TestDisksOnZFSAndCeph(t *testing.T) {
	e := harness.New(t)
	e.API.Post("/storage", "storage=local-zfs", "type=zfspool", "pool=rpool/data", "content=images,rootdir")
	e.API.Post("/storage", "storage=ceph", "type=rbd", "pool=rbd", "content=images,rootdir")
	e.Config(namedVM("base", 9, `
	    template = true
	    disks    = { scsi0 = { storage = "local-zfs", size = "20G", import_from = local.image } }`) +
		namedContainer("base", 8, "template = true\nos_template = local.os_template\nroot_disk {\n storage = \"local-zfs\"\n size = \"20G\"\n}") +
		webVM("clone {\n vm_id = proxmox_vm.base.vm_id\n full = false\n}\n"+
			`disks = { scsi0 = { size = "21G" }, scsi1 = { storage = "local-lvm", size = "32G" } }`) +
		namedContainer("box", 1, "clone {\n vm_id = proxmox_container.base.vm_id\n full = false\n}\nroot_disk { size = \"21G\" }")).Converge()
	vm, ct := e.Guest(e.ID), e.Guest(e.ID+1)
	vm.Expect("scsi0.0=local-zfs:base-5009-disk-0/vm-5000-disk-0")
	ct.Expect("rootfs.0=local-zfs:basevol-5008-disk-0/subvol-5001-disk-0")
	disks, root := vm.Mark("scsi0", "scsi1"), ct.Mark("rootfs")

	e.EditAll("21G", "50G").Edit(`"local-lvm", size = "32G"`, `"ceph", size = "40G"`).Converge().ExpectPower(vm.ID).ExpectPower(ct.ID)
	vm.ExpectKept(disks, "scsi0")
	vm.ExpectCopied(disks, "scsi1")
	vm.Expect("scsi0.size=50G", "scsi1.size=40G", "scsi1.0=ceph:vm-5000-disk-0")
	vm.ExpectVolumes("scsi0", "scsi1")
	ct.ExpectKept(root, "rootfs")
	ct.ExpectSize("rootfs", 50*harness.GiB)

	e.Destroy()
	if left := e.Sim().Disks(); len(left) > 0 {
		t.Errorf("%d volumes are left", len(left))
	}
}

func TestAccALinkedCloneOnFileStorageSettles(t *testing.T) {
	e := harness.New(t)
	golden := e.CreateTemplate(e.ID+9, "scsi0="+e.DirStorage+":1,format=raw")
	e.Config(stoppedVM("clone {\n vm_id = local.id + 9\n full = false\n}\n" + `disks = { scsi0 = { size = "2G" } }`)).Converge()
	if volume := e.Guest(e.ID).Volume("scsi0"); !strings.HasPrefix(volume, golden.Volume("scsi0")+"/") {
		t.Errorf("%s is no linked clone", volume)
	}
	e.State(web).Expect("disks.scsi0.format=qcow2", "disks.scsi0.storage="+e.DirStorage)
	e.Destroy()
}

// add-efi-and-tpm
func TestAccAnEFIDiskAndTPMAreAddedInPlace(t *testing.T) {
	e := harness.New(t)
	const body = "bios = \"ovmf\"\ndisks = { scsi0 = { storage = local.storage, size = \"20G\" } }\n"
	e.Config(stoppedVM(body)).Apply()
	vm := e.Guest(e.ID)
	marks, before := vm.Mark("scsi0"), vm.Config()

	e.Config(stoppedVM(body+"efi_disk { type = \"4m\" }\ntpm {\n storage = local.storage\n version = \"v2.0\"\n}")).Converge().ExpectOnly(harness.Update, web)
	vm.Expect("efidisk0.efitype=4m", "tpmstate0.version=v2.0").ExpectSame(before, "scsi0")
	vm.ExpectVolumes("scsi0", "efidisk0", "tpmstate0")
	vm.ExpectKept(marks, "scsi0")
}

// container-create-only-input
func TestAccWhatCountsOnlyAtCreationReplacesOnlyOnRequest(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	e.CreateTemplate(e.ID+7, "scsi0="+e.Storage+":1")
	e.Config(stoppedVM(cloneOfGolden+"disks = { scsi1 = { storage = local.storage, import_from = local.image } }") +
		boxContainer(`ssh_keys = ["`+firstKey+`"]`)).Apply()
	vm, ct := e.Guest(e.ID), e.Guest(e.ID+1)
	disks, root := vm.Mark("scsi0", "scsi1"), ct.Mark("rootfs")

	e.Edit(firstKey, firstKey+`\n`).ExpectEmptyPlan()

	e.Edit("local.id + 9", "local.id + 7").Edit("local.image", `"local:import/next.qcow2"`).Edit(`\n"]`, `", "`+secondKey+`"]`)
	r := e.Converge().ExpectActions(bothUpdated).ExpectNoWrites()
	r.About(web).ExpectWarning("clone.vm_id", "replace_on").ExpectWarning("import_from", "replace_on")
	r.About(box).ExpectWarning("ssh_keys", "only at creation", "replace_on")

	// Opting in does not act on changes that are already recorded.
	e.EditAll("node = local.node", "node = local.node\nreplace_on = [\"source\"]").Converge().ExpectActions(bothUpdated).ExpectNoWrites()
	vm.ExpectKept(disks, "scsi0", "scsi1")
	ct.ExpectKept(root, "rootfs")

	e.Edit("local.id + 7", "local.id + 9").Edit(`"local:import/next.qcow2"`, "local.image").Edit(firstKey+`", "`, "")
	e.Converge().ExpectActions(bothReplaced).ExpectWarning("will be replaced", "replace_on")
}
