package e2e

import (
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
)

const managementNetwork = `
	locals {
	  move = false
	  bond = false
	}
	import {
	  to = proxmox_bridge.b
	  id = "pve/vmbr0"
	}
	resource "proxmox_bond" "b" {
	  count = local.bond ? 1 : 0
	  node  = "pve"
	  name  = "bond0"
	  ports = ["eno1", "eno2"]
	}
	resource "proxmox_bridge" "b" {
	  node       = "pve"
	  name       = "vmbr0"
	  ports      = local.bond ? proxmox_bond.b[*].name : ["eno1"]
	  vlan_aware = local.move
	  ipv4       = local.move ? null : "192.0.2.10/24"
	  gateway4   = local.move ? null : "192.0.2.1"
	}
	resource "proxmox_vlan" "m" {
	  count    = local.move ? 1 : 0
	  node     = "pve"
	  name     = "${proxmox_bridge.b.name}.10"
	  ipv4     = "192.0.2.10/24"
	  gateway4 = "192.0.2.1"
	}`

// expectNetwork expects the number of reloads so far, nothing staged, and the node's address on an interface.
func expectNetwork(t *testing.T, e *harness.Env, reloads int, iface string) {
	t.Helper()
	if got, staged := e.Sim().NetworkReloads("pve"), e.Sim().NetworkChanges("pve"); got != reloads || staged != "" {
		t.Fatalf("the node was reloaded %d times, not %d, and has staged: %q", got, reloads, staged)
	}
	e.API.Get("/nodes/pve/network/"+iface).Expect("cidr=192.0.2.10/24", "gateway=192.0.2.1")
}

func TestTheManagementNetworkIsRebuiltInOneReload(t *testing.T) {
	e := harness.New(t)
	e.Config(managementNetwork).Apply()
	e.Edit("move = false", "move = true").Converge()
	expectNetwork(t, e, 2, "vmbr0.10")
	e.Edit("move = true", "move = false").Apply().ExpectNoWarning("also removes")
	expectNetwork(t, e, 3, "vmbr0")

	e.Edit("bond = false", "bond = true").Plan().Apply()
	expectNetwork(t, e, 4, "vmbr0")
	e.API.Get("/nodes/pve/network/vmbr0").Expect("bridge_ports=bond0")
	e.Edit("bond = true", "bond = false").Edit("move = false", "move = true").Converge()
	expectNetwork(t, e, 5, "vmbr0.10")

	e.Apply("-replace=proxmox_vlan.m[0]")
	expectNetwork(t, e, 6, "vmbr0.10")
	e.Run("destroy", "-auto-approve").ExpectError("it would cut node pve off").ExpectNoWrites()
}

func TestAKilledMoveOfTheNodesAddressIsFinished(t *testing.T) {
	e := harness.New(t)
	e.Config(managementNetwork).Apply()
	for _, move := range []struct{ from, to, killAt, iface string }{
		{"move = false", "move = true", "POST /nodes/pve/network", "vmbr0.10"},
		{"move = true", "move = false", "PUT /nodes/pve/network$", "vmbr0"},
	} {
		reloads, gate := e.Sim().NetworkReloads("pve"), e.Hold(move.killAt)
		run := e.Edit(move.from, move.to).StartApply()
		gate.Wait(run)
		run.Kill()
		gate.Drop()
		e.Converge()
		expectNetwork(t, e, reloads+1, move.iface)
	}
}

func TestABridgeIsRemovedOnlyWithItsGuestsMovedAway(t *testing.T) {
	e := harness.New(t)
	const bridge = `resource "proxmox_bridge" "lab" {
	  node = local.node
	  name = "vmbr7"
	}
	`
	e.Config(bridge + webVM(`nics = { net0 = { bridge = proxmox_bridge.lab.name } }`)).Apply()
	e.Edit(bridge, "").Edit("proxmox_bridge.lab.name", `"vmbr7"`).ApplyFails("vmbr7 is still in use", "(web)").ExpectNoWrites()
	if e.Edit(`"vmbr7"`, `"vmbr1"`).Converge(); e.Sim().BridgeIsUp(e.Node, "vmbr7") {
		t.Error("the bridge is still there")
	}
}

func TestAVnetIsRenamedWithItsSubnet(t *testing.T) {
	e := harness.New(t)
	e.Config(`
	resource "proxmox_sdn_zone" "lab" {
	  name = "lab"
	  simple {}
	}
	resource "proxmox_sdn_vnet" "web" {
	  name = "old"
	  zone = proxmox_sdn_zone.lab.name
	}
	resource "proxmox_sdn_subnet" "web" {
	  vnet = proxmox_sdn_vnet.web.name
	  cidr = "10.0.0.0/24"
	}`).Apply()
	e.Edit(`"old"`, `"new"`).Apply()
	e.API.Get("/cluster/sdn/vnets/new/subnets/lab-10.0.0.0-24", "running=1")
	e.Destroy().ExpectNoWarning()
	expectSettledSDN(t, e)
}
