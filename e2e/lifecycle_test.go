package e2e

import (
	"fmt"
	"strconv"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
)

var bothReplaced = harness.Actions{web: harness.Replace, box: harness.Replace}

// deleted-by-hand
func TestAccAGuestDeletedByHandIsMadeAgain(t *testing.T) {
	e := harness.New(t)
	e.Config(stoppedVM("disks = { scsi0 = { storage = local.storage, size = 1 } }") + boxContainer("")).Apply()
	vm, ct := e.Guest(e.ID), e.Guest(e.ID+1)
	vm.Remove()
	ct.Remove()
	e.Converge().ExpectActions(harness.Actions{web: harness.Create, box: harness.Create}).ExpectNoWarning()

	vm.Remove()
	ct.Remove()
	e.Destroy("-refresh=false").ExpectNoWrites()
	if left := e.Addresses(); len(left) > 0 {
		t.Errorf("state has %q", left)
	}
}

// destroy-protected
func TestAccAProtectedGuestSurvivesDestroy(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	e.Config(runningVM("protection = true") + boxContainer("protection = true")).Apply()

	refused := e.Run("destroy", "-auto-approve").ExpectNoWrites()
	for address, g := range map[string]harness.Guest{web: e.Guest(e.ID), box: e.Guest(e.ID + 1)} {
		refused.ExpectError(strconv.Itoa(g.ID), "protection = false")
		g.Status().Expect("status=running")
		e.State(address).Expect("protection=true")
	}

	e.EditAll("true", "false").Apply()
	e.Destroy()
	e.Guest(e.ID).ExpectGone()
	e.Guest(e.ID + 1).ExpectGone()
}

// import-cloned-vm
func TestAccImportUnderTheOriginalConfigurationWritesNothing(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	e.Config(runningVM(`
	  bios   = "ovmf"
	  tags   = ["Web"]
	  disks  = { scsi1 = { storage = local.storage, size = "5120M", import_from = local.image } }
	  cdroms = { ide0 = { file = local.iso } }
	  efi_disk { type = "4m" }
	  cloud_init {
	    user     = "ops"
	    password = "a-long-secret"
	    ssh_keys = ["`+firstKey+`"]
	  }`) + boxContainer(`
	  password = "a-long-secret"
	  ssh_keys = ["`+firstKey+`"]
	  mounts   = { mp0 = { storage = local.storage, size = "1G", path = "/data" } }`)).Apply()
	vm, ct := e.Guest(e.ID), e.Guest(e.ID+1)
	vmBefore, ctBefore := vm.Config(), ct.Config()

	e.LoseState()
	e.Import(web, fmt.Sprintf("%s/qemu/%d", e.Node, vm.ID))
	e.Import(box, strconv.Itoa(ct.ID))
	plan := e.Plan().ExpectPlannedAction(web, "scsi0", "net0")
	plan.ExpectActions(bothUpdated).ExpectNoWarning()
	plan.Converge().ExpectNoWrites()
	vm.Config().ExpectSame(vmBefore, "digest")
	ct.Config().ExpectSame(ctBefore, "digest")
}

func TestAccAnImportedGuestKeepsWhatItHas(t *testing.T) {
	e := harness.New(t)
	vm := e.CreateVM(e.ID, "name=web", "cores=3", "tags=old", "description=By hand", "scsi0="+e.Storage+":1,discard=on", "net0=e1000,bridge="+e.Bridge)
	ct := e.CreateContainer(e.ID+1, "hostname=box", "memory=256", "mp0="+e.Storage+":1,mp=/data", "net0=name=eth0,ip=dhcp,bridge="+e.Bridge)
	const imports = "import {\n to = proxmox_vm.web\n id = local.id\n}\nimport {\n to = proxmox_container.box\n id = \"${local.node}/${local.id + 1}\"\n}\n"

	e.Config(imports + "provider \"proxmox\" {}\n").Plan("-generate-config-out=generated.tf")
	e.Converge().ExpectNoWrites()

	e.LoseState()
	e.WriteFile("generated.tf", webVM("")+namedContainer("box", 1, ""))
	e.Converge().ExpectNoWrites()
	vm.Status().Expect("status=stopped")
	ct.Status().Expect("status=stopped")
	e.State(web).Expect("cores=3", "cpu_type=kvm64", "running=false", "disks=")
	e.State(box).Expect("memory=256", "running=false", "mounts=")
}

func TestAccImportSaysWhyItFails(t *testing.T) {
	e := harness.New(t)
	e.CreateContainer(e.ID + 1)
	e.Config(webVM(""))
	e.Run("import", web, "web").ExpectError("120")
	e.Run("import", web, strconv.Itoa(e.ID+1)).ExpectError("proxmox_container")
	e.Run("import", web, strconv.Itoa(e.ID)).ExpectError("exist")
}

func TestAccIgnoredChangesAreNotUndoneByAnotherEdit(t *testing.T) {
	e := harness.New(t)
	const common = "running = false\nmemory = 1024\ndescription = \"one\"\ntags = [\"a\"]\nnics = { net0 = { bridge = local.bridge, vlan = 10 } }\n"
	e.Config(webVM(common+`disks = { scsi0 = { storage = local.storage, size = "1G" } }
	  cloud_init { user = "ops" }
	  lifecycle { ignore_changes = [memory, tags, running, disks, cloud_init, nics["net0"].vlan] }`) +
		boxContainer(common+`lifecycle { ignore_changes = [memory, tags, running, root_disk, nics] }`)).Apply()
	vm, ct := e.Guest(e.ID), e.Guest(e.ID+1)
	vm.Set("memory=2048", "tags=b", "ciuser=admin", "net0=virtio="+vm.Config().Get("net0.virtio")+",tag=20,bridge="+e.Bridge)
	vm.Put("/resize", "disk=scsi0", "size=3G")
	ct.Set("memory=2048", "tags=b")
	ct.Put("/resize", "disk=rootfs", "size=3G")
	ct.Post("/status/start")
	e.ExpectEmptyPlan()

	e.EditAll(`"one"`, `"two"`).EditAll("1024", "4096").Converge().ExpectActions(bothUpdated).ExpectWrites(2)
	vm.Expect("memory=2048", "tags=b", "ciuser=admin", "net0.tag=20", "scsi0.size=3G", "description=two")
	ct.Expect("memory=2048", "tags=b", "rootfs.size=3G")
	ct.Status().Expect("status=running")
}

func TestAccReplacingOnPurposeMakesAFreshGuest(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	e.Config(runningVM("nics = { net0 = {} }\ndisks = { scsi0 = { size = \"5G\" } }") + boxContainer("nics = { net0 = { bridge = local.bridge } }")).Apply()
	vm, ct := e.Guest(e.ID), e.Guest(e.ID+1)
	macs := map[string]bool{}
	expectFresh := func() {
		t.Helper()
		for _, mac := range []string{vm.Config().Get("net0.virtio"), ct.Config().Get("net0.hwaddr")} {
			if macs[mac] {
				t.Fatalf("%s is the MAC address of an earlier guest", mac)
			}
			macs[mac] = true
		}
		vm.ExpectVolumes("scsi0")
		ct.ExpectVolumes("rootfs")
	}
	expectFresh()

	e.Converge("-replace="+web, "-replace="+box).ExpectActions(bothReplaced)
	expectFresh()

	e.Run("taint", web).ExpectSuccess()
	e.Run("taint", box).ExpectSuccess()
	e.Edit(`"5G"`, `"4G"`).Converge().ExpectActions(bothReplaced)
	expectFresh()
	vm.ExpectSize("scsi0", 4*harness.GiB)

	e.Edit("local.id + 0", "local.id + 2").Edit("local.id + 1", "local.id + 3").Converge().ExpectActions(bothReplaced).ExpectWarning("replaced", "id")
	vm.ExpectGone()
	ct.ExpectGone()
}

func TestCreateBeforeDestroyNeverDeletesTheNewGuest(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	const first = "lifecycle { create_before_destroy = true }\n"
	e.Config(`resource "proxmox_vm" "free" {` + "\nname = \"free\"\n" + cloneOfGolden + first + "}\n" + runningVM(first) + boxContainer(first)).Apply()
	const free = "proxmox_vm.free"
	old, vm, ct := e.Guest(e.State(free).Int("vm_id")), e.Guest(e.ID), e.Guest(e.ID+1)
	disk, root := vm.Mark("scsi0"), ct.Mark("rootfs")

	e.Converge("-replace=" + free)
	old.ExpectGone()
	e.Guest(e.State(free).Int("vm_id")).Status().Expect("status=running")

	// Two guests cannot have one id, and the old one must not be taken for the new.
	refused := e.Run("apply", "-auto-approve", "-replace="+web, "-replace="+box).ExpectNoWrites()
	refused.About(web).ExpectError("create_before_destroy")
	refused.About(box).ExpectError("create_before_destroy")
	e.ExpectEmptyPlan()
	vm.ExpectKept(disk, "scsi0")
	ct.ExpectKept(root, "rootfs")
}
