package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func expectOn(node string, guests ...harness.Guest) {
	for _, g := range guests {
		g.Row().Expect("node=" + node)
	}
}

// expectNoStrayVolumes expects each local volume to be on the node of a guest that has it attached.
func expectNoStrayVolumes(t *testing.T, sim *pvesim.Sim) {
	t.Helper()
	for _, volume := range sim.Disks() {
		g, exists := sim.Guest(volume.Owner)
		attached := slices.ContainsFunc(slices.Collect(maps.Values(g.Config)), func(drive string) bool {
			return strings.HasPrefix(drive+",", volume.ID+",")
		})
		if !exists || !attached || volume.Node != "" && volume.Node != g.Node {
			t.Errorf("%s on %q belongs to no guest there", volume.ID, volume.Node)
		}
	}
}

func TestGuestsSpreadOverTheNodesThatSuitThem(t *testing.T) {
	e := harness.NewCluster(t)
	e.API.Post("/storage", "storage=fast", "type=zfspool", "pool=fast", "nodes=pve3", "content=images,rootdir")
	e.Config(`
	  resource "proxmox_vm" "spread" {
	    count  = 6
	    name   = "spread-${count.index}"
	    memory = 1024
	  }`).Converge()
	perNode := map[string]int{}
	for _, g := range e.Sim().Guests() {
		perNode[g.Node]++
	}
	if want := map[string]int{"pve": 2, "pve2": 2, "pve3": 2}; !maps.Equal(perNode, want) {
		t.Errorf("the guests per node are %v", perNode)
	}

	check(t, e.Sim().SetNodeState("pve2", pvesim.NodeDown))
	e.LoseState()
	e.Config(`
	  resource "proxmox_vm" "needs_storage" { disks = { scsi0 = { storage = "fast", size = 1 } } }
	  resource "proxmox_container" "needs_storage" {
	    os_template = local.os_template
	    root_disk { storage = "fast" }
	  }
	  resource "proxmox_vm" "either" { nodes = ["pve2", "pve"] }`).Converge()
	e.State("proxmox_vm.needs_storage").Expect("current_node=pve3", "node=")
	e.State("proxmox_container.needs_storage").Expect("current_node=pve3")
	e.State("proxmox_vm.either").Expect("current_node=pve")
}

// clone-across-nodes
func TestACloneGoesToAnotherNodeThanItsTemplate(t *testing.T) {
	e := harness.NewCluster(t)
	local, ct := goldenTemplate(e, "ide2=local-lvm:cloudinit"), goldenContainer(e)
	e.CreateTemplate(e.ID+7, "name=on-shared", "scsi0=shared:0,import-from="+e.Image)
	disk, root := local.Mark("scsi0"), ct.Mark("rootfs")
	e.Config(webVM(`clone { name = "golden-5000" }`)+
		namedContainer("box", 1, cloneOfGoldenContainer)+
		namedVM("full", 2, "clone {\n name = \"on-shared\"\n storage = \"local-lvm\"\n}")+
		namedVM("linked", 3, "clone {\n name = \"on-shared\"\n full = false\n}")).EditAll("local.node", `"pve2"`).Converge()

	expectOn("pve2", e.Guest(e.ID), e.Guest(e.ID+1), e.Guest(e.ID+2), e.Guest(e.ID+3))
	e.Guest(e.ID).ExpectCopied(disk, "scsi0")
	e.Guest(e.ID+1).ExpectCopied(root, "rootfs")
	e.Guest(e.ID + 2).Expect("scsi0.0=local-lvm:vm-5002-disk-0")
	e.Guest(e.ID + 3).Remove()
	expectNoStrayVolumes(t, e.Sim())

	// A linked clone of a file needs its base, which is on the template's node only.
	e.CreateTemplate(e.ID+6, "scsi0=data:1")
	e.Config(namedVM("tied", 4, "clone {\n vm_id = local.id + 6\n full = false\n}")).Edit("local.node", `"pve2"`).LoseState()
	e.ApplyFails("linked", "cannot leave pve").ExpectNoWrites()
}

func TestAnAmbiguousSourceIsTheOneOnTheGuestsNode(t *testing.T) {
	e := harness.NewCluster(t)
	for i, node := range []string{"pve", "pve2"} {
		e.API.Post("/nodes/"+node+"/qemu", fmt.Sprint("vmid=", 900+i), "name=debian", "description="+node, "cores="+fmt.Sprint(i+1), "template=1")
	}
	e.Config(stoppedVM(`clone { name = "debian" }`)).Edit("local.node", `"pve3"`).PlanFails("900 on pve", "901 on pve2", "vm_id")
	e.Edit("pve3", "pve2").Converge()
	e.Guest(e.ID).Expect("cores=2")
}

// migrate-and-edit
func TestAChangeOfNodeMigratesAndThenEdits(t *testing.T) {
	e := harness.NewCluster(t)
	goldenTemplate(e)
	const body = cloneOfGolden + "description = \"one\"\ncloud_init { user_data = \"#cloud-config\\npackages: [git]\\n\" }"
	e.Config(webVM(body) + boxContainer(`description = "one"`) + namedVM("managed", 2, body) + `
	  resource "proxmox_ha_resource" "managed" { vm_id = proxmox_vm.managed.vm_id }`).Apply()
	e.Sim().Settle()
	vm, ct, managed := e.Guest(e.ID), e.Guest(e.ID+1), e.Guest(e.ID+2)
	disk, root, managedDisk := vm.Mark("scsi0"), ct.Mark("rootfs"), managed.Mark("scsi0")

	plan := e.EditAll("local.node", `"pve2"`).EditAll(`"one"`, `"two"`).Plan()
	plan.ExpectActions(harness.Actions{web: harness.Update, box: harness.Update, "proxmox_vm.managed": harness.Update})
	plan.ExpectPlannedAction(web, "migrate", "pve2", "while it runs").ExpectPlannedAction(box, "restart")
	r := plan.Converge().ExpectPower(vm.ID).ExpectPower(managed.ID)
	for _, edit := range r.Requests.Writes().Matching("/config$") {
		if strings.Contains(edit.Params.Get("description"), "two") && !strings.HasPrefix(edit.Path, "/nodes/pve2/") {
			t.Errorf("the edit was sent before the guest arrived: %s", edit)
		}
	}
	expectOn("pve2", vm, ct, managed)
	for _, g := range []harness.Guest{vm, ct, managed} {
		g.Status().Expect("status=running")
	}
	vm.Expect("description=two")
	managed.Expect("description=two")
	vm.ExpectCopied(disk, "scsi0")
	ct.ExpectCopied(root, "rootfs")
	managed.ExpectCopied(managedDisk, "scsi0")
	expectNoStrayVolumes(t, e.Sim())

	unhurried := e.EditAll(`"pve2"`, "\"pve3\"\nallow_restart = false").PlanFails()
	unhurried.About(box).ExpectError("migrating", "allow_restart")
	unhurried.About(web).ExpectWarning("will migrate").ExpectNoWarning("restart")
}

// node-offline
func TestAGuestOnADeadNodeStaysInState(t *testing.T) {
	e := harness.NewCluster(t)
	goldenTemplate(e)
	e.Config(strings.ReplaceAll(stoppedVM("cores = 1")+boxContainer("running = true"), "local.node", `"pve3"`) +
		namedVM("near", 2, "running = false\nmemory = 1024") + `data "proxmox_vms" "templates" { template = true }`).Apply()
	check(t, e.Sim().SetNodeState("pve3", pvesim.NodeDown))

	r := e.ExpectEmptyPlan()
	r.About(web).ExpectWarning("pve3")
	r.About(box).ExpectWarning("pve3")

	e.Edit("1024", "2048").Apply().ExpectOnly(harness.Update, "proxmox_vm.near")
	e.State("data.proxmox_vms.templates").Expect("vms.0.vm_id=5009")

	e.Edit("cores = 1", "cores = 2").ApplyFails("pve3")
	e.Run("destroy", "-auto-approve", "-target="+box).ExpectError("pve3")
	e.State(web).Expect("cores=1")
	e.State(box).Expect("current_node=pve3")

	check(t, e.Sim().SetNodeState("pve3", pvesim.NodeUp))
	e.Converge().ExpectActions(bothUpdated)
	e.Guest(e.ID).Expect("cores=2")
}
