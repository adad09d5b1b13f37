package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// clones declares VMs or containers that have no id.
func clones(kind, name string, count int, source string) string {
	return fmt.Sprintf("resource %q %q {\n count = %d\n name = \"%[2]s-${count.index}\"\n running = false\n%[4]s}\n", kind, name, count, source)
}

// expectAllInState expects the states to hold every guest but the templates and one named "theirs".
func expectAllInState(t *testing.T, sim *pvesim.Sim, want int, states ...harness.Value) {
	t.Helper()
	names := map[int]string{}
	for _, state := range states {
		for _, resource := range state.List("resources") {
			for _, instance := range resource.List("instances") {
				names[instance.Int("attributes.vm_id")] = instance.Get("attributes.name")
			}
		}
	}
	if len(names) != want {
		t.Errorf("state has %d distinct ids, want %d", len(names), want)
	}
	for _, g := range sim.Guests() {
		name := g.Config["name"] + g.Config["hostname"]
		if g.Config["template"] == "" && name != "theirs" && names[g.ID] != name {
			t.Errorf("guest %d is %q, but state has %q", g.ID, name, names[g.ID])
		}
		delete(names, g.ID)
	}
	if len(names) > 0 {
		t.Errorf("state has guests that do not exist: %v", names)
	}
	expectNoStrayVolumes(t, sim)
}

// parallel-clones
func TestParallelClonesOutlastLocksAndALostID(t *testing.T) {
	e := harness.NewWith(t, pvesim.Options{AllocationDuration: 30 * time.Millisecond, CopyDuration: 30 * time.Millisecond})
	goldenTemplate(e)
	goldenContainer(e)
	var rival sync.Once
	var taken int
	e.OnRequest("POST .*/qemu/.*/clone$", func(r harness.Request) {
		rival.Do(func() {
			if _, err := e.Sim().Call("POST", "/nodes/pve/qemu", pvesim.Params{"vmid": r.Params.Get("newid"), "name": "theirs"}); err != nil {
				t.Error(err)
			}
			taken, _ = strconv.Atoi(r.Params.Get("newid"))
		})
	})
	release, err := e.Sim().HoldStorageLock("pve", "local-lvm")
	check(t, err)
	apply := e.Config(clones("proxmox_vm", "web", 10, cloneOfGolden) + clones("proxmox_container", "box", 5, cloneOfGoldenContainer)).StartApply()
	e.Eventually("a lock to time out", func() bool {
		return slices.ContainsFunc(e.Sim().Tasks(), func(task pvesim.Task) bool { return strings.Contains(task.ExitStatus, "timeout") })
	})
	release()
	apply.Wait().ExpectSuccess()

	e.ExpectEmptyPlan()
	expectAllInState(t, e.Sim(), 15, e.StateFile())
	rival.Do(func() {})
	e.Guest(taken).Expect("name=theirs", "scsi0=", "description=")
}

func TestFiftyGuestsFromTwoRunsAtOnce(t *testing.T) {
	e := harness.NewWith(t, pvesim.Options{TaskDuration: 10 * time.Millisecond})
	goldenTemplate(e)
	goldenContainer(e)
	other := e.Colleague()
	// Both runs use the same names, so only the ids tell their guests apart.
	config := clones("proxmox_vm", "web", 15, cloneOfGolden) + clones("proxmox_vm", "blank", 5, "") + clones("proxmox_container", "box", 5, cloneOfGoldenContainer)
	first, second := e.Config(config).StartApply(), other.Config(config).StartApply()
	first.Wait().ExpectSuccess()
	second.Wait().ExpectSuccess()
	expectAllInState(t, e.Sim(), 50, e.StateFile(), other.StateFile())
}

// transient-errors-after-create
func TestACreationOutlastsAFailedPollAndALaggingList(t *testing.T) {
	e := harness.NewWith(t, pvesim.Options{ListLag: time.Hour})
	polls := e.Sim().Inject(pvesim.Fault{Kind: pvesim.FailBefore, Path: "/tasks/", Status: 599, Times: 2})
	replies := e.Sim().Inject(pvesim.Fault{Kind: pvesim.DropAfter, Method: "POST", Path: "/status/start", Times: 2})
	e.Config(webVM("disks = { scsi0 = { storage = local.storage, import_from = local.image } }") + boxContainer("")).Converge()
	if polls.Hits() != 2 || replies.Hits() != 2 {
		t.Fatalf("the faults hit %d polls and %d starts", polls.Hits(), replies.Hits())
	}
	expectAllInState(t, e.Sim(), 2, e.StateFile())
	for _, g := range e.Sim().Guests() {
		if g.Boots != 1 || !g.Running {
			t.Errorf("guest %d booted %d times, and running is %t", g.ID, g.Boots, g.Running)
		}
	}
}

// ticket-expires
func TestAnExpiredTicketIsRenewedInMidApply(t *testing.T) {
	e := harness.New(t)
	e.UseRoot()
	var expiry sync.Once
	e.OnRequest("/tasks/", func(harness.Request) { expiry.Do(e.Sim().ExpireTickets) })
	e.Config(webVM("") + boxContainer("")).Converge()
	if !slices.ContainsFunc(e.Sim().Requests(), func(r pvesim.Request) bool { return r.Status == 401 }) {
		t.Error("no request met the expired ticket")
	}
	expectAllInState(t, e.Sim(), 2, e.StateFile())
}

func TestALockedGuestIsWaitedForWithinItsTimeout(t *testing.T) {
	e := harness.New(t)
	e.Config(stoppedVM("memory = 1024\ntimeouts { update = \"3s\" }") + boxContainer("running = false\nmemory = 1024\ntimeouts { update = \"3s\" }")).Apply()
	setLocks := func(lock string) {
		check(t, e.Sim().SetConfig(e.ID, pvesim.Params{"lock": lock}))
		check(t, e.Sim().SetConfig(e.ID+1, pvesim.Params{"lock": lock}))
	}
	setLocks("backup")
	late := e.EditAll("1024", "2048").ApplyFails()
	late.About(web).ExpectError("backup")
	late.About(box).ExpectError("backup")
	e.State(web).Expect("memory=1024")

	before := len(e.Requests())
	apply := e.EditAll(`"3s"`, `"10m"`).StartApply()
	e.Eventually("several tries", func() bool { return len(e.Requests()[before:].Matching("/5000/")) > 8 })
	setLocks("")
	apply.Wait().ExpectSuccess()
	e.Guest(e.ID).Expect("memory=2048")
	e.Guest(e.ID + 1).Expect("memory=2048")
}

// plan-200-vms
func TestAPlanOfManyGuestsAsksEachLittle(t *testing.T) {
	const vms, containers = 200, 20
	e := harness.New(t)
	goldenTemplate(e)
	goldenContainer(e, "net0=name=eth0,bridge=vmbr0,ip=dhcp")
	e.Config(clones("proxmox_vm", "web", vms, cloneOfGolden) + clones("proxmox_container", "box", containers, cloneOfGoldenContainer))
	e.EditAll("running = false", "memory = 64\nwait_for = \"none\"").Apply()
	for id := 100; id < 120; id++ {
		e.Sim().SetBehaviour(id, pvesim.Behaviour{NoAgent: true})
	}

	sent := e.ExpectEmptyPlan().Requests
	if limit := 2*(vms+containers) + 10; len(sent) > limit || len(sent.Matching("/cluster/resources")) > 1 {
		t.Errorf("the plan sent %d requests, want %d at most, and these lists:\n%s", len(sent), limit, sent.Matching("/cluster/"))
	}
}
