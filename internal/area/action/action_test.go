package action_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/pvesim"
)

const (
	makeVM   = areatest.MakeVM + " agent=1 cores=1 scsi0=local-lvm:0,import-from=local:import/tiny-linux.qcow2 boot=order=scsi0"
	vmStatus = "/nodes/pve/qemu/100/status/current"
	startVM  = "POST /nodes/pve/qemu/100/status/start"
)

func withGuests(t *testing.T) *areatest.Rig {
	r := areatest.New(t, pvesim.Options{Nodes: 3}, areatest.AsToken)
	r.Admin(makeVM, areatest.MakeContainer)
	return r
}

func invoke(r *areatest.Rig, name, arguments string) string {
	progress, diags := r.Invoke(name, arguments)
	r.Quiet(diags)
	return strings.Join(progress, "\n")
}

func TestEachPowerCommandEndsInItsState(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ id, status, setup string }{
		"VM": {"100", vmStatus, "GET /version"}, "container": {"101", "/nodes/pve2/lxc/101/status/current", "GET /version"},
		"VM under HA": {"100", vmStatus, "POST /cluster/ha/resources sid=vm:100 state=stopped"},
	} {
		t.Run(name, func(t *testing.T) {
			r := withGuests(t)
			r.Admin(c.setup)
			for _, step := range [][2]string{
				{"reboot", "stopped"}, {"Start", "running"}, {"start", "running"}, {"reboot", "running"}, {"shutdown", "stopped"}, {"start", "running"}, {"stop", "stopped"},
			} {
				invoke(r, "guest_power", `{"vm_id": `+c.id+`, "command": "`+step[0]+`"}`)
				r.Holds(c.status, `"status":"`+step[1]+`"`)
			}
		})
	}
}

func TestARebootAppliesPendingChanges(t *testing.T) {
	r := withGuests(t)
	r.Admin(startVM, "PUT /nodes/pve/qemu/100/config cores=2")
	r.Holds("/nodes/pve/qemu/100/config current=1", `"cores":1`)
	invoke(r, "guest_power", `{"vm_id": 100, "command": "reboot"}`)
	r.Holds("/nodes/pve/qemu/100/config current=1", `"cores":2`)
}

func TestThePowerIsCutOnlyWithForce(t *testing.T) {
	r := withGuests(t)
	r.Sim.SetBehaviour(100, pvesim.Behaviour{IgnoresShutdown: true})
	r.Admin(startVM)
	_, diags := r.Invoke("guest_power", `{"vm_id": 100, "command": "reboot", "timeout": "1s"}`)
	r.Says(diags, "ERROR: Guest 100: shutting down failed", "still running", "force = true")
	r.Holds(vmStatus, `"status":"running"`)
	invoke(r, "guest_power", `{"vm_id": 100, "command": "shutdown", "timeout": "1s", "force": true}`)
	r.Holds(vmStatus, `"status":"stopped"`)

	_, diags = r.Invoke("guest_power", `{"vm_id": 102, "command": "start"}`)
	r.Says(diags, "ERROR", "there is no guest 102")
}

func TestARollbackLeavesThePowerAsItWas(t *testing.T) {
	r := withGuests(t)
	r.Admin("POST /nodes/pve/qemu/100/snapshot snapname=clean")
	for _, c := range []struct{ before, start, after string }{
		{"stop", "null", "stopped"}, {"stop", "true", "running"}, {"start", "null", "running"}, {"start", "false", "stopped"},
	} {
		invoke(r, "guest_power", `{"vm_id": 100, "command": "`+c.before+`"}`)
		r.Admin("PUT /nodes/pve/qemu/100/config onboot=1")
		invoke(r, "snapshot_rollback", `{"vm_id": 100, "name": "clean", "start": `+c.start+`}`)
		if r.Holds(vmStatus, `"status":"`+c.after+`"`); strings.Contains(r.Look("/nodes/pve/qemu/100/config"), "onboot") {
			t.Errorf("%+v: it was not rolled back", c)
		}
	}
	r.WroteNothing(func() {
		_, diags := r.Invoke("snapshot_rollback", `{"vm_id": 100, "name": "claen"}`)
		r.Says(diags, "ERROR", "no such snapshot", "The guest has clean")
	})
}

func TestARollbackToMemoryLeavesTheVMRunning(t *testing.T) {
	r := withGuests(t)
	r.Admin(startVM, "POST /nodes/pve/qemu/100/snapshot snapname=warm vmstate=1")
	invoke(r, "snapshot_rollback", `{"vm_id": 100, "name": "warm"}`)
	r.Holds(vmStatus, `"status":"running"`)
}

func TestAProgramGetsItsTextAsWritten(t *testing.T) {
	r := withGuests(t)
	var command []string
	var input string
	r.Sim.SetBehaviour(100, pvesim.Behaviour{AgentDelay: 200 * time.Millisecond, Exec: func(c []string, i string) pvesim.ExecResult {
		command, input = c, i
		return pvesim.ExecResult{Stdout: "größer €\r\nread " + i, Stderr: "a remark\n", Duration: 50 * time.Millisecond}
	}})
	r.Admin(startVM)
	progress := invoke(r, "guest_exec", `{"vm_id": 100, "command": ["join", "a,b $(c)", "", "0"], "input": "sécret-€-token\n"}`)
	if !slices.Equal(command, []string{"join", "a,b $(c)", "", "0"}) || input != "sécret-€-token\n" {
		t.Errorf("it ran %q with %q", command, input)
	}
	if progress != "Guest 100: running join\ngrößer €\nread ***\na remark" {
		t.Errorf("it printed %q", progress)
	}
}

func TestAProgramThatFailsOrCannotRunSaysWhy(t *testing.T) {
	r := withGuests(t)
	fails := func(arguments string, words ...string) {
		t.Helper()
		_, diags := r.Invoke("guest_exec", arguments)
		r.Says(diags, append(words, "ERROR")...)
	}
	fails(`{"vm_id": 100, "command": ["true"]}`, "VM 100 is not running")
	fails(`{"vm_id": 101, "command": ["true"]}`, "it is a container")
	fails(`{"vm_id": 100, "command": []}`, "must start with a program")
	fails(`{"vm_id": 100, "command": ["echo", "€"]}`, "must be ASCII", "input")
	r.Admin(startVM)
	fails(`{"vm_id": 100, "command": ["nope"]}`, "no such program")

	r.Sim.SetBehaviour(100, pvesim.Behaviour{Exec: func([]string, string) pvesim.ExecResult { return pvesim.ExecResult{ExitCode: 3, Stderr: "disk full"} }})
	fails(`{"vm_id": 100, "command": ["dd"]}`, "Guest 100: dd failed", "exited with 3", "disk full")
	r.Sim.SetBehaviour(100, pvesim.Behaviour{Exec: func([]string, string) pvesim.ExecResult { return pvesim.ExecResult{Duration: time.Hour} }})
	fails(`{"vm_id": 100, "command": ["sleep"], "timeout": "1s"}`, "how it ended is not known", "raise timeout")
}

func TestAProgramIsNeverStartedTwice(t *testing.T) {
	t.Parallel()
	for _, kind := range pvesim.FaultKinds() {
		t.Run(string(kind), func(t *testing.T) {
			r, runs := withGuests(t), 0
			r.Sim.SetBehaviour(100, pvesim.Behaviour{Exec: func([]string, string) pvesim.ExecResult { runs++; return pvesim.ExecResult{} }})
			r.Admin(startVM)
			fault := r.Sim.Inject(pvesim.Fault{Kind: kind, Method: http.MethodPost, Path: "/agent/exec", For: time.Millisecond})
			if _, diags := r.Invoke("guest_exec", `{"vm_id": 100, "command": ["true"]}`); fault.Hits() != 1 || runs > 1 || runs == 0 && !areatest.Failed(diags) {
				t.Errorf("it ran %d times, and says: %s", runs, areatest.Render(diags))
			}
		})
	}
}

func TestAnActionWaitsForALock(t *testing.T) {
	r := withGuests(t)
	r.Admin("POST /nodes/pve/qemu/100/snapshot snapname=clean", startVM)
	for path, call := range map[string][2]string{
		"/status/shutdown": {"guest_power", `"command": "reboot"`}, "/status/start": {"guest_power", `"command": "reboot"`}, "/rollback": {"snapshot_rollback", `"name": "clean"`},
	} {
		fault := r.Sim.Inject(pvesim.Fault{Kind: pvesim.FailBefore, Method: http.MethodPost, Path: path, Status: http.StatusInternalServerError,
			Message: "can't lock file '/var/lock/qemu-server/lock-100.conf' - got timeout"})
		invoke(r, call[0], `{"vm_id": 100, `+call[1]+`}`)
		if r.Holds(vmStatus, `"status":"running"`); fault.Hits() != 1 {
			t.Errorf("%s met no lock", path)
		}
	}
	err := r.Sim.SetConfig(100, pvesim.Params{"lock": "rollback"})
	if _, diags := r.Invoke("snapshot_rollback", `{"vm_id": 100, "name": "clean"}`); err != nil || !strings.Contains(areatest.Render(diags), "locked (rollback)") {
		t.Errorf("the lock of a rollback that broke off gives %v %s", err, areatest.Render(diags))
	}
}
