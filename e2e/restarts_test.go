package e2e

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// hotplug-without-restart
func TestAccWhatCanBeHotPluggedNeedsNoRestart(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	const rest = "memory = 1024\ndescription = \"one\"\nnics = { net0 = { bridge = local.bridge } }\n"
	e.Config(runningVM(rest+"numa = true\n"+`hotplug = ["memory", "disk", "network"]`+"\ndisks = {}") + boxContainer(rest+"cores = 1\nmounts = {}")).Apply()
	vm, ct := e.Guest(e.ID), e.Guest(e.ID+1)
	vmBefore, ctBefore := vm.Status(), ct.Status()

	e.EditAll("1024", "1536").EditAll(`"one"`, `"two"`).Edit("cores = 1", "cores = 2")
	e.EditAll("local.bridge }", "local.bridge, vlan = 7 }, net1 = { bridge = local.bridge }")
	e.Edit("disks = {}", `disks = { scsi1 = { storage = local.storage, size = "10G" } }`)
	e.Edit("mounts = {}", `mounts = { mp0 = { storage = local.storage, size = "10G", path = "/data" } }`)
	e.Converge().ExpectActions(bothUpdated).ExpectNoWarning().ExpectPower(vm.ID).ExpectPower(ct.ID)
	vm.Expect("memory=1536", "scsi1.size=10G", "net0.tag=7", "net1.bridge="+e.Bridge)
	ct.Expect("memory=1536", "cores=2", "mp0.size=10G", "net0.tag=7", "net1.name=eth1")
	vm.ExpectPending()
	ct.ExpectPending()
	vm.Status().ExpectSame(vmBefore, "pid")
	ct.Status().ExpectSame(ctBefore, "pid")
}

// restart-when-needed
func TestAccOneAnnouncedRestartServesAllChanges(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	e.Config(runningVM("cores = 1\nmemory = 1024\ndisks = { scsi0 = { size = \"5G\" } }\ncloud_init { user = \"ops\" }") +
		boxContainer("tty = 2\ndns_domain = \"example.com\"")).Apply()
	vm, ct := e.Guest(e.ID), e.Guest(e.ID+1)

	e.Edit("cores = 1", "cores = 2").Edit("1024", "2048").Edit(`"5G"`, `"6G", discard = true`).Edit("ops", "admin")
	e.Edit("tty = 2", "tty = 1").Edit("example.com", "example.org")
	plan := e.Plan().ExpectPlannedAction(web, "restart", "cores", "memory", "discard").ExpectPlannedAction(box, "restart", "tty", "dns_domain")
	plan.About(web).ExpectWarning("will restart", "cores", "memory", "allow_restart")
	plan.About(box).ExpectWarning("will restart", "tty")
	plan.Converge().ExpectPower(vm.ID, "shutdown", "start").ExpectPower(ct.ID, "shutdown", "start")
	vm.Expect("cores=2", "memory=2048", "scsi0.discard=on", "scsi0.size=6G")
	ct.Expect("tty=1", "searchdomain=example.org")
	for _, g := range []harness.Guest{vm, ct} {
		g.ExpectPending()
		g.Status().Expect("status=running")
	}

	// A guest that is to be off is not started for the sake of a change.
	e.Edit("cores = 2", "cores = 1\nrunning = false").Edit("tty = 1", "tty = 3\nrunning = false")
	e.Converge().ExpectWarning("shut down").ExpectNoWarning("restart").ExpectPower(vm.ID, "shutdown").ExpectPower(ct.ID, "shutdown")
	vm.Expect("cores=1")
	ct.Expect("tty=3")
}

// restart-when-needed, resize-with-pending-option
func TestAccWithoutRestartsChangesWait(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	e.Config(runningVM("allow_restart = false\ncores = 1\ndisks = { scsi0 = { size = \"10G\" } }") +
		boxContainer("allow_restart = false\n"+`mounts = { mp0 = { storage = local.storage, size = "10G", path = "/data" } }`)).Apply()
	vm, ct := e.Guest(e.ID), e.Guest(e.ID+1)
	expectSizes := func(size int) {
		t.Helper()
		vm.Expect(fmt.Sprintf("scsi0.size=%dG", size))
		vm.ExpectSize("scsi0", size*harness.GiB)
		ct.Expect(fmt.Sprintf("mp0.size=%dG", size))
		ct.ExpectSize("mp0", size*harness.GiB)
	}

	e.Edit("cores = 1", "cores = 2").Edit(`"10G" }`, `"15G", cache = "writeback" }`).Edit(`"10G", path`, `"15G", backup = false, path`)
	e.Apply().ExpectPower(vm.ID).ExpectPower(ct.ID)
	waiting := e.ExpectEmptyPlan()
	waiting.About(web).ExpectWarning("restart", "cores", "cache")
	waiting.About(box).ExpectWarning("restart", "backup")
	vm.ExpectPending("cores", "scsi0")
	ct.ExpectPending("mp0")
	expectSizes(15)

	// The change that waits holds the old size, and must not bring it back.
	e.EditAll("15G", "16G").Converge().ExpectPower(vm.ID).ExpectPower(ct.ID)
	expectSizes(16)
	for _, g := range []harness.Guest{vm, ct} {
		g.Post("/status/shutdown")
		g.Post("/status/start")
		g.ExpectPending()
	}
	expectSizes(16)
	vm.Expect("cores=2", "scsi0.cache=writeback")
	e.ExpectEmptyPlan().ExpectNoWarning()

	e.Edit("local.storage, size", "local.dir_storage, size").PlanFails("mp0", "allow_restart")
}

func TestAccAllowingRestartsAppliesWhatWaited(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	e.Config(runningVM("allow_restart = false\ncores = 1\nmemory = 1024")).Apply()
	vm := e.Guest(e.ID)
	e.Edit("cores = 1", "cores = 2").Edit("1024", "2048").Apply()

	e.Edit("2048", "1024").Apply().ExpectPower(vm.ID)
	vm.ExpectPending("cores")

	e.Edit("allow_restart = false\n", "").Converge().ExpectWarning("will restart", "cores").ExpectPower(vm.ID, "shutdown", "start")
	vm.Expect("cores=2", "memory=1024")
}

// destroy-unresponsive-guest
func TestAccAGuestThatIgnoresShutdownIsStoppedHard(t *testing.T) {
	e := harness.New(t)
	e.Config(webVM("cores = 1\ndisks = { scsi0 = { storage = local.storage, size = 1 } }\ntimeouts { shutdown = \"2s\" }")).Apply()
	vm := e.Guest(e.ID)

	e.Edit("cores = 1", "cores = 2").Converge()
	vm.Expect("cores=2")
	vm.Status().Expect("status=running")

	e.Edit(`timeouts { shutdown = "2s" }`, "").Converge().ExpectNoWrites()
	var shutdowns []string
	for _, r := range e.Destroy().Requests.Matching("/status/shutdown$") {
		shutdowns = append(shutdowns, r.Params.Get("timeout"))
	}
	// After a hard stop and a start, a real node keeps the VM locked for a while, so the request may be repeated.
	if !slices.Equal(slices.Compact(shutdowns), []string{"10"}) {
		t.Errorf("the guest was given %q seconds to shut down, want 10", shutdowns)
	}
	vm.ExpectGone()
}

func TestMaxRestartsRollsThroughAGroup(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	e.Sim().SetBehaviour(pvesim.EveryGuest, pvesim.Behaviour{AgentDelay: 200 * time.Millisecond})
	e.Config(`provider "proxmox" { max_restarts = 1 }
	  resource "proxmox_vm" "web" {
	    count = 4
	    cores = 1
	    clone { vm_id = local.id + 9 }
	    cloud_init { ip_configs = { net0 = { ipv4 = "192.0.2.${10 + count.index}/24" } } }
	  }`).Apply()
	e.Sim().ClearRequests()

	e.Edit("cores = 1", "cores = 2").Apply()
	var down string
	restarts := 0
	for _, r := range e.Sim().Requests() {
		switch guest := path.Dir(path.Dir(r.Path)); {
		case strings.HasSuffix(r.Path, "/status/shutdown"):
			if down != "" {
				t.Fatalf("%s went down before %s was back", guest, down)
			}
			down = guest
			restarts++
		case guest == down && strings.Contains(r.Path, "/agent/") && r.Status == 200:
			down = ""
		}
	}
	if restarts != 4 || down != "" {
		t.Errorf("%d guests restarted, and %q is not back", restarts, down)
	}
}

func TestARestartThatThePlanDidNotAnnounceIsNotMade(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	e.Config(runningVM("numa = true\nhotplug = [\"memory\"]\nmemory = 2048")).Apply()
	vm := e.Guest(e.ID)
	plan := e.Edit("2048", "4096").Edit("hotplug = [\"memory\"]\n", "hotplug = [\"memory\"]\nnics = { net0 = { vlan = 5 } }\n").Plan()
	plan.ExpectNoWarning("restart")

	check(t, e.Sim().SetConfig(vm.ID, pvesim.Params{"hotplug": "disk"}))
	plan.Apply().ExpectPower(vm.ID).ExpectWarning("wait for a restart")

	e.Converge().ExpectWarning("will restart").ExpectPower(vm.ID, "shutdown", "start")
	vm.Expect("memory=4096", "net0.tag=5")
	vm.ExpectPending()
}

func TestAccAGuestStoppedByHandIsStartedAgain(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	e.Config(runningVM("running = true") + boxContainer("running = true")).Apply()
	e.Guest(e.ID).Post("/status/shutdown")
	e.Guest(e.ID + 1).Post("/status/shutdown")
	e.Converge().ExpectActions(bothUpdated).ExpectPower(e.ID, "start").ExpectPower(e.ID+1, "start")
}

func TestAGuestThatDoesNotComeBackStopsTheRollout(t *testing.T) {
	e := harness.New(t)
	goldenTemplate(e)
	e.Config(`provider "proxmox" { max_restarts = 1 }
	  resource "proxmox_vm" "web" {
	    count = 3
	    cores = 1
	    agent = true
	    clone { vm_id = local.id + 9 }
	    cloud_init { ip_configs = { net0 = { ipv4 = "192.0.2.${10 + count.index}/24" } } }
	    timeouts { wait = "1s" }
	  }`).Apply()
	shutdowns := func(r *harness.Result) int { return len(r.Requests.Matching("/status/shutdown$")) }

	e.Sim().SetBehaviour(pvesim.EveryGuest, pvesim.Behaviour{NoAgent: true})
	if r := e.Edit("cores = 1", "cores = 2").ApplyFails("gave up waiting").ExpectError("has not come back"); shutdowns(r) != 1 {
		t.Errorf("%d guests went down, want 1", shutdowns(r))
	}
	// Trying again, as a pipeline does, must not take down the next one.
	if r := e.ApplyFails("has not come back"); shutdowns(r) != 0 {
		t.Errorf("%d more guests went down", shutdowns(r))
	}
	e.Sim().SetBehaviour(pvesim.EveryGuest, pvesim.Behaviour{})
	if r := e.Edit(`"1s"`, `"1m"`).Converge(); shutdowns(r) != 2 {
		t.Errorf("%d guests restarted once the first was back, want 2", shutdowns(r))
	}

	e.Edit("agent = true", "agent = false").Plan().ExpectWarning("max_restarts cannot tell when it is back", "agent = true")
}
