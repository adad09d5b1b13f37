package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/internal/area/vm"
	"terraform.local/pve/proxmox/internal/pvesim"
)

const (
	enroll     = "efi_disk.enroll_2023_certificates"
	secureBoot = `{ pre_enrolled_keys = true }`
	enrolled   = "ms-cert=2023k"
)

// oldSecureBootVM returns a stopped VM whose EFI disk is from before the certificates of 2023.
func oldSecureBootVM(t *testing.T, sim *pvesim.Sim) *engine.Resource {
	t.Helper()
	r := runningVM(t, sim, "bios", `"ovmf"`, "running", "false", "efi_disk", secureBoot)
	sim.MustCall(t, "POST", fmt.Sprintf("/nodes/pve/qemu/%d/config", r.ID()), pvesim.Params{"efidisk0": strings.Replace(r.Server().Config["efidisk0"], ","+enrolled, "", 1)})
	return r
}

func expectEnrolled(t *testing.T, r *engine.Resource, want bool, boots int) {
	t.Helper()
	if g := r.Server(); strings.Contains(g.Config["efidisk0"], enrolled) != want || len(g.Pending) > 0 || g.Boots != boots {
		t.Fatalf("the EFI disk is %s after %d boots, with %v pending", g.Config["efidisk0"], g.Boots, g.Pending)
	}
}

func TestEnrollingCertificatesKeepsTheEFIDisk(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		running, path, value string
		boots                int
	}{
		"stopped":   {"false", "cores", "2", 0},
		"running":   {"true", "description", `"new"`, 2},
		"stopping":  {"true", "running", "false", 1},
		"moving":    {"true", "efi_disk.storage", `"data"`, 2},
		"migrating": {"true", "node", `"pve2"`, 2},
		"template":  {"false", "template", "true", 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := oldSecureBootVM(t, quick(t, 2))
			r.Set("running", c.running).Set(enroll, "false").Converge()
			expectEnrolled(t, r, false, min(c.boots, 1))
			data := r.Mark()
			plan := r.Set(enroll, "true").Set(c.path, c.value).Plan()
			r.PlanUnknown(plan, enroll)
			r.Apply(plan)
			expectSaid(t, plan, "Enroll the 2023", "BitLocker")
			if plan.Says("Restart: for "+enroll) != (c.boots == 2) {
				t.Errorf("the plan is %q", plan.Actions())
			}
			r.ExpectData(data)
			expectEnrolled(t, r, true, c.boots)
			expectSaid(t, r.Set(enroll, "false").Converge(), "!Restart", "!BitLocker")
			expectEnrolled(t, r, true, c.boots)
		})
	}
}

func TestEnrollingCertificatesCanWaitForARestart(t *testing.T) {
	t.Parallel()
	r := oldSecureBootVM(t, quick(t, 1))
	r.Set("running", "true").Set("allow_restart", "false").Converge()
	expectSaid(t, r.Set(enroll, "true").Converge(), "Leave pending until a restart: "+enroll, "BitLocker")
	if !strings.Contains(r.Server().Pending["efidisk0"], enrolled) {
		t.Fatalf("pending: %v", r.Server().Pending)
	}
	expectSaid(t, r.Plan(), "wait for a restart", "BitLocker")
	r.Set(enroll, "null").Converge()
	expectEnrolled(t, r, false, 1)

	r.Set(enroll, "true").Converge()
	expectSaid(t, r.Set("allow_restart", "true").Converge(), "Restart: for "+enroll, "BitLocker")
	expectEnrolled(t, r, true, 2)
}

func TestAKilledEnrollmentIsFinished(t *testing.T) {
	t.Parallel()
	for writes, struck := 0, true; struck; writes++ {
		r := oldSecureBootVM(t, quick(t, 1))
		r.Set("running", "true").Converge()
		struck = killAfter(r.Set(enroll, "true"), writes)
		r.Converge()
		expectEnrolled(t, r, true, 2)
	}
}

func TestANewVMGetsTheCertificatesBeforeItsFirstBoot(t *testing.T) {
	t.Parallel()
	sim := quick(t, 1)
	fresh := engine.New(t, sim, vm.Kind{}, baseVM).Set("bios", `"ovmf"`).Set("efi_disk", secureBoot).Set(enroll, "true")
	expectSaid(t, fresh.Converge(), "!BitLocker")
	expectEnrolled(t, fresh, true, 1)
	late := runningVM(t, sim, "bios", `"ovmf"`)
	expectSaid(t, late.Set("efi_disk", secureBoot).Set(enroll, "true").Converge(), "!BitLocker")
	expectEnrolled(t, late, true, 2)
	expectSaid(t, fresh.Set("running", "null").Set("template", "true").Converge(), "!BitLocker")
	clone := func(template *engine.Resource, says string) {
		r := engine.New(t, sim, vm.Kind{}, fmt.Sprintf("clone = { vm_id = %d }, efi_disk = {}", template.ID())).Set(enroll, "true")
		expectSaid(t, r.Converge(), says)
		expectEnrolled(t, r, true, 1)
	}
	clone(fresh, "!BitLocker")
	if writes := fmt.Sprint(sim.Writes()); strings.Contains(writes, "ms-cert") {
		t.Errorf("certificates that were there have been asked for: %s", writes)
	}

	old := oldSecureBootVM(t, sim)
	old.Set("template", "true").Converge()
	clone(old, "BitLocker")
	old.Set(enroll, "true").Refused("cannot be enrolled on a template")
}

func TestCertificatesThatProxmoxWouldNotEnrollAreRefused(t *testing.T) {
	t.Parallel()
	sim := quick(t, 1)
	runningVM(t, sim, "efi_disk", "{}").Set(enroll, "true").Refused("has no Secure Boot keys")
	engine.New(t, sim, vm.Kind{}, baseVM).Set("efi_disk", secureBoot).Set("efi_disk.type", `"2m"`).Set(enroll, "true").Refused("would have no Secure Boot keys")

	older := pvesim.InProcess(t, pvesim.Options{Version: 8, TimeScale: 0.0002})
	runningVM(t, older, "efi_disk", secureBoot).Set(enroll, "true").Refused("node pve cannot enroll", "8.4.14", "8.4.18")
	engine.New(t, older, vm.Kind{}, baseVM).Set("efi_disk", secureBoot).Set(enroll, "true").Refused("node pve cannot enroll")
}
