package e2e

import (
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
)

func TestAMisspelledNameStopsThePlan(t *testing.T) {
	e := harness.New(t)
	e.WriteFile("vms.yaml", "right:\n  net0: {bridge: vmbr0, vlan: 66}\nwrong:\n  net0: {bridge: vmbr0, tag: 66}\n")
	e.WriteFile("prod.tfvars", `disk = { storage = "local-lvm", size = "1G", file_id = "local:import/tiny-linux.qcow2" }`)
	e.Config(`resource "proxmox_vm" "a" {
	  name  = "a"
	  nics  = { net0 = { bridge = local.bridge, vlan_id = 66 } }
	  disks = merge({ scsi0 = var.disk }, false ? { scsi1 = { cahce = "none" } } : {})
	}
	resource "proxmox_vm" "y" {
	  for_each = yamldecode(file("vms.yaml"))
	  name     = each.key
	  nics     = each.value
	}
	variable "disk" { type = any }`)

	r := e.Run("apply", "-auto-approve", "-var-file", "prod.tfvars").ExpectNoWrites()
	r.About("proxmox_vm.a").ExpectError("main.tf:3", `nics.net0 has no "vlan_id"`, `"vlan"?`).ExpectError("prod.tfvars:1", `"import_from"?`)
	r.About(`proxmox_vm.y["wrong"]`).ExpectError("vms.yaml:4", `"vlan"?`)
	if errors := r.Errors(); len(errors) != 3 {
		t.Errorf("want each mistake once, and none from the branch that is not taken; got %q", errors)
	}
	if lint := e.Pvetf("lint", "--var-file", "prod.tfvars").ExpectText("main.tf:3:", "main.tf:4:", "prod.tfvars:1:", "vms.yaml:4:"); lint.ExitCode != 1 {
		t.Errorf("pvetf lint exits with %d", lint.ExitCode)
	}
}

func TestAMisspelledNameStopsNoSavedPlanRefreshOrDestroy(t *testing.T) {
	e := harness.New(t)
	saved := e.Config(`locals { nics = { net0 = { bridge = "vmbr0", tag = "web", comment = "uplink" } } }
	resource "proxmox_vm" "web" {
	  vm_id   = local.id
	  running = false
	  nics    = local.nics
	  tags    = [local.nics.net0.tag]
	}`).Plan()
	saved.ExpectWarning("main.tf:1", `"comment"`)

	e.Edit("[local.nics.net0.tag]", `["web"]`)
	saved.Apply()
	e.PlanFails(`has no "tag"`)
	e.Apply("-refresh-only")
	e.Destroy()
	e.Guest(e.ID).ExpectGone()
}
