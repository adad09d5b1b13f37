package e2e

import (
	"fmt"
	"slices"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func guestsInRange(last, count int) string {
	return fmt.Sprintf(`
	  provider "proxmox" {
	    auto_vm_id_start = local.id
	    auto_vm_id_end   = local.id + %d
	  }
	  resource "proxmox_vm" "team" {
	    count   = %d
	    name    = "team-${count.index}"
	    node    = local.node
	    pool    = "team"
	    running = false
	    lifecycle { create_before_destroy = false }
	  }
	  output "offsets" { value = [for vm in proxmox_vm.team : vm.vm_id - local.id] }`, last, count)
}

func TestAutomaticIDsStayInTheirRange(t *testing.T) {
	e := harness.New(t)
	e.Sim().MustCall(t, "POST", "/pools", pvesim.Params{"poolid": "team"})
	e.CreateVM(e.ID + 1) // The login cannot see it.
	e.UseToken(harness.Grants{"/pool/team": "Administrator"})
	expectOffsets := func(want ...string) {
		t.Helper()
		if got := slices.Sorted(slices.Values(e.Output("offsets").Strings(""))); !slices.Equal(got, want) {
			t.Fatalf("the guests have the ids %v of the range, want %v", got, want)
		}
	}
	e.Config(guestsInRange(-1, 1)).PlanFails("must be at least auto_vm_id_start")
	e.Config(guestsInRange(3, 4)).PlanFails(fmt.Sprintf("no id from %d to %d is free", e.ID, e.ID+3))
	e.Config(guestsInRange(3, 3)).Apply().ExpectNoWarning()
	expectOffsets("0", "2", "3")

	e.Apply("-replace=proxmox_vm.team[0]", "-replace=proxmox_vm.team[1]")
	expectOffsets("0", "2", "3")
	e.Edit(`"proxmox_vm" "team"`, `"proxmox_vm" "crew"`).Edit("proxmox_vm.team", "proxmox_vm.crew").Edit("team-$", "crew-$").Apply()
	expectOffsets("0", "2", "3")

	e.Edit("start = local.id", "start = local.id + 4").Edit("local.id + 3", "local.id + 4").ExpectEmptyPlan()
	e.Edit("= false }", "= true }").Apply("-replace=proxmox_vm.crew[0]")
	if !e.Guest(e.ID + 4).Exists() {
		t.Error("the replacement is not in the new range")
	}
}
