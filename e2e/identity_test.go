package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func TestAccAStrangerThatTookOverTheIDIsLeftAlone(t *testing.T) {
	e := harness.New(t)
	const nic = "nics = { net0 = { bridge = local.bridge } }\n"
	e.Config(stoppedVM(nic+"memory = 1024") + boxContainer(nic+"running = false\nmemory = 1024")).Apply()
	edit := e.EditAll("1024", "2048").Plan()
	destroy := e.Plan("-destroy")
	e.Guest(e.ID).Remove()
	e.Guest(e.ID + 1).Remove()
	vm := e.CreateVM(e.ID, "name=web", "memory=1024")
	ct := e.CreateContainer(e.ID+1, "hostname=box", "memory=1024", "net0=name=eth0,bridge="+e.Bridge)
	state, err := os.ReadFile(filepath.Join(e.Dir, "terraform.tfstate"))
	check(t, err)

	now := e.Plan().ExpectActions(harness.Actions{web: harness.Create, box: harness.Create})
	now.About(web).ExpectWarning("another guest")
	now.About(box).ExpectWarning("another guest")

	// Saved plans were made before the strangers came.
	refused := edit.ApplyFails().ExpectNoWrites()
	refused.About(web).ExpectError("another guest")
	refused.About(box).ExpectError("another guest")
	e.WriteFile("terraform.tfstate", string(state))
	destroy.Apply().ExpectNoWrites()
	vm.Expect("memory=1024")
	ct.Expect("memory=1024")
}

func TestAGuestLeavesStateOnlyWhenItIsProvedGone(t *testing.T) {
	e := harness.New(t)
	e.Config(stoppedVM("") + boxContainer("running = false")).Apply()
	expectKept := func(r *harness.Result) {
		t.Helper()
		r.ExpectActions(nil).ExpectNoWrites()
		e.State(web).Expect("vm_id=5000")
		e.State(box).Expect("vm_id=5001")
	}

	fault := e.Sim().Inject(pvesim.Fault{
		Kind: pvesim.FailBefore, Path: "/pending", Times: pvesim.Always, Status: http.StatusInternalServerError, Message: "Input/output error",
	})
	expectKept(e.ApplyFails("Input/output error"))
	fault.Remove()

	e.UseToken(harness.Grants{"/storage": "PVEAuditor"})
	expectKept(e.ApplyFails("VM.Audit", "/vms/5000").ExpectError("VM.Audit", "/vms/5001"))
}
