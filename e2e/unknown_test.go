package e2e

import (
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
)

// later declares values that are known only after the apply, as local.later.
func later(values string) string {
	return "resource \"terraform_data\" \"later\" {\n input = {\n" + values + "\n}\n}\nlocals { later = terraform_data.later.output }\n"
}

func TestAccValuesMayBeUnknownInThePlan(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	e.Config(later(`
	    id = local.id, source = local.id + 9, node = local.node, storage = local.storage, bridge = local.bridge, archive = local.os_template
	    size = "5G", cores = 1, tag = "one", address = "192.0.2.10/24", running = true, key = "`+firstKey+`"`) + `
	  resource "proxmox_vm" "web" {
	    vm_id   = local.later.id
	    node    = local.later.node
	    cores   = local.later.cores
	    running = local.later.running
	    tags    = ["fixed", local.later.tag]
	    disks   = { scsi0 = { size = local.later.size }, scsi1 = { storage = local.later.storage, size = "1G" } }
	    nics    = { net0 = { bridge = local.later.bridge } }
	    clone { vm_id = local.later.source }
	    cloud_init {
	      ssh_keys   = [local.later.key]
	      ip_configs = { net0 = { ipv4 = local.later.address } }
	    }
	    wait_for = "agent"
	  }
	  resource "proxmox_container" "box" {
	    vm_id       = local.later.id + 1
	    node        = local.later.node
	    os_template = local.later.archive
	    cores       = local.later.cores
	    running     = local.later.running
	    ssh_keys    = [local.later.key]
	    nics        = { net0 = { bridge = local.later.bridge, ipv4 = local.later.address } }
	    root_disk {
	      storage = local.later.storage
	      size    = local.later.size
	    }
	  }`).Converge()
	vm, ct := e.Guest(e.ID), e.Guest(e.ID+1)
	disks, root := vm.Mark("scsi0", "scsi1"), ct.Mark("rootfs")

	// An unknown vm_id could be another, so only a known one can promise an update in place.
	e.EditAll("local.later.id", "local.id").Edit(`"5G"`, `"6G"`).Edit("cores = 1", "cores = 2").Edit(`"one"`, `"two"`)
	r := e.Converge().ExpectActions(harness.Actions{web: harness.Update, box: harness.Update, "terraform_data.later": harness.Update})
	r.About(web).ExpectWarning("may restart")
	r.ExpectPower(vm.ID, "shutdown", "start").ExpectPower(ct.ID)
	vm.Expect("cores=2", "tags=fixed;two", "scsi0.size=6G")
	vm.ExpectKept(disks, "scsi0", "scsi1")
	ct.Expect("cores=2", "rootfs.size=6G")
	ct.ExpectKept(root, "rootfs")

	refused := e.Edit(`"6G"`, `"4G"`).ApplyFails().ExpectNoWrites()
	refused.About(web).ExpectError("shrink", "6G", "4G")
	refused.About(box).ExpectError("shrink", "6G", "4G")
}

func TestAccWholeMapsAndBlocksMayBeUnknownInThePlan(t *testing.T) {
	e := harness.New(t)
	e.Config(later(`
	    disks  = { scsi0 = { storage = local.storage, size = "1G", on_remove = "detach" }, scsi1 = { storage = local.storage, size = "2G", on_remove = "detach" } }
	    mounts = { mp0 = { storage = local.storage, size = "1G", path = "/data" } }
	    nic    = { bridge = local.bridge }
	    tags   = ["one"]
	    users  = ["ops"]`) + stoppedVM(`
	    disks = local.later.disks
	    nics  = { net0 = local.later.nic }
	    tags  = local.later.tags
	    dynamic "cloud_init" {
	      for_each = local.later.users
	      content { user = cloud_init.value }
	    }`) + boxContainer("running = false\nmounts = local.later.mounts\nnics = { net0 = local.later.nic }")).Converge()
	vm, ct := e.Guest(e.ID), e.Guest(e.ID+1)
	disks, mounts, before := vm.Mark("scsi0", "scsi1"), ct.Mark("mp0"), vm.Config()

	e.EditAll(`"1G"`, `"3G"`).Edit(`"ops"`, `"admin"`).EditAll(`"detach"`, `"delete"`).Converge()
	vm.Expect("scsi0.size=3G", "ciuser=admin").ExpectSame(before, "net0")
	vm.ExpectKept(disks, "scsi0", "scsi1")
	ct.Expect("mp0.size=3G")
	ct.ExpectKept(mounts, "mp0")

	// No plan could show which disk is about to be freed.
	e.Edit(`"one"`, `"two"`).PlanFails("on_remove", "known")
}
