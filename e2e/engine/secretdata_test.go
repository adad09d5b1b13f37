package engine_test

import (
	"context"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/internal/area/vm"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

const (
	secretData = `{ user_data_wo = "#!/bin/sh\njoin token-one\n", user_data_wo_version = 1 }`
	secretPath = "cloud_init.user_data_wo"
	sendsIt    = "Send the present value of user_data_wo"
)

func joinWith(token string) string { return `"#!/bin/sh\njoin ` + token + `\n"` }

func expectNoPlan(t *testing.T, r *engine.Resource) {
	t.Helper()
	if plan := r.Plan(); plan.Action != engine.None || len(plan.Problems) > 0 {
		t.Fatalf("the plan is %s: %q %v", plan.Action, plan.Actions(), plan.Problems)
	}
}

func expectSaid(t *testing.T, plan engine.Plan, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if text, absent := strings.CutPrefix(text, "!"); plan.Says(text) == absent {
			t.Fatalf("does the plan say %q? want %t: %q %v", text, !absent, plan.Actions(), plan.Problems)
		}
	}
}

func TestSecretUserDataIsSentWhenItsVersionChanges(t *testing.T) {
	t.Parallel()
	for _, slot := range []string{"virtio15", "ide2"} {
		sim := watchSeeds(t)
		r := runningVM(t, sim.Sim, "cloud_init", secretData, "cloud_init.slot", `"`+slot+`"`)
		sim.expect(t, "join token-one")
		instance := seedInstance(r.Server())

		for _, text := range []string{joinWith("token-two"), `""`, "null"} {
			expectNoPlan(t, r.Set(secretPath, text))
		}
		r.Config = engine.With(r.Config, secretPath, option.Unknown())
		expectNoPlan(t, r)
		expectSaid(t, r.Set(secretPath, joinWith("token-two")).Set("description", `"new"`).Converge(), "!"+sendsIt)
		sim.expect(t, "join token-one")

		plan := r.Set(secretPath+"_version", "2").Plan()
		r.PlanUnknown(plan, secretPath)
		r.PlanUnknown(plan, secretPath+"_version")
		r.Apply(plan)
		expectSaid(t, plan, sendsIt, "keeps its instance id")
		sim.expect(t, "join token-two", "!token-one")

		expectSaid(t, r.Set(secretPath, joinWith("token-three")).Set("name", `"other"`).Converge(), sendsIt)
		if sim.expect(t, "join token-three"); seedInstance(r.Server()) != instance {
			t.Errorf("%s: the instance id has changed", slot)
		}
		expectSaid(t, r.Set("cloud_init.rerun_on_change", "true").Set(secretPath+"_version", "3").Converge(), "will run first boot again")
		if seedInstance(r.Server()) == instance {
			t.Errorf("%s: the instance id has stayed", slot)
		}
		engine.ExpectNoOrphans(t, r.Sim)
	}
}

// Two VMs that differ only in the secret must not differ in anything that is computed from their configuration.
func TestNothingThatIsKeptFollowsFromSecretUserData(t *testing.T) {
	t.Parallel()
	var kept []string
	for _, token := range []string{"token-one", "token-two"} {
		r := engine.New(t, quick(t, 1), vm.Kind{}, baseVM).Set("nics.net0.mac", `"BC:24:11:00:00:01"`).Set("replace_on", `["user_data"]`).
			Set("cloud_init", secretData).Set(secretPath, joinWith(token))
		creation := r.Converge()
		edit := r.Set("name", `"other"`).Converge()
		_, digest, _ := strings.Cut(r.Server().Config["virtio15"], "cidata"+seedInstance(r.Server()))
		_, applied, _ := strings.Cut(string(edit.Private), `"applied":`)
		applied, _, _ = strings.Cut(applied, "}")
		if len(digest) < 10 || !strings.Contains(applied, "user_data") {
			t.Fatalf("found no digests in %q and %q", digest, applied)
		}
		kept = append(kept, digest+applied)
		for _, plan := range []engine.Plan{creation, edit, r.Plan()} {
			if all := engine.Show(plan.State) + string(plan.Private) + plan.Problems.Error() + engine.Show(r.State); strings.Contains(all, token) {
				t.Errorf("the secret is in %s", all)
			}
		}
	}
	if kept[0] != kept[1] {
		t.Errorf("the digests differ: %q", kept)
	}
}

func TestAnImageIsNeverBuiltWithoutItsSecretUserData(t *testing.T) {
	t.Parallel()
	r := stoppedVM(t, quick(t, 1), secretData)
	r.Set(secretPath, `""`).Set("name", `"other"`).Refused("must be built, and user_data_wo is empty")
	r.Set("replace_on", `["user_data"]`).Set(secretPath+"_version", "2").Refused("must be built, and user_data_wo is empty")
	r.Set(secretPath, joinWith("x")).Set("cloud_init.user_data", joinWith("y")).Refused("cannot be set together with user_data")
	r.Set("cloud_init.user_data", "null").Set(secretPath+"_version", "null").Refused("needs user_data_wo_version")

	_, err := r.Set(secretPath+"_version", "1").Set(secretPath, `"#cloud-config\ntoken-one: 1\ntoken-one: 2\n"`).TryPlan()
	if err == nil || !strings.Contains(err.Error(), "line 3") || strings.Contains(err.Error(), "token-one") {
		t.Errorf("the error for a repeated key is %v", err)
	}
}

func TestSwitchingToAndFromSecretUserData(t *testing.T) {
	t.Parallel()
	sim := watchSeeds(t)
	r := stoppedVM(t, sim.Sim, `{ user = "a" }`)
	expectSaid(t, r.Set("cloud_init", secretData).Converge(), "will run first boot again", sendsIt)
	expectSaid(t, r.Set("cloud_init", `{ user_data = `+joinWith("in-the-open")+` }`).Converge(), "keeps its instance id", "!"+sendsIt)
	sim.expect(t, "in-the-open", "!token-one")
	expectSaid(t, r.Set("cloud_init", secretData).Converge(), "keeps its instance id", sendsIt)
	sim.expect(t, "token-one", "!in-the-open")

	writes := len(sim.Writes())
	r.Import(r.ID())
	if r.Set(secretPath, joinWith("token-two")).Converge(); len(sim.Writes()) != writes {
		t.Errorf("an import has written %v", sim.Writes()[writes:])
	}

	r.Set("replace_on", `["user_data"]`).Converge()
	expectNoPlan(t, r.Set(secretPath, joinWith("token-three")))
	for _, edit := range [][2]string{{secretPath + "_version", "2"}, {"cloud_init", seedDisk}, {"cloud_init", secretData}} {
		if plan := r.Set(edit[0], edit[1]).Converge(); plan.Action != engine.Replace {
			t.Errorf("%s = %s plans %s", edit[0], edit[1], plan.Action)
		}
	}
	sim.expect(t, "token-one")
	if err := r.TryDestroy(context.Background()); err != nil {
		t.Fatal(err)
	}
	engine.ExpectNoOrphans(t, r.Sim)
}

func TestUnknownSecretUserDataDoesNotTurnDriftIntoAReplacement(t *testing.T) {
	t.Parallel()
	r := stoppedVM(t, quick(t, 1), secretData, "cloud_init.user", `"ops"`, "replace_on", `["user_data"]`)
	r.Sim.MustCall(t, "PUT", "/nodes/pve/qemu/100/config", pvesim.Params{"ciuser": "other"})
	if plan := r.PlanUnknown(r.Plan(), secretPath); plan.Action != engine.Update {
		t.Errorf("the plan is %s", plan.Action)
	}
}
