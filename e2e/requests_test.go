package e2e

import (
	"fmt"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/pvesim"
)

const (
	fleetNodes, fleetSize = 2, 12
	// The first half of the fleet has an agent.
	fleetAgents = fleetSize / 2
)

func TestRequestsStayWithinTheirBudget(t *testing.T) {
	e := harness.NewWith(t, pvesim.Options{Nodes: fleetNodes})
	for _, pool := range []string{"ours", "theirs"} {
		e.API.Post("/pools", "poolid="+pool)
	}
	e.Config(fmt.Sprintf(`resource "proxmox_vm" "web" {
	  count       = %d
	  vm_id       = local.id + count.index
	  node        = ["pve", "pve2"][count.index %% 2]
	  pool        = "ours"
	  agent       = count.index < %d
	  description = count.index == 0 ? "first" : "other"
	  disks = {
	    scsi0 = { storage = local.storage, import_from = local.image }
	    scsi1 = { storage = local.storage, size = "1G" }
	  }
	  nics = { net0 = { bridge = local.bridge } }
	  cloud_init { ip_configs = { net0 = { ipv4 = "dhcp" } } }
	}`, fleetSize, fleetAgents)).Apply()

	expectBudget := func(requests harness.Requests) {
		t.Helper()
		guests, agents := requests.Matching(`/qemu/\d+`), requests.Matching(`/agent/`)
		if len(guests)-len(agents) != fleetSize || len(agents) > fleetAgents || len(requests)-len(guests) > 5+2*fleetNodes {
			t.Fatalf("an empty plan made %d requests:\n%s", len(requests), requests)
		}
	}
	expectBudget(e.ExpectEmptyPlan().Requests)

	e.Sim().SetBehaviour(e.ID+1, pvesim.Behaviour{NoAgent: true})
	expectBudget(e.ExpectEmptyPlan().Requests)

	e.Edit(`"first"`, `"edited"`).Apply().ExpectOnly(harness.Update, web+"[0]").ExpectWrites(1)

	// Its refresh, the search for borrowed disks in the plan and in the apply, and the proof that it is the same guest.
	if reads := e.Destroy().Requests.Matching(`/qemu/\d+/pending`); len(reads) > 4*fleetSize {
		t.Errorf("a destroy read %d configs:\n%s", len(reads), reads)
	}
}
