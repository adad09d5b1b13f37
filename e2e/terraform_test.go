//go:build terraform

package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/provider"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// These tests need what only Terraform has: actions, list resources and identities.

var actionBlock = regexp.MustCompile(`(?m)^action "(\w+)" "(\w+)"`)

func TestTerraformInvokesTheExampleOfEachAction(t *testing.T) {
	t.Parallel()
	const secret = "never-in-a-plan"
	for _, area := range provider.Areas() {
		for _, action := range area.Actions {
			t.Run(action.Name, func(t *testing.T) {
				e := harness.NewCluster(t)
				furnishForObjects(e)
				check(t, e.Sim().PutFile("", "local:import/debian-13.qcow2", pvesim.QCOW2(harness.GiB)))
				config := objectExample(t, "actions", action.TypeName(), "action.tf")
				giveSecrets(e, config, secret)
				e.Config(config).ConvergeRendered().ExpectNoText(secret)

				name := actionBlock.FindStringSubmatch(config)
				invoked := e.Apply("-invoke=action." + name[1] + "." + name[2]).ExpectNoText(secret)
				if name[1] != action.TypeName() || len(invoked.Requests.Matching("^POST ")) == 0 {
					t.Errorf("%s sent %v", name[0], invoked.Requests)
				}
				e.ExpectEmptyPlan()
			})
		}
	}
}

func TestAccTerraformRebootsRollsBackAndRunsAProgram(t *testing.T) {
	e := harness.New(t)
	e.Config(`
	resource "proxmox_vm" "lab" {
	  vm_id         = local.id
	  node          = local.node
	  memory        = 256
	  cores         = 1
	  agent         = true
	  allow_restart = false
	  disks         = { scsi0 = { storage = local.storage, import_from = local.image } }
	}
	resource "proxmox_snapshot" "clean" {
	  vm_id = proxmox_vm.lab.vm_id
	  name  = "clean"
	}
	action "proxmox_guest_power" "reboot" {
	  config {
	    vm_id   = local.id
	    command = "reboot"
	  }
	}
	action "proxmox_snapshot_rollback" "reset" {
	  config {
	    vm_id = local.id
	    name  = "clean"
	  }
	}
	action "proxmox_guest_exec" "fail" {
	  config {
	    vm_id   = local.id
	    command = ["false"]
	  }
	}`).Apply()
	e.Edit("cores         = 1", "cores         = 2").Apply()
	e.StartApply("-invoke=action.proxmox_guest_exec.fail").Wait().ExpectError("false failed", "exited with 1")

	e.Apply("-invoke=action.proxmox_guest_power.reboot")
	e.Guest(e.ID).Get("/config", "current=1").Expect("cores=2")
	e.ExpectEmptyPlan()

	e.Apply("-invoke=action.proxmox_snapshot_rollback.reset")
	e.Guest(e.ID).Get("/status/current").Expect("status=running", "cpus=1")
}

func TestTerraformQueriesGuestsAndImportsThemByIdentity(t *testing.T) {
	e := harness.New(t)
	handMade(t, e)
	e.API.Post("/pools", "poolid=web")
	e.WriteFile("guests.tfquery.hcl", `
	list "proxmox_vm" "prod" {
	  provider = proxmox
	  config { tags = ["prod"] }
	}
	list "proxmox_container" "all" { provider = proxmox }`)
	e.Config("").Run("query", "-generate-config-out=generated.tf").ExpectSuccess().ExpectNoWrites()
	generated := fileText(t, filepath.Join(e.Dir, "generated.tf"))
	if got := strings.Count(generated, "identity = {"); got != 2 || !strings.Contains(generated, "vm_id = 103") {
		t.Fatalf("it generated %d imports by identity:\n%s", got, generated)
	}
	result := e.Config(`
	import {
	  to       = proxmox_pool.web
	  identity = { name = "web" }
	}
	resource "proxmox_pool" "web" { name = "web" }`).Converge()
	if expectOnlyRecorded(t, result); len(result.Actions()) != 3 {
		t.Errorf("it imported %v", result.Actions())
	}
}
