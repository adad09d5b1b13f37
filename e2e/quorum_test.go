package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// The saved states have every type of resource, and all that is on a node is on the first. The repair of an old seed waits for it.
func TestADeadNodeFailsThePlanOfNoResource(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"guests", "objects"} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(releasesDir, "0.1.0", name)
			var cluster savedCluster
			check(t, json.Unmarshal(readSaved(t, dir, "cluster.json"), &cluster))
			config := string(readSaved(t, dir, "main.tf"))
			e := releaseEnv(t, cluster.Version, config)
			cluster.rebuild(t, e)
			e.WriteFile("terraform.tfstate", string(readSaved(t, dir, "state.json")))
			planWithoutFirstNode(t, e, config)
		})
	}
	t.Run("examples", func(t *testing.T) {
		config, _ := objectExamples(t)
		e := releaseEnv(t, 9, config)
		e.Config(config).Apply()
		planWithoutFirstNode(t, e, config)
	})
}

func planWithoutFirstNode(t *testing.T, e *harness.Env, config string) {
	// A data source has no last value to keep. The other nodes have the same devices.
	e.Config(strings.Replace(config, "\"with_gpus\" {\n  node = \"pve\"", "\"with_gpus\" {\n  node = \"pve2\"", 1))
	e.Setenv("PROXMOX_VE_ENDPOINT", e.Sim().NodeEndpoint("pve2"))
	for _, state := range []pvesim.NodeState{pvesim.NodeDying, pvesim.NodeDown} {
		check(t, e.Sim().SetNodeState("pve", state))
		e.ExpectEmptyPlan().ExpectWarning("could not be refreshed")
	}
}

func TestThroughACutOffNodeNothingIsLostOrMadeTwice(t *testing.T) {
	e := harness.NewWith(t, pvesim.Options{Nodes: 3})
	check(t, e.Sim().SetNodeState("pve3", pvesim.NodeCutOff))
	e.Config(webVM("running = false\npool = proxmox_pool.web.name") + `
	resource "proxmox_pool" "web" { name = "web" }`).Apply()

	e.Setenv("PROXMOX_VE_ENDPOINT", e.Sim().NodeEndpoint("pve3"))
	e.ApplyFails("has no quorum", "fallback_endpoints")
	e.Pvetf("adopt", strconv.Itoa(e.ID)).ExpectText("has no quorum")
	e.Pvetf("doctor").ExpectText("FAIL", "has no quorum", "pvecm status")

	e.Setenv("PROXMOX_VE_FALLBACK_ENDPOINTS", e.Sim().NodeEndpoint("pve2"))
	e.ExpectEmptyPlan().ExpectNoWarning()
	e.Pvetf("adopt", strconv.Itoa(e.ID)).ExpectSuccess().ExpectText(`resource "proxmox_vm"`)
	e.Pvetf("doctor").ExpectSuccess().ExpectText("has no quorum, so " + e.Sim().NodeEndpoint("pve2") + " is used")
}

func TestWatchingQuorumCostsNoRequestForEachGuest(t *testing.T) {
	e := harness.NewWith(t, pvesim.Options{Nodes: 3})
	e.Config(`resource "proxmox_vm" "web" {
	  count   = 3
	  vm_id   = local.id + count.index
	  node    = ["pve", "pve2", "pve3"][count.index % 3]
	  running = false
	  disks   = { scsi0 = { storage = local.storage, size = "1G" } }
	}`).Apply()
	shared := func() (counts []int) {
		for _, state := range []pvesim.NodeState{pvesim.NodeDown, pvesim.NodeUp} {
			check(t, e.Sim().SetNodeState("pve3", state))
			requests := e.ExpectEmptyPlan().Requests
			counts = append(counts, len(requests)-len(requests.Matching(`/qemu/\d+/pending`)))
		}
		return counts
	}
	few := shared()
	e.Edit("count   = 3", "count   = 24").Apply()
	if many := shared(); !slices.Equal(few, many) {
		t.Errorf("beside reading each guest, an empty plan takes %v requests for 3 guests, and %v for 24", few, many)
	}
}

func TestTheSimulatorGuidesRehearsalRuns(t *testing.T) {
	e := harness.New(t)
	e.Config(webVM("running = false"))
	guide, err := os.ReadFile("../templates/guides/simulator.md.tmpl")
	check(t, err)
	rehearsal := regexp.MustCompile("(?s)```bash\n(coproc.*?)```").FindSubmatch(guide)[1]
	pvetf, cli := e.Programs()
	text := fmt.Sprintf("set -e\ntofu() { %q \"$@\" -no-color; }\n%s\ntofu plan -detailed-exitcode\npvetf sim node pve9 down || echo refused", cli, rehearsal)
	script := exec.CommandContext(t.Context(), "bash", "-c", text)
	script.Dir, script.Env = e.Dir, append(e.Environ(), "PATH="+filepath.Dir(pvetf)+string(os.PathListSeparator)+os.Getenv("PATH"))
	out, err := script.CombinedOutput()
	if err != nil || strings.Count(string(out), "could not be refreshed") != 1 {
		t.Fatalf("only the plan in between is to warn (%v):\n%s", err, out)
	}
	expectAllIn(t, string(out), "its node pve is offline", `there is no node "pve9"`, "refused")
}
