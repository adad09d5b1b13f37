package e2e

import (
	"testing"
	"time"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// slowHA acts late enough that a provider which does not wait for it is caught.
const slowHA = 400 * time.Millisecond

// haGuests declares a running webVM and boxContainer on shared storage, each with the given body.
func haGuests(body string) string {
	return webVM(body+"\ndisks = { scsi0 = { storage = \"shared\", import_from = local.image } }") +
		namedContainer("box", 1, body+"\nos_template = local.os_template\nroot_disk { storage = \"shared\" }")
}

const bothUnderHA = `
  resource "proxmox_ha_resource" "web" { vm_id = proxmox_vm.web.vm_id }
  resource "proxmox_ha_resource" "box" { vm_id = proxmox_container.box.vm_id }
`

// moved-by-ha
func TestAGuestThatHAMovedStaysUnlessItIsPinned(t *testing.T) {
	e := harness.NewCluster(t)
	e.Config(haGuests("memory = 1024")+bothUnderHA).EditAll("local.node", `"pve3"`).Apply()
	e.EditAll(`node = "pve3"`, `nodes = ["pve", "pve2", "pve3"]`).Apply().ExpectNoWrites()
	vm, ct := e.Guest(e.ID), e.Guest(e.ID+1)
	e.Sim().Settle()
	check(t, e.Sim().SetNodeState("pve3", pvesim.NodeDown))
	e.Eventually("HA's recovery", func() bool { return vm.Row().Get("node") != "pve3" && ct.Row().Get("node") != "pve3" })
	e.Sim().Settle()
	check(t, e.Sim().SetNodeState("pve3", pvesim.NodeUp))
	e.ExpectEmptyPlan().ExpectNoWarning()

	r := e.EditAll("1024", "2048").Converge().ExpectActions(bothUpdated)
	if moves := r.Requests.Writes().Matching("migrate|relocate"); len(moves) > 0 {
		t.Errorf("the guests were moved back:\n%s", moves)
	}
	for address, g := range map[string]harness.Guest{web: vm, box: ct} {
		g.Expect("memory=2048")
		g.Status().Expect("status=running")
		e.State(address).Expect("current_node=" + g.Row().Get("node"))
	}

	e.EditAll(`nodes = ["pve", "pve2", "pve3"]`, `node = "pve3"`).Converge().ExpectActions(bothUpdated).ExpectWarning("migrate", "pve3")
	expectOn("pve3", vm, ct)
}

// destroy-under-ha
func TestAnApplyWaitsForWhatHADoes(t *testing.T) {
	e := harness.NewWith(t, pvesim.Options{Nodes: 3, HADelay: slowHA})
	e.Config(haGuests("running = true")).Apply()
	guests := []harness.Guest{e.Guest(e.ID), e.Guest(e.ID + 1)}
	e.API.Post("/cluster/ha/resources", "sid=vm:5000")
	e.API.Post("/cluster/ha/resources", "sid=ct:5001")
	e.Sim().Settle()

	e.EditAll("true", "false").Apply()
	for _, g := range guests {
		g.Status().Expect("status=stopped")
	}
	e.EditAll("false", "true").Apply()
	for _, g := range guests {
		g.Status().Expect("status=running")
	}
	e.Destroy()
	for _, g := range guests {
		g.ExpectGone()
	}
	e.API.Get("/cluster/ha/resources").Expect("0=")
}

// pve8-to-9
func TestAConfigurationSurvivesTheUpgradeToProxmox9(t *testing.T) {
	e := harness.NewWith(t, pvesim.Options{Nodes: 3, Version: 8})
	const group = `
	  resource "proxmox_ha_group" "near" {
	    name  = "near"
	    nodes = { pve = 2, pve2 = 1 }
	  }
	  resource "proxmox_ha_resource" "web" {
	    vm_id = proxmox_vm.web.vm_id
	    group = proxmox_ha_group.near.name
	  }`
	e.Config(haGuests("memory = 1024\nnics = { net0 = { bridge = local.bridge } }")+group).Edit("disks =", "agent = true\ndisks =").Converge()
	e.Sim().Settle()
	e.Sim().UpgradeToPVE9()

	e.PlanFails("near", "proxmox_ha_rule", "import", "ha-group-").ExpectNoText("VM.Monitor")

	e.Edit(group, `
	  resource "proxmox_ha_resource" "web" { vm_id = proxmox_vm.web.vm_id }
	  import {
	    to = proxmox_ha_rule.near
	    id = "ha-group-near"
	  }
	  resource "proxmox_ha_rule" "near" {
	    name   = "ha-group-near"
	    vm_ids = [proxmox_ha_resource.web.vm_id]
	    node_affinity { nodes = { pve = 2, pve2 = 1 } }
	  }`).Converge().ExpectNoWrites()
	e.State("proxmox_ha_rule.near").Expect("node_affinity.nodes.pve=2")
	e.State(web).Expect("ipv4_address=192.0.2.50")
}

func TestNodesAndARestrictedHAGroupChangeInOneSavedPlan(t *testing.T) {
	e := harness.NewWith(t, pvesim.Options{Nodes: 3, Version: 8})
	e.Config(webVM(`disks = { scsi0 = { storage = "shared", import_from = local.image } }`)+`
	  locals { home = "pve" }
	  resource "proxmox_ha_group" "home" {
	    name       = "home"
	    nodes      = { (local.home) = 1 }
	    restricted = true
	  }
	  resource "proxmox_ha_resource" "web" {
	    vm_id = proxmox_vm.web.vm_id
	    group = proxmox_ha_group.home.name
	  }`).Edit("node = local.node", "nodes = [local.home]").Apply()
	e.Sim().Settle()

	e.Edit(`home = "pve"`, `home = "pve3"`).Plan().Converge().ExpectPower(e.ID)
	e.Sim().Settle()
	expectRunningUnderHA("pve3", e.Guest(e.ID))
	e.API.Get("/cluster/ha/groups/home").Expect("nodes=pve3:1", "restricted=1")
}

func TestAStrictHARuleThatGoesDoesNotHoldItsGuestBack(t *testing.T) {
	e := harness.NewCluster(t)
	const rule = `
	  resource "proxmox_ha_rule" "home" {
	    name   = "home"
	    vm_ids = [proxmox_ha_resource.web.vm_id]
	    node_affinity {
	      nodes  = { pve = 1 }
	      strict = true
	    }
	  }`
	e.Config(haGuests("") + bothUnderHA + rule).Apply()
	e.Sim().Settle()
	e.Edit(rule, "").EditAll("local.node", "local.node2").Converge()
	e.Sim().Settle()
	expectRunningUnderHA("pve2", e.Guest(e.ID), e.Guest(e.ID+1))
}

// ha-maintenance
func TestANodeInMaintenanceIsPassedOverOrRefusedInThePlan(t *testing.T) {
	e := harness.NewCluster(t)
	e.Config(haGuests("") + bothUnderHA).Apply()
	check(t, e.Sim().SetNodeState("pve2", pvesim.NodeInMaintenance))
	e.Sim().Settle()
	e.EditAll("local.node", "local.node2").PlanFails("node pve2 is in HA maintenance", "node-maintenance disable pve2")

	e.EditAll("local.node2", "local.node").WriteFile("new.tf", `resource "proxmox_vm" "new" { nodes = ["pve2", "pve3"] }`)
	e.Converge()
	e.State("proxmox_vm.new").Expect("current_node=pve3")
}
