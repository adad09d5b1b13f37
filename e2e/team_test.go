package e2e

import (
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
)

func expectSettledSDN(t *testing.T, e *harness.Env) {
	t.Helper()
	if sdn := e.Sim().SDN(); sdn.Pending || sdn.Locked {
		t.Errorf("the SDN is left %+v", sdn)
	}
}

func TestAVnetIsLiveBeforeItsVMStarts(t *testing.T) {
	e := harness.New(t)
	e.Config(`
	resource "proxmox_sdn_zone" "lab" {
	  name = "lab"
	  vlan { bridge = local.bridge }
	}
	resource "proxmox_sdn_vnet" "web" {
	  name = "web"
	  zone = proxmox_sdn_zone.lab.name
	  tag  = 120
	}
	resource "proxmox_sdn_subnet" "web" {
	  vnet = proxmox_sdn_vnet.web.name
	  cidr = "10.120.0.0/24"
	}
	` + webVM(`nics = { net0 = { bridge = proxmox_sdn_vnet.web.name } }`))

	// Starting a VM on a bridge that is not up fails.
	e.Converge().ExpectNoWarning()
	e.Guest(e.ID).Status().Expect("status=running")
	expectSettledSDN(t, e)

	e.Destroy()
	expectSettledSDN(t, e)
	if e.Sim().BridgeIsUp(e.Node, "web") {
		t.Error("the vnet is still up")
	}
}

func TestATeamsEnvironmentIsBuiltInOneApplyAndDestroyedCleanly(t *testing.T) {
	e := harness.New(t)
	before := clusterObjects(t, e)
	e.Config(objectExample(t, "guides", "team", "main.tf")).Converge().ExpectNoWarning()

	var running []string
	for _, g := range e.Sim().Guests() {
		if g.Running && g.Pool == "shop" && strings.Contains(g.Config["net0"], "bridge=shop") {
			running = append(running, g.Type)
		}
	}
	if slices.Sort(running); !slices.Equal(running, []string{"lxc", "qemu", "qemu"}) {
		t.Errorf("running in the team's pool and network: %v", running)
	}
	vm := e.Guest(e.State("proxmox_vm.web[1]").Int("vm_id"))
	vm.Get("/firewall/options").Expect("enable=1")
	vm.Get("/firewall/rules/0").Expect("type=group", "action=shop-web", "enable=1")
	e.API.Get("/cluster/backup/shop-nightly").Expect("pool=shop")
	if rights := e.API.Get("/access/permissions", "userid=shop@pve!terraform", "path=/sdn/zones/teams/shop").String(); !strings.Contains(rights, "SDN.Use") {
		t.Errorf("on its vnet the team's token has %s", rights)
	}

	e.Destroy()
	expectSettledSDN(t, e)
	if after := clusterObjects(t, e); after != before || len(e.Sim().Guests())+len(e.Sim().Disks()) > 0 {
		t.Errorf("the cluster had\n%s\nand is left with\n%s%v %v", before, after, e.Sim().Guests(), e.Sim().Disks())
	}
}
