package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// standAlone gives the work folder an example that has its own terraform block.
func standAlone(t *testing.T, e *harness.Env, guide string) {
	t.Helper()
	e.WriteFile("harness.tf", "")
	if err := os.CopyFS(e.Dir, os.DirFS(filepath.Join("..", "examples", "guides", guide))); err != nil {
		t.Fatal(err)
	}
}

func TestGettingStartedGivesAVMToLogInTo(t *testing.T) {
	e := harness.New(t)
	seeds := watchSeeds(t, e)
	standAlone(t, e, "getting-started")
	e.Setenv("TF_VAR_image_url", pvesim.ImageURL)
	e.Setenv("TF_VAR_public_key", e.WriteFile("key.pub", firstKey+"\n"))
	e.Converge().ExpectNoWarning()
	e.Output("address").Expect("=192.0.2.50")
	seed := seeds.in(e.Guest(e.State("proxmox_vm.first").Int("vm_id")), seedSlot)
	expectAllIn(t, seed["meta-data"]+seed["vendor-data"]+seed["user-data"], firstKey, "ops", "qemu-guest-agent")
}

func TestTheCloudInitGuideApplies(t *testing.T) {
	e := harness.New(t)
	seeds := watchSeeds(t, e)
	e.Setenv("TF_VAR_image", e.Image)
	e.Setenv("TF_VAR_ssh_keys", "["+strconv.Quote(firstKey)+"]")
	e.Config(objectExample(t, "guides", "cloud-init", "main.tf")).Apply().ExpectNoWarning()
	expectAllIn(t, seeds.in(e.Guest(e.State("proxmox_vm.app").Int("vm_id")), seedSlot)["user-data"], "nginx", "edits here are lost")
}

func TestTheExamplesOfVolumesAndSnapshotsApply(t *testing.T) {
	for resource, fact := range map[string]string{"proxmox_volume": "scsi1.0=local-lvm:vm-999999999-pgdata", "proxmox_snapshot": "parent=before-upgrade"} {
		t.Run(resource, func(t *testing.T) {
			e := harness.New(t)
			e.Config(objectExample(t, "resources", resource, "resource.tf")).Apply().ExpectNoWarning()
			e.Guest(e.State("proxmox_vm.db").Int("vm_id")).Expect(fact)
		})
	}
}

func TestAUsersModuleIsTestedAgainstTheSimulator(t *testing.T) {
	e := harness.New(t)
	standAlone(t, e, "module-tests")
	pvetf, cli := e.Programs()
	script := exec.CommandContext(t.Context(), "bash", "test.sh")
	script.Dir, script.Env = e.Dir, append(e.Environ(), "CLI="+cli, "PATH="+filepath.Dir(pvetf)+string(os.PathListSeparator)+os.Getenv("PATH"))
	out, err := script.CombinedOutput()
	if err != nil || len(e.Requests()) > 0 {
		t.Fatalf("%v, with %d requests to another server than its own:\n%s", err, len(e.Requests()), out)
	}
	expectAllIn(t, string(out), "2 passed, 0 failed")
}
