package e2e

import (
	"fmt"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
)

func TestDataSourcesFindGuests(t *testing.T) {
	e := harness.New(t)
	e.API.Post("/pools", "poolid=team")
	goldenTemplate(e, "tags=debian")
	e.CreateVM(e.ID+2, "name=twin", "tags=web;prod", "pool=team")
	e.CreateVM(e.ID+3, "name=twin", "tags=web")
	e.Config(runningVM(`tags = ["Web", "Prod"]`) + boxContainer(`tags = ["web"]`+"\n"+`nics = { net0 = { bridge = local.bridge, ipv4 = "dhcp" } }`) + `
	  data "proxmox_vm" "by_id" { vm_id = proxmox_vm.web.vm_id }
	  data "proxmox_vm" "golden" {
	    tags     = ["Debian"]
	    template = true
	  }
	  data "proxmox_container" "by_name" { name = proxmox_container.box.name }
	  data "proxmox_vms" "tagged" {
	    tags       = ["prod", "WEB"]
	    depends_on = [proxmox_vm.web]
	  }
	  data "proxmox_vms" "named" { name = "twin" }
	  data "proxmox_vms" "pooled" { pool = "team" }
	  data "proxmox_vms" "templates" { template = true }
	  data "proxmox_vms" "none" { name = "nobody" }
	  data "proxmox_containers" "all" { depends_on = [proxmox_container.box] }`).Converge()

	e.State("data.proxmox_vm.by_id").Expect("name=web", "running=true", "disks.scsi0.size=4G", "nics.net0.bridge=vmbr0").
		ExpectSame(e.State(web), "ipv4_address", "current_node")
	e.State("data.proxmox_vm.golden").Expect(fmt.Sprint("vm_id=", e.ID+9), "agent=true")
	e.State("data.proxmox_container.by_name").Expect("root_disk.size=2G").ExpectSame(e.State(box), "vm_id", "ipv4_address")
	for name, offsets := range map[string][]int{"tagged": {0, 2}, "named": {2, 3}, "pooled": {2}, "templates": {9}, "none": nil} {
		list := e.State("data.proxmox_vms." + name).Expect(fmt.Sprintf("vms.%d=", len(offsets)))
		for i, offset := range offsets {
			list.Expect(fmt.Sprintf("vms.%d.vm_id=%d", i, e.ID+offset))
		}
	}
	e.State("data.proxmox_containers.all").Expect("containers.0.name=box", "containers.0.running=true", "containers.1=")

	e.WriteFile("wrong.tf", `
	  data "proxmox_vm" "twins" { name = "twin" }
	  data "proxmox_vm" "nobody" { name = "box" }
	  data "proxmox_container" "any" {}`)
	r := e.PlanFails()
	r.About("data.proxmox_vm.twins").ExpectError("several", fmt.Sprint(e.ID+2), fmt.Sprint(e.ID+3))
	r.About("data.proxmox_vm.nobody").ExpectError("no VM", "box")
	r.About("data.proxmox_container.any").ExpectError("vm_id", "name")
}
