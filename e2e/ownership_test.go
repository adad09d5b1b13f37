package e2e

import (
	"fmt"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
)

func TestAGuestThatHasTakenOverTheIDKeepsAllThatItHas(t *testing.T) {
	e := harness.New(t)
	e.Config(strings.Replace(stoppedVM(fromImage), "vm_id = local.id + 0", "", 1) + surroundings).Apply()
	id := e.State(web).Int("vm_id")
	e.API.Delete(e.Guest(id).Path(), "purge=1")
	theirs := e.CreateVM(id, "name=theirs")
	theirs.Post("/firewall/rules", "type=in", "action=DROP", "enable=1")
	theirs.Put("/firewall/options", "enable=1")
	e.API.Post("/cluster/ha/resources", fmt.Sprint("sid=vm:", id), "state=stopped")
	before := surroundingsOf(e, theirs)

	e.Converge()
	ours := e.State(web).Int("vm_id")
	e.Guest(ours).Get("/firewall/options").Expect("enable=1")
	e.API.Get(fmt.Sprint("/cluster/ha/resources/vm:", ours)).Expect("max_restart=3")
	if after := surroundingsOf(e, theirs); after != before {
		t.Errorf("the other guest had\n%s\nand has\n%s", before, after)
	}
}

func TestATaintedGuestsReplacementLeavesAnotherOccupantAlone(t *testing.T) {
	e := harness.New(t)
	e.Config(stoppedVM(fromImage)).Apply()
	e.Run("taint", web).ExpectSuccess()
	plan, unrefreshed := e.Plan(), e.Colleague().Config(stoppedVM(fromImage))
	unrefreshed.WriteFile("terraform.tfstate", e.StateFile().String())
	e.Guest(e.ID).Remove()
	theirs := e.CreateVM(e.ID, "name=web", "scsi0="+e.Storage+":1")
	marks := theirs.Mark("scsi0")

	plan.ApplyFails("belongs to another guest").ExpectNoWrites()
	unrefreshed.StartApply("-refresh=false").Wait().ExpectError("does not prove", "-refresh=false").ExpectNoWrites()
	theirs.ExpectKept(marks, "scsi0")
}

func TestAContainerThatCannotBeProvedOursIsNotDestroyed(t *testing.T) {
	e := harness.New(t)
	e.Config(boxContainer("running = false\nnics = { net0 = { bridge = local.bridge } }")).Apply()
	lookalike := []string{"hostname=box", "net0=name=eth0,bridge=vmbr0,hwaddr=02:00:00:00:00:01"}

	t.Run("on another cluster", func(t *testing.T) {
		other := harness.New(t).Config("")
		other.WriteFile("terraform.tfstate", e.StateFile().String())
		other.CreateContainer(e.ID+1, lookalike...)
		other.ApplyFails("may be another guest", "endpoint").ExpectNoWrites()
	})
	e.Guest(e.ID + 1).Remove()
	e.CreateContainer(e.ID+1, lookalike...)
	e.UseToken(harness.Grants{"/vms": "PVEVMAdmin", "/storage": "PVEDatastoreAdmin"})
	e.Config("").ApplyFails("may be another guest", "Sys.Audit").ExpectNoWrites()
}

func TestAccADiskThatAnotherGuestHasAttachedIsNotFreed(t *testing.T) {
	e := harness.New(t)
	const disks = `disks = { scsi0 = { storage = local.storage, size = "1G" }, scsi1 = { size = "1G", on_remove = "delete" } }`
	e.Config(stoppedVM(disks)).Apply()
	lent := e.Guest(e.ID).Volume("scsi1")
	borrower := e.CreateVM(e.ID+1, "name=theirs", "scsi3="+lent)
	marks, user := borrower.Mark("scsi3"), fmt.Sprintf("VM %d (theirs) in scsi3", e.ID+1)

	e.Edit(`, scsi1 = { size = "1G", on_remove = "delete" }`, "").ApplyFails(lent, user).ExpectNoWrites()
	e.Config(stoppedVM(disks)).StartApply("-replace="+web).Wait().ExpectError("still in use", user).ExpectNoWrites()
	e.Config("").ApplyFails("still in use", user).ExpectNoWrites()
	borrower.ExpectKept(marks, "scsi3")
}

func TestAVolumeIsNeverTakenFromAGuestThatKeepsIt(t *testing.T) {
	e := harness.New(t)
	config := ownVolume("local.storage") + webVM("disks = { scsi0 = { storage = local.storage, import_from = local.image }, "+dataDisk+" }")
	e.Config(config).Apply()
	vm, id := e.Guest(e.ID), e.State(dataVolume).Get("id")
	marks := vm.Mark("scsi1")

	e.Edit(`"proxmox_volume" "data"`, `"proxmox_volume" "pg"`).Edit("proxmox_volume.data.", "proxmox_volume.pg.").PlanFails("freed and made again", "moved {")
	e.Config(config).Run("plan", "-replace="+dataVolume).ExpectError("never replaced")
	e.Edit(ownVolume("local.storage"), "").Edit("proxmox_volume.data.id", `"`+id+`"`).PlanFails("still in use", "(web) in scsi1")
	vm.ExpectKept(marks, "scsi1")

	// With count, the CLI plans the volume's end before the guest.
	e.Config(config).Edit(`"proxmox_volume" "data" {`, `"proxmox_volume" "data" {`+"\ncount = 0").Edit(dataDisk, "").Edit("name = \"web\"", "name = \"web\"\ndescription = \"${length(proxmox_volume.data)} volumes\"")
	e.Converge().ExpectWarning(id, "will be freed", "1G").ExpectNoWarning("keeps its data")
	vm.ExpectVolumes("scsi0")
	if _, exists := e.Sim().Volume(id); exists {
		t.Errorf("%s is still there", id)
	}
}

func TestAStorageOrMappingInUseIsNeitherRemovedNorRenamed(t *testing.T) {
	e := harness.New(t)
	const objects = `
	  resource "proxmox_storage" "extra" {
	    name = "extra"
	    dir { path = "/mnt/extra" }
	  }
	  resource "proxmox_usb_mapping" "key" {
	    name = "key"
	    device {
	      node = "pve"
	      id   = "1050:0407"
	    }
	  }
	`
	config := objects + stoppedVM(`disks = { scsi0 = { storage = proxmox_storage.extra.name, size = "1G" } }
	  usb_devices = { usb0 = { mapping = proxmox_usb_mapping.key.name } }`)
	e.Config(config).Apply()
	e.Edit(`name = "extra"`, `name = "other"`).Edit(`name = "key"`, `name = "dongle"`).
		PlanFails("Storage extra is still in use", "(web) in scsi0").ExpectError("key is still in use", "(web) in usb0")
	e.Config(config).Destroy().ExpectNoWarning("in use")
}
