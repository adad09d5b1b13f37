package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// unnumbered are a VM and a container whose creation takes several steps, and that have no id to be found by.
var unnumbered = map[string]string{
	"VM":        clones("proxmox_vm", "web", 1, cloneOfGolden+"protection = true\ndisks = { scsi0 = { size = \"9G\" } }\n"),
	"container": clones("proxmox_container", "box", 1, cloneOfGoldenContainer+"protection = true\nroot_disk { size = \"9G\" }\n"),
}

func forEachKind(t *testing.T, options pvesim.Options, test func(*testing.T, *harness.Env)) {
	t.Parallel()
	for kind, config := range unnumbered {
		t.Run(kind, func(t *testing.T) {
			e := harness.NewWith(t, options)
			goldenTemplate(e)
			goldenContainer(e)
			test(t, e.Config(config))
		})
	}
}

func TestCtrlCStopsPromptlyAndSavesWhatExists(t *testing.T) {
	forEachKind(t, pvesim.Options{}, func(t *testing.T, e *harness.Env) {
		gate := e.Hold("PUT .*/resize")
		apply := e.StartApply()
		gate.Wait(apply)
		apply.Interrupt()
		// The request is still held, so the run ends only if it does not wait for the reply.
		apply.Wait().ExpectError()
		gate.Drop()
		expectAllInState(t, e.Sim(), 1, e.StateFile())

		e.Converge()
		expectAllInState(t, e.Sim(), 1, e.StateFile())
	})
}

func TestCtrlCDuringACopyOrphansNothing(t *testing.T) {
	forEachKind(t, pvesim.Options{CopyDuration: time.Second}, func(t *testing.T, e *harness.Env) {
		gate := e.Hold("GET .*/tasks/")
		apply := e.StartApply()
		gate.Wait(apply)
		apply.Interrupt()
		gate.Release()
		apply.Wait()

		e.Converge()
		expectAllInState(t, e.Sim(), 1, e.StateFile())
	})
}

func TestTheApplyAfterAKillFinishesTheHalfMadeGuest(t *testing.T) {
	forEachKind(t, pvesim.Options{}, func(t *testing.T, e *harness.Env) {
		gate := e.Hold("PUT .*/resize")
		apply := e.StartApply()
		gate.Wait(apply)
		apply.Kill()
		gate.Drop()

		if again := e.Converge().Requests.Matching("POST .*/clone"); len(again) > 0 {
			t.Errorf("a second guest was made:\n%s", again)
		}
		expectAllInState(t, e.Sim(), 1, e.StateFile())
		e.Guest(100).Expect("protection=1", "description=")
	})
}

func TestAGuestThatFailsToStartIsInStateAndRebuilt(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	e.Sim().SetBehaviour(pvesim.EveryGuest, pvesim.Behaviour{StartError: "cannot allocate memory"})
	failed := e.Config(runningVM("protection = true") + boxContainer("protection = true")).ApplyFails()
	failed.About(web).ExpectError("start", "cannot allocate memory")
	failed.About(box).ExpectError("start", "cannot allocate memory")
	expectAllInState(t, e.Sim(), 2, e.StateFile())

	e.Sim().SetBehaviour(pvesim.EveryGuest, pvesim.Behaviour{})
	e.Converge().ExpectActions(bothReplaced)
	expectAllInState(t, e.Sim(), 2, e.StateFile())
}

func TestFallbackEndpointsTakeOverInMidApply(t *testing.T) {
	e := harness.NewCluster(t)
	sim := e.Sim()
	var death sync.Once
	sim.Inject(pvesim.Fault{Kind: pvesim.DropAfter, Method: "POST", Path: "/nodes/pve/qemu"})
	sim.Inject(pvesim.Fault{Method: "POST", Path: "/status/start", Do: func() {
		death.Do(func() {
			if err := sim.SetNodeState("pve3", pvesim.NodeDown); err != nil {
				t.Error(err)
			}
		})
	}})
	e.Config(fmt.Sprintf("provider \"proxmox\" {\n endpoint = %q\n fallback_endpoints = [%q]\n}\n", sim.NodeEndpoint("pve3"), sim.NodeEndpoint("pve2")) +
		webVM("disks = { scsi0 = { storage = local.storage, import_from = local.image } }") + boxContainer("")).Converge()

	served := map[string]bool{}
	for _, r := range sim.Requests() {
		served[r.Node] = true
	}
	if !served["pve3"] || !served["pve2"] {
		t.Errorf("the requests went to %v", served)
	}
	expectAllInState(t, sim, 2, e.StateFile())
	e.Guest(e.ID).Status().Expect("status=running")
	e.Guest(e.ID + 1).Status().Expect("status=running")
}

func TestGuestsThatAKillLostFromTheStateAreNeverMadeTwice(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	config := `resource "proxmox_vm" "web" {
	  count = 3
	  name  = "web-${count.index}"
	  cloud_init { user_data = "#cloud-config\n" }
	  ` + cloneOfGolden + "}\n" + strings.Replace(boxContainer("depends_on = [proxmox_vm.web]"), "vm_id = local.id + 1", "", 1)
	gate := e.Config(config).Hold("POST .*/lxc$")
	apply := e.StartApply()
	gate.Wait(apply)
	apply.Kill()
	gate.Drop()
	e.WriteFile("terraform.tfstate", "") // Terraform would have saved them, and OpenTofu may have.

	fresh := e.Colleague().Config(config).ApplyFails("second copy", "import {", "to = proxmox_vm.NAME").ExpectNoWrites()
	fresh.ExpectWarning("second copy")

	if again := e.Converge().Requests.Writes().Matching("/clone|/upload|/qemu/.*/status/"); len(again) > 0 {
		t.Errorf("the guests were not taken up as they are:\n%s", again)
	}
	expectAllInState(t, e.Sim(), 4, e.StateFile())
}

func TestGuestsOfOneNameInOneStateAreNoCopies(t *testing.T) {
	e := harness.New(t)
	e.Config(`resource "proxmox_vm" "web" {
	  count   = 1
	  name    = "web"
	  running = false
	  lifecycle { create_before_destroy = true }
	}`).Apply()
	e.Edit("count   = 1", "count = 3").Apply().ExpectNoWarning("copy")
	e.Apply("-replace=proxmox_vm.web[1]").ExpectNoWarning("copy")
	e.Edit(`"proxmox_vm" "web"`, `"proxmox_vm" "app"`).Converge().ExpectNoWarning("copy")
	expectAllInState(t, e.Sim(), 3, e.StateFile())
}

func TestAccAGuestThatAKilledRestartLeftOffIsStartedFromAnyFolder(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	e.Config(runningVM("description = \"notes\"\ncores = 1")).Apply()
	gate := e.Edit("cores = 1", "cores = 2").Hold("POST .*/status/start")
	other := e.Colleague().Config(runningVM("description = \"notes\"\ncores = 2"))
	other.WriteFile("terraform.tfstate", e.StateFile().String())
	apply := e.StartApply()
	gate.Wait(apply)
	apply.Kill()
	gate.Drop()

	other.Converge().ExpectPower(e.ID, "start")
	e.Guest(e.ID).Expect("description=notes", "cores=2")
	e.Guest(e.ID).Status().Expect("status=running")
}

// The CLI closes a provider once its last resource is done, and can be killed after that with its state unsaved.
func TestGuestsThatTheStateLostAfterAnOrderlyEndAreNeverMadeTwice(t *testing.T) {
	e := harness.New(t)
	e.Config(`resource "proxmox_vm" "nameless" {
	  count   = 2
	  running = false
	}
	resource "proxmox_vm" "web" {
	  name        = "web"
	  running     = false
	  description = "generated: one"
	}`).Apply()
	e.WriteFile("terraform.tfstate", "")

	refusal := e.Edit("generated: one", "generated: two").ApplyFails().ExpectNoWrites()
	for id := 100; id < 103; id++ {
		refusal.ExpectError("second copy", fmt.Sprintf("id = \"%d\"", id))
	}
}

func TestNamelessGuestsInOneStateAreNoCopies(t *testing.T) {
	e := harness.New(t)
	e.Config("resource \"proxmox_vm\" \"nameless\" {\n count = 1\n running = false\n}").Apply()
	e.Edit("count = 1", "count = 2").Apply()
	e.Edit("count = 2", "count = 3").Converge("-refresh=false")
	expectAllInState(t, e.Sim(), 3, e.StateFile())
}
