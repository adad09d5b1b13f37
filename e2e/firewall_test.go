package e2e

import (
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
)

func TestNoRuleIsLeftWithoutItsSetOrGroup(t *testing.T) {
	e := harness.New(t)
	vm := e.CreateVM(e.ID)
	e.Config(`
	variable "set" { default = true }
	resource "proxmox_firewall_ipset" "bad" {
	  count = var.set ? 1 : 0
	  vm_id = local.id
	  name  = "blocklist"
	  entry { cidr = "203.0.113.0/24" }
	}
	resource "proxmox_firewall_rules" "r" {
	  vm_id = local.id
	  rule {
	    direction = "in"
	    action    = "DROP"
	    source    = "+blocklist"
	  }
	  rule { group = "g-no-such-group" }
	  depends_on = [proxmox_firewall_ipset.bad]
	}`).ApplyFails(`no security group "g-no-such-group"`)
	if rules := vm.Get("/firewall/rules").String(); rules != "[]" {
		t.Fatalf("the guest has the rules %s", rules)
	}

	// Nothing tells the CLI to create the group first.
	e.Edit(`variable`, `resource "proxmox_firewall_group" "g" { name = "g-no-such-group" }
	variable`).Apply().ExpectNoWarning()
	e.Edit("default = true", "default = false").ApplyFails("IP set guest/5000/blocklist is still in use", "rules of guest/5000").ExpectNoWrites()
	e.Edit(`"+blocklist"`, `"198.51.100.0/24"`).Converge()
	if sets := vm.Get("/firewall/ipset").String(); sets != "[]" {
		t.Fatalf("the guest has the sets %s", sets)
	}
}

func TestAGroupIsRenamedAndAGuestMovesWithItsFirewall(t *testing.T) {
	e := harness.New(t)
	template := e.CreateTemplate(e.ID+5, "scsi0=local-lvm:1")
	template.Put("/firewall/options", "enable=1")
	e.Config(`
	resource "proxmox_vm" "web" {
	  vm_id   = local.id
	  node    = local.node
	  running = false
	  clone { vm_id = local.id + 5 }
	}
	resource "proxmox_firewall_group" "g" { name = "web" }
	resource "proxmox_firewall_ipset" "bad" {
	  vm_id = proxmox_vm.web.vm_id
	  name  = "bad"
	}
	resource "proxmox_firewall_rules" "web" {
	  vm_id = proxmox_vm.web.vm_id
	  rule { group = proxmox_firewall_group.g.name }
	  rule {
	    direction = "in"
	    action    = "DROP"
	    source    = "+${proxmox_firewall_ipset.bad.name}"
	  }
	}`).Apply()
	e.API.Post("/cluster/firewall/rules", "type=group", "action=web")

	e.Edit(`{ name = "web" }`, `{ name = "www" }
	resource "proxmox_firewall_options" "inherited" {
	  vm_id   = proxmox_vm.web.vm_id
	  enabled = true
	}`).Converge().ExpectNoWarning().ExpectWrites(1)
	e.API.Get("/cluster/firewall/rules/0").Expect("action=www")

	e.Edit("vm_id   = local.id", "vm_id = local.id + 1").Converge()
	e.Guest(e.ID + 1).Get("/firewall/rules/1").Expect("source=+bad")
}

func TestTheClustersFirewallIsNeitherTakenOverNorALockout(t *testing.T) {
	e := harness.New(t)
	const options = `resource "proxmox_firewall_options" "cluster" { enabled = true }`
	e.Config(options).PlanFails("could lock the provider out", "client_address")

	e.Setenv("PROXMOX_VE_CLIENT_ADDRESS", "203.0.113.7")
	e.Config(options + `
	resource "proxmox_firewall_ipset" "admins" {
	  name = "admins"
	  entry { cidr = "203.0.113.0/24" }
	}
	resource "proxmox_firewall_rules" "cluster" {
	  rule {
	    direction = "in"
	    action    = "ACCEPT"
	    source    = "+${proxmox_firewall_ipset.admins.name}"
	  }
	}`)
	if writes := e.Apply().ExpectNoWarning().Requests.Writes(); len(writes[len(writes)-1:].Matching("PUT /cluster/firewall/options")) == 0 {
		t.Fatalf("the firewall was not turned on last:\n%s", writes)
	}
	e.Edit("203.0.113.0/24", "198.51.100.0/24").PlanFails("would lock the provider out", "203.0.113.7")
	e.Edit("198.51.100.0/24", "203.0.113.0/24")

	if writes := e.Destroy().Requests.Writes(); len(writes[:1].Matching("PUT /cluster/firewall/options")) == 0 {
		t.Fatalf("the firewall was not turned off first:\n%s", writes)
	}
	e.API.Put("/cluster/firewall/options", "enable=1")
	e.Config(options).ApplyFails("already there", `id = "cluster"`).ExpectNoWrites()
}

func TestABadRuleStopsThePlanAndAShiftIsExplained(t *testing.T) {
	e := harness.New(t)
	vm := e.CreateVM(e.ID)
	e.Config(`
	resource "proxmox_firewall_options" "o" {
	  vm_id   = local.id
	  enabled = true
	}
	resource "proxmox_firewall_rules" "r" {
	  vm_id = local.id
	  # top
	  rule {
	    direction        = "in"
	    action           = "ACCEPT"
	    protocol         = "tcp"
	    destination_port = "25,80,110,143,443,465,587,993,995,4190,8080,8443,9000:9010,9100:9110"
	  }
	  rule {
	    direction = "in"
	    action    = "ACCEPT"
	    macro     = "SSH"
	  }
	}`).PlanFails("rule.0.destination_port has 16 numbers")
	e.Edit(",8443", "").Apply().ExpectNoWarning()
	e.Edit("# top", "rule {\ndirection = \"out\"\naction = \"DROP\"\n}").Converge().ExpectWarning("1 rule added", `+ rule.0 { direction = "out", action = "DROP" }`).ExpectWrites(1)
	vm.Get("/firewall/rules/2").Expect("macro=SSH", "enable=1")
}

// The CLI holds the plan of a map against its configuration, key by key.
func TestAnIPSetGoesFromBlocksToAMap(t *testing.T) {
	e := harness.New(t)
	e.Config(`
	resource "terraform_data" "late" { input = "10.1.0.0/16" }
	resource "proxmox_firewall_ipset" "s" {
	  name = "ours"
	  entry { cidr = "10.0.0.7" }
	}`).Apply()
	e.Edit(`entry { cidr = "10.0.0.7" }`, `entries = { "10.0.0.7/32" = {} }`).Apply().ExpectNoWrites()
	e.Edit(`"10.0.0.7/32" = {}`, `"10.0.0.7" = { comment = "" }`).ExpectEmptyPlan()
	e.Edit(`"10.1.0.0/16"`, `"10.2.0.0/16"`).Edit(`entries = {`, `entries = { (terraform_data.late.output) = { no_match = true },`).Converge().ExpectWrites(1)
	e.Edit(`no_match`, `nomatch`).PlanFails("nomatch", "no_match")
}
