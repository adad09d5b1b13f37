package e2e

import (
	"testing"
	"time"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/pvesim"
)

const (
	agentRequests = "/agent/|/interfaces$"
	dhcpNIC       = `nics = { net0 = { bridge = local.bridge, ipv4 = "dhcp" } }` + "\n"
)

var docker = []pvesim.Interface{{Name: "docker0", MAC: "02:42:00:00:00:01", Addresses: []string{"172.17.0.1/16"}}}

// slow-dhcp-address, guest-interfaces-come-and-go
func TestAnAddressIsTheNICsOwnAndStaysKnown(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	e.Sim().SetBehaviour(pvesim.EveryGuest, pvesim.Behaviour{AddressDelay: 700 * time.Millisecond, ExtraInterfaces: docker})
	e.Config(webVM(cloneOfGolden+`description = "one"`) + boxContainer(dhcpNIC+`description = "one"`) + `
	  resource "terraform_data" "dns" { input = sort([proxmox_vm.web.ipv4_address, proxmox_container.box.ipv4_address]) }`).Apply().ExpectNoWarning()
	e.State("terraform_data.dns").Expect(`output.value=["192.0.2.50","192.0.2.51"]`)

	busy := append([]pvesim.Interface{}, docker...)
	for _, n := range "12345" {
		busy = append(busy, pvesim.Interface{Name: "veth" + string(n), MAC: "02:42:00:00:01:0" + string(n), Addresses: []string{"fd00::" + string(n) + "/64"}})
	}
	e.Sim().SetBehaviour(pvesim.EveryGuest, pvesim.Behaviour{ExtraInterfaces: busy})
	e.ExpectEmptyPlan()
	e.EditAll(`"one"`, `"two"`).ConvergeRendered().ExpectActions(bothUpdated).ExpectNoText("known after apply")

	e.Sim().SetBehaviour(pvesim.EveryGuest, pvesim.Behaviour{NoAgent: true, NoDHCP: true})
	e.ExpectEmptyPlan()
}

func TestAccAStaticAddressIsKnownInThePlan(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	const static = `ipv4 = "192.0.2.10/24", ipv6 = "2001:db8::10/64"`
	e.Config(webVM(cloneOfGolden+"cloud_init { ip_configs = { net0 = { "+static+" } } }") +
		boxContainer("nics = { net0 = { bridge = local.bridge, "+static+" } }"))
	for _, address := range []string{"192.0.2.10", "192.0.2.11"} {
		plan := e.EditAll("192.0.2.10", address).Plan()
		plan.After(web).Expect("ipv4_address="+address, "ipv6_address=2001:db8::10")
		plan.After(box).Expect("ipv4_address="+address, "ipv6_address=2001:db8::10")
		plan.Converge()
	}
}

func TestEachNICHasItsOwnAddresses(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	e.Sim().SetBehaviour(e.ID, pvesim.Behaviour{Interfaces: []pvesim.Interface{
		{Name: "eth0", MAC: "bc:24:11:00:00:02", Addresses: []string{"198.51.100.7/24"}},
		{Name: "eth1", MAC: "bc:24:11:00:00:01", Addresses: []string{"fe80::1/64", "2001:db8::30/64", "192.0.2.30/24", "192.0.2.31/24"}},
	}})
	e.Config(webVM(cloneOfGolden + `wait_for = "ipv6"
	  nics = {
	    net0 = { mac = "BC:24:11:00:00:01" }
	    net2 = { mac = "BC:24:11:00:00:02", bridge = local.bridge }
	  }`)).Converge()
	e.State(web).Expect("ipv4_address=192.0.2.30", "ipv6_address=2001:db8::30",
		`ipv4_addresses={"net0":["192.0.2.30","192.0.2.31"],"net2":["198.51.100.7"]}`)
}

// agent-missing
func TestWaitingForAnAddressIsBounded(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	e.Sim().SetBehaviour(pvesim.EveryGuest, pvesim.Behaviour{NoAgent: true, NoDHCP: true})
	const brief = `timeouts { wait = "1s" }`
	r := e.Config(webVM(cloneOfGolden+brief) + boxContainer(dhcpNIC+brief)).Apply()
	r.About(web).ExpectWarning("IPv4", "1s", "agent")
	r.About(box).ExpectWarning("IPv4", "1s")
	e.State(web).Expect("running=true", "ipv4_address=")
	e.State(box).Expect("running=true", "ipv4_address=")

	if asked := e.ExpectEmptyPlan().Requests.Matching(agentRequests); len(asked) > 2 {
		t.Errorf("a plan must ask each guest once at most, but sent\n%s", asked)
	}
}

// agent-forbidden
func TestAForbiddenAgentIsNotPolled(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	e.API.Post("/access/roles", "roleid=NoAgent", "privs=VM.Allocate,VM.Audit,VM.Clone,VM.PowerMgmt,VM.Config.Options,VM.Config.Disk,"+
		"VM.Config.Network,Datastore.AllocateSpace,Datastore.Audit,SDN.Use")
	e.UseToken(harness.Grants{"/": "NoAgent"})
	r := e.Config(webVM(cloneOfGolden)).Converge().ExpectWarning("VM.GuestAgent.Audit")
	if asked := r.Requests.Matching(agentRequests); len(asked) > 1 {
		t.Errorf("the refusal was polled:\n%s", asked)
	}
	e.Guest(e.ID).Status().Expect("status=running")
}

func TestWaitingForCloudInitOutlastsTheAgent(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	const takes = 1500 * time.Millisecond
	e.Sim().SetBehaviour(e.ID, pvesim.Behaviour{CloudInitTime: takes})
	e.Config(webVM(cloneOfGolden + "wait_for = \"cloud_init\"\ncloud_init { user = \"ops\" }")).Apply().ExpectNoWarning()
	e.Guest(e.ID).Get("/agent/file-read", "file=/var/lib/cloud/instance/boot-finished")
}
