package e2e

import (
	"fmt"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func TestWhatIsOnAnInactiveStorageStaysInState(t *testing.T) {
	e := harness.New(t)
	e.API.Post("/storage", "storage=nas", "type=nfs", "server=nas.example", "export=/vms", "content=images,iso")
	e.API.Post("/storage", "storage=thick", "type=lvm", "vgname=san")
	e.WriteFile("a.iso", "one")
	volume := func(storage string) string {
		return fmt.Sprintf("resource \"proxmox_volume\" %q {\nnode = local.node\nstorage = %[1]q\nname = \"data\"\nsize = \"8M\"\n}\n", storage)
	}
	e.Config(volume("nas") + volume("thick") + stoppedVM(`disks = { scsi0 = { storage = "thick", size = "8M" } }`) + `
	resource "proxmox_file" "iso" {
	  node    = local.node
	  storage = "nas"
	  source  = "a.iso"
	}`).Apply()
	count, addresses := len(e.Sim().Volumes()), []string{"proxmox_volume.nas", "proxmox_volume.thick", "proxmox_file.iso"}
	setActive := func(active bool) {
		for _, storage := range []string{"nas", "thick"} {
			check(t, e.Sim().SetStorageActive("pve", storage, active))
		}
	}
	expectKept := func(reason string) {
		t.Helper()
		plan := e.ExpectEmptyPlan()
		for _, address := range addresses {
			plan.About(address).ExpectWarning("could not be refreshed", reason)
		}
	}

	setActive(false)
	expectKept("offline")
	destroy := e.Run("destroy", "-auto-approve").ExpectNoWrites()
	for _, label := range []string{"Volume nas:", "Volume thick:", "File nas:", "(web)"} {
		destroy.ExpectError(label, "cannot destroy it", "offline")
	}
	setActive(true)
	e.API.Put("/storage/nas", "disable=1")
	e.API.Put("/storage/thick", "disable=1")
	expectKept("not enabled")

	e.API.Put("/storage/nas", "disable=0")
	e.API.Put("/storage/thick", "disable=0")
	e.Destroy()
	if left := len(e.Sim().Volumes()); left != count-4 {
		t.Errorf("the destroy freed %d of 4 volumes", count-left)
	}
}

func TestUploadsGoOnlyWhereProxmoxTakesThem(t *testing.T) {
	e := harness.NewWith(t, pvesim.Options{Version: 8})
	e.API.Post("/storage", "storage=a-esxi", "type=esxi", "server=esxi.example", "username=root", "password=secret")
	e.API.Post("/storage", "storage=b-stale", "type=dir", "path=/mnt/b", "content=iso,import")
	check(t, e.Sim().SetStorageActive("pve", "b-stale", false))
	e.API.Put("/storage/local", "content=iso")
	const blank = "disks = { scsi0 = { storage = local.storage, size = \"8M\" } }\n"
	expectISO := func(id int, address string) {
		t.Helper()
		if volume := e.Guest(id).Volume(e.State(address).Get("cloud_init.slot")); !strings.HasPrefix(volume, "local:iso/") {
			t.Errorf("the seed of %s is %s", address, volume)
		}
	}
	first := stoppedVM(blank + inline(""))
	e.Config(first).Apply()
	expectISO(e.ID, web)

	e.API.Put("/storage/local", "content=iso,import")
	e.WriteFile("a.raw", "one")
	file := func(storage string) string {
		return fmt.Sprintf("resource \"proxmox_file\" %q {\nnode = local.node\nstorage = %[1]q\nsource = \"a.raw\"\n}\n", storage)
	}
	failed := e.Config(first + file("a-esxi") + file("b-stale")).ApplyFails().ExpectNoWrites()
	failed.About("proxmox_file.a-esxi").ExpectError("takes no upload", "one that fits: local")
	failed.About("proxmox_file.b-stale").ExpectError("offline", "one that fits: local")

	e.Sim().DowngradeToPVE83()
	e.Config(first + namedVM("old", 1, "running = false\n"+blank+inline(""))).Converge()
	expectISO(e.ID+1, "proxmox_vm.old")
}

func TestALUNIsAttachedAndLeftAlone(t *testing.T) {
	e := harness.NewCluster(t)
	const lun = "san:0.0.1.scsi-36001405a1b2c3d4e5f60718293a4b5c6"
	e.API.Post("/storage", "storage=san", "type=iscsi", "portal=san.example", "target=iqn.2003-01.org.example:vms")
	check(t, e.Sim().AddLUN(lun, harness.GiB))
	vm := e.Guest(e.ID)
	with := func(more string) string {
		return webVM(fmt.Sprintf("disks = {\nscsi0 = { storage = local.storage, import_from = local.image }\nscsi1 = { volume = %q%s }\n}", lun, more))
	}
	e.Config(with(`, size = "2G"`)).PlanFails("scsi1 cannot be 2G", "LUN")
	e.Config(with("")).Converge().ExpectNoWarning()
	marks := vm.Mark("scsi1")
	e.State(web).Expect("disks.scsi1.size=1G", "disks.scsi1.storage=san", "disks.scsi1.format=raw")

	e.Config(with(`, size = "2G"`)).PlanFails("scsi1 cannot be 2G", "LUN")
	e.Config(with(`, storage = local.storage`)).PlanFails("scsi1")
	e.Config(with(`, on_remove = "delete"`)).LoseState()
	e.Import(web, fmt.Sprint(e.ID))
	e.Edit("local.node\n", "local.node2\n").Converge().ExpectPower(e.ID)
	vm.ExpectKept(marks, "scsi1")

	e.Config(webVM("disks = { scsi0 = { storage = local.storage, import_from = local.image } }")).Apply().ExpectWarning("not the guest's own")
	vm.Expect("scsi1=", "unused0=")
	e.Config(with("")).Apply()
	vm.ExpectKept(marks, "scsi1")
	e.Destroy()
	if _, kept := e.Sim().Volume(lun); !kept || len(e.Requests().Matching(`/resize|/move_disk|DELETE .*/content/`)) > 0 {
		t.Errorf("the LUN was not left alone:\n%s", e.Requests().Writes())
	}
}

func TestAnInactiveQcow2VolumeOnThickLVMKeepsItsSize(t *testing.T) {
	e := harness.New(t)
	e.API.Post("/storage", "storage=thick", "type=lvm", "vgname=san", "snapshot-as-volume-chain=1")
	e.Config(stoppedVM(`disks = { scsi0 = { volume = proxmox_volume.data.id, size = "1G" }, scsi1 = { storage = "thick", size = "2G" } }`) + `
	resource "proxmox_volume" "data" {
	  node    = local.node
	  storage = "thick"
	  name    = "data"
	  format  = "qcow2"
	  size    = "1G"
	}`).Converge().ExpectNoWarning()
	e.State("proxmox_volume.data").Expect("current_size=1G")

	e.Edit(`, scsi1 = { storage = "thick", size = "2G" }`, "").Apply()
	e.Destroy().About(web).ExpectWarning("vm-"+fmt.Sprint(e.ID)+"-disk-0.qcow2", "2G")
}
