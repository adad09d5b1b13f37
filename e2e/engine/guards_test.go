package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/internal/area/container"
	"terraform.local/pve/proxmox/internal/area/vm"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func runningVM(t *testing.T, sim *pvesim.Sim, edits ...string) *engine.Resource {
	t.Helper()
	r := engine.New(t, sim, vm.Kind{}, baseVM)
	for i := 0; i < len(edits); i += 2 {
		r.Set(edits[i], edits[i+1])
	}
	r.Converge()
	return r
}

func TestABlankMeansLeftOut(t *testing.T) {
	t.Parallel()
	r := runningVM(t, quick(t, 1), "nics.net0.mac", `""`, "cloud_init", `{ storage = "", password = "" }`,
		"disks.scsi1", `{ storage = "", size = "1G", import_from = "", moved_from = "" }`)
	before, data := r.Server().Config, r.Mark()
	r.Set("disks.scsi0.storage", `""`).Set("description", `"new"`).Converge()
	r.ExpectData(data)
	if after := r.Server().Config; after["net0"] != before["net0"] || after["scsi0"] != before["scsi0"] || after["cipassword"] != "" {
		t.Errorf("the guest went from %v to %v", before, after)
	}
}

func TestARollingRestartStopsAtAGuestThatStaysDown(t *testing.T) {
	t.Parallel()
	sim := quick(t, 1)
	first, second := runningVM(t, sim), runningVM(t, sim)
	sim.SetBehaviour(first.ID(), pvesim.Behaviour{StartError: "no such CPU"})
	first.Run = first.NewRun(1)
	second.Run = first.Run
	if err := first.TryApply(t.Context(), first.Set("cores", "2").Plan()); err == nil || !strings.Contains(err.Error(), "no such CPU") {
		t.Fatalf("got %v", err)
	}
	err := second.TryApply(t.Context(), second.Set("cores", "2").Plan())
	if g := second.Server(); err == nil || !strings.Contains(err.Error(), "has not come back") || !g.Running || g.Boots != 1 {
		t.Fatalf("the second guest has booted %d times, and its apply ended with %v", g.Boots, err)
	}
	second.Run = nil
	if plan := second.Converge(); !plan.Says("Restart: for cores") || second.Server().Config["cores"] != "2" {
		t.Errorf("the next apply did %q", plan.Actions())
	}
}

func TestABootDiskDetachedByHandComesBackAsItWas(t *testing.T) {
	t.Parallel()
	sim := quick(t, 1)
	r := runningVM(t, sim, "running", "false")
	path := fmt.Sprintf("/nodes/pve/qemu/%d/config", r.ID())
	sim.MustCall(t, "PUT", path, pvesim.Params{"scsi0": engine.Volumes(r.Server())["scsi0"] + ",ssd=1"})
	r.Plan()
	before, data := r.Server().Config, r.Mark()
	sim.MustCall(t, "PUT", path, pvesim.Params{"delete": "scsi0"})
	r.Converge()
	r.ExpectData(data)
	if after := r.Server().Config; after["scsi0"] != before["scsi0"] || after["boot"] != before["boot"] {
		t.Errorf("the guest went from %v to %v", before, after)
	}
}

func TestAProtectedGuestIsNotPlannedForReplacement(t *testing.T) {
	t.Parallel()
	runningVM(t, quick(t, 1), "protection", "true").Set("vm_id", "500").Refused("is protected", "vm_id")
}

func TestADiskImportedIntoATemplateAllowsLinkedClones(t *testing.T) {
	t.Parallel()
	sim := quick(t, 1)
	template := runningVM(t, sim, "template", "true")
	template.Set("disks.scsi1", "{ import_from = "+image+" }").Converge()
	clone := engine.New(t, sim, vm.Kind{}, fmt.Sprintf("clone = { vm_id = %d, full = false }", template.ID()))
	clone.Converge()
	clone.ExpectData(map[string]string{"scsi1": sim.Marker(engine.Volumes(template.Server())["scsi1"])})
	if volume := engine.Volumes(template.Server())["scsi1"]; !strings.Contains(volume, "base-") {
		t.Errorf("the template has %s", volume)
	}
}

func TestAttachingAnotherGuestsVolumeWarnsWhoOwnsIt(t *testing.T) {
	t.Parallel()
	sim := quick(t, 1)
	owner, other := runningVM(t, sim, "disks.scsi1", `{ size = "1G" }`), runningVM(t, sim)
	volume := engine.Volumes(owner.Server())["scsi1"]
	owner.Set("disks.scsi1", "null").Converge()
	if plan := other.Set("disks.scsi1", fmt.Sprintf("{ volume = %q }", volume)).Plan(); !plan.Says(fmt.Sprintf("belongs to guest %d", owner.ID())) {
		t.Errorf("the plan says %v", plan.Problems)
	}
}

func TestAGuestMadeATemplateByHandOnlyWarns(t *testing.T) {
	t.Parallel()
	sim := quick(t, 1)
	r := runningVM(t, sim, "running", "true")
	sim.MustCall(t, "POST", fmt.Sprintf("/nodes/pve/qemu/%d/status/stop", r.ID()), nil)
	sim.MustCall(t, "POST", fmt.Sprintf("/nodes/pve/qemu/%d/template", r.ID()), nil)
	if plan := r.Plan(); !plan.Says("a template cannot run") {
		t.Errorf("the plan says %v", plan.Problems)
	}
}

func TestDeletingBootOrderKeepsTheBootDiskFirst(t *testing.T) {
	t.Parallel()
	r := runningVM(t, quick(t, 1), "disks.ide1", `{ size = "1G" }`, "boot_order", `["net0", "scsi0"]`)
	r.Set("boot_order", "null").Converge()
	if boot := r.Server().Config["boot"]; boot != "order=scsi0;net0" {
		t.Errorf("boot is %s", boot)
	}
}

func TestABootOrderThatTheVMHasMayNameAnEmptySlot(t *testing.T) {
	t.Parallel()
	sim := quick(t, 1)
	r := runningVM(t, sim)
	if err := sim.SetConfig(r.ID(), pvesim.Params{"boot": "order=scsi0;ide2"}); err != nil {
		t.Fatal(err)
	}
	r.Set("boot_order", `["scsi0", "ide2"]`).Converge()
	r.Set("boot_order", `["ide2", "scsi0"]`).Refused("lists ide2, which it does not have")
}

func TestAMountThatCannotBePluggedInIsMadeAtTheNextRestart(t *testing.T) {
	t.Parallel()
	sim := quick(t, 1)
	r := engine.New(t, sim, container.Kind{}, baseContainer)
	config := "hostname: web\nostype: alpine\nmemory: 512\nunprivileged: 1\nrootfs: local-lvm:vm-100-disk-0,size=1G\n" +
		"net0: name=eth0,bridge=vmbr0,hwaddr=BC:24:11:00:00:01,type=veth\n\n[pve:pending]\nmp1: local-lvm:1,mp=/b\n"
	if err := sim.LoadGuest(pvesim.RawGuest{ID: 100, Type: "lxc", Config: config, Running: true}); err != nil {
		t.Fatal(err)
	}
	r.Import(100)
	plan := r.Set("mounts.mp1", `{ storage = "local-lvm", size = "1G", path = "/b" }`).Converge()
	if g := r.Server(); !plan.Says("Restart: ") || !strings.HasPrefix(g.Config["mp1"], "local-lvm:vm-100-disk-1") {
		t.Errorf("after %q the container has %v", plan.Actions(), g.Config)
	}
	engine.ExpectNoOrphans(t, sim)
}

func TestWhatWouldNotStartIsRefusedBeforeTheRestart(t *testing.T) {
	t.Parallel()
	r := runningVM(t, pvesim.InProcess(t, pvesim.Options{CPUs: 2}))
	r.Root = true
	applied := r.Config
	for edit, want := range map[string]string{
		`cores = 3`:            "would not start with 3 CPUs",
		`hotplug = ["memory"]`: "needs NUMA",
		`hugepages = "2"`:      "needs NUMA",
		`numa = true, hotplug = ["memory"], memory = 1200`:                                     "cannot be hot-plugged",
		`numa = true, hotplug = ["memory"], virtiofs = { virtiofs0 = { mapping = "a" } }`:      "neither numa_nodes nor virtiofs",
		`numa = true, numa_nodes = { numa0 = { cpus = [0], memory = 256 } }`:                   "does not add up",
		`numa = true, numa_nodes = { numa0 = { cpus = [0], memory = 512, host_nodes = [0] } }`: "needs a policy",
		`pci_devices = { hostpci0 = { host = "01:00", pcie = true } }`:                         "q35",
		`machine_options = { viommu = "intel" }`:                                               "q35",
	} {
		r.Config = merge(applied, engine.Parse(t, edit))
		r.Refused(want)
		if _, err := r.Set("running", "false").TryPlan(); err != nil {
			t.Errorf("%s is refused for a VM that is off: %v", edit, err)
		}
	}
}

func TestASnapshotKeepsItsSeedImageUntilDestroy(t *testing.T) {
	t.Parallel()
	sim := quick(t, 1)
	r := runningVM(t, sim, "cloud_init", `{ slot = "ide2", user_data = "#!/bin/sh\n" }`)
	old, _, _ := strings.Cut(r.Server().Config["ide2"], ",")
	sim.MustCall(t, "POST", fmt.Sprintf("/nodes/pve/qemu/%d/snapshot", r.ID()), pvesim.Params{"snapname": "before"})
	r.Set("cloud_init.user_data", `"#!/bin/sh\ntrue\n"`).Converge()
	if _, found := sim.Volume(old); !found {
		t.Errorf("%s is gone, so a rollback would not start", old)
	}
	if err := r.TryDestroy(t.Context()); err != nil {
		t.Fatal(err)
	}
	engine.ExpectNoOrphans(t, sim)
}

func TestATaskThatFailedToStartIsAskedForAgain(t *testing.T) {
	t.Parallel()
	sim := quick(t, 1)
	for _, path := range []string{"/status/start", "/resize", "/nodes/pve/qemu"} {
		sim.Inject(pvesim.Fault{Kind: pvesim.FailBefore, Message: "got no worker upid - start worker failed", Match: func(r pvesim.Request) bool {
			return r.IsWrite() && strings.HasSuffix(r.Path, path)
		}})
	}
	if r := runningVM(t, sim, "disks.scsi0.size", `"1G"`); len(sim.Guests()) != 1 || r.Server().Boots != 1 {
		t.Errorf("the guests are %v", sim.Guests())
	}
}

func TestALockLeftByACrashHoldsUpNoOtherGuest(t *testing.T) {
	t.Parallel()
	sim := quick(t, 1)
	if err := sim.LoadGuest(pvesim.RawGuest{ID: 100, Config: "lock: create\n"}); err != nil {
		t.Fatal(err)
	}
	runningVM(t, sim, "timeouts.create", `"1m"`)
	r := engine.New(t, sim, vm.Kind{}, "vm_id = 100")
	if err := r.TryApply(t.Context(), r.Plan()); err == nil || !strings.Contains(err.Error(), "qm unlock 100") {
		t.Errorf("got %v", err)
	}
}
