package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/provider"
	"terraform.local/pve/proxmox/internal/pvesim"
)

var release = flag.String("release", "", "save states under this version in testdata/releases")

const releasesDir = "testdata/releases"

// savedCluster rebuilds, without any provider, the cluster that a saved state describes.
type savedCluster struct {
	Version int
	Steps   []savedStep
	Guests  map[int]savedGuest
}

// savedGuest has what the same calls would not bring about again: random addresses and ids, and times.
type savedGuest struct {
	Config    map[string]string
	Snapshots map[string]int `json:",omitempty"`
}

// savedStep is a call that the release made, or a file that it had uploaded by then.
type savedStep struct {
	Call   string   `json:",omitempty"`
	Params []string `json:",omitempty"`
	File   string   `json:",omitempty"`
	// Data is the file without the zeros at its end, which bring it to Size.
	Data []byte `json:",omitempty"`
	Size int    `json:",omitempty"`
}

func TestStatesOfEveryReleaseOpenWithAnEmptyPlan(t *testing.T) {
	t.Parallel()
	if *release != "" {
		if !t.Run("save", saveRelease) {
			return
		}
	}
	for _, dir := range savedFolders(t) {
		t.Run(strings.TrimPrefix(dir, releasesDir+"/"), func(t *testing.T) {
			var cluster savedCluster
			check(t, json.Unmarshal(readSaved(t, dir, "cluster.json"), &cluster))
			config := string(readSaved(t, dir, "main.tf"))
			e := releaseEnv(t, cluster.Version, config)
			cluster.rebuild(t, e)
			e.WriteFile("terraform.tfstate", string(readSaved(t, dir, "state.json")))
			e.Config(config)
			if dir == releasesDir+"/0.1.0/guests" {
				expectNoNewValuesWithoutRefresh(t, e)
				expectOnlyTheSeedRepair(t, e)
			}
			e.ExpectEmptyPlan().ExpectNoWarning().ExpectNoWrites()
		})
	}
}

// expectNoNewValuesWithoutRefresh looks at values, as the CLI itself plans an update to mark a new attribute as sensitive.
func expectNoNewValuesWithoutRefresh(t *testing.T, e *harness.Env) {
	plan := e.Plan("-refresh=false")
	for _, address := range []string{"proxmox_container.dns", "proxmox_vm.template", "proxmox_vm.clone"} {
		if changed := plan.Changed(address); len(changed) > 0 {
			t.Errorf("%s changes %q", address, changed)
		}
	}
}

// expectOnlyTheSeedRepair applies the one update that a state of 0.1.0 plans: that of its read-only cloud-init image.
func expectOnlyTheSeedRepair(t *testing.T, e *harness.Env) {
	const address = "proxmox_vm.inline"
	vm := e.Guest(202)
	before, plan := vm.Config(), e.Plan()
	plan.ExpectOnly(harness.Update, address).ExpectWarning("cloud-init image made writable")
	if actions := plan.After(address).Strings("planned_actions"); len(plan.Warnings()) != 1 || len(actions) != 1 {
		t.Fatalf("the plan lists %q and warns of %q", actions, plan.Warnings())
	}
	plan.ExpectUpdate(address).ExpectPlannedAction(address, repair).Apply().ExpectWrites(2).ExpectPower(vm.ID).ExpectNoWarning()
	expectRepaired(vm, oldSeedSlot, before.Get(oldSeedSlot+".serial"))
	vm.Config().ExpectSame(before, "boot", "scsi0")
}

func savedFolders(t *testing.T) []string {
	t.Helper()
	dirs, err := filepath.Glob(releasesDir + "/*/*")
	if err != nil || len(dirs) == 0 {
		t.Fatalf("found no saved states: %v", err)
	}
	return dirs
}

func readSaved(t *testing.T, dir, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	check(t, err)
	return data
}

func releaseEnv(t *testing.T, version int, config string) *harness.Env {
	const secret = "not-a-real-secret"
	e := harness.NewWith(t, pvesim.Options{Nodes: 3, Version: version})
	furnishForObjects(e)
	giveSecrets(e, config, secret)
	if strings.Contains(config, "proxmox_acme_account") {
		e.UseRoot()
	}
	return e
}

func (c savedCluster) rebuild(t *testing.T, e *harness.Env) {
	for _, step := range c.Steps {
		if step.File != "" {
			check(t, e.Sim().PutFile("", step.File, append(step.Data, make([]byte, step.Size-len(step.Data))...)))
			continue
		}
		method, path, _ := strings.Cut(step.Call, " ")
		_, err := e.Root().Try(method, path, step.Params...)
		check(t, err)
		e.Sim().Settle()
	}
	for id, g := range c.Guests {
		check(t, e.Sim().SetConfig(id, g.Config))
		check(t, e.Sim().Backdate(id, g.Snapshots))
	}
}

// releaseGuests leaves CPU weight and EFI keys unstated, whose defaults are the kind that a later release could get wrong.
const releaseGuests = `
resource "proxmox_file" "image" {
  node    = local.node
  storage = local.file_storage
  url     = "` + pvesim.ImageURL + `"
}

resource "proxmox_vm" "template" {
  vm_id    = 200
  name     = "base"
  node     = local.node
  template = true
  agent    = true
  bios     = "ovmf"
  disks    = { scsi0 = { storage = local.storage, size = "4G", import_from = proxmox_file.image.id } }
  nics     = { net0 = { bridge = local.bridge } }

  efi_disk {}
}

resource "proxmox_volume" "data" {
  node    = local.node
  storage = local.storage
  name    = "data"
  size    = "1G"
}

resource "proxmox_vm" "clone" {
  vm_id = 201
  name  = "clone"
  node  = local.node
  cores = 2
  tags  = ["web", "prod"]
  disks = { scsi0 = { size = "8G" }, scsi1 = { volume = proxmox_volume.data.id } }

  clone {
    vm_id = proxmox_vm.template.vm_id
  }

  cloud_init {
    user       = "ops"
    password   = "not-a-real-secret"
    ssh_keys   = ["` + firstKey + `"]
    ip_configs = { net0 = { ipv4 = "192.0.2.21/24", gateway4 = "192.0.2.1" } }
  }
}

resource "proxmox_vm" "inline" {
  vm_id = 202
  name  = "inline"
  node  = local.node
  disks = { scsi0 = { storage = local.storage, import_from = local.image } }
  nics  = { net0 = { bridge = local.bridge } }

  cloud_init {
    user_data = "#cloud-config\npackages: [nginx]\n"
  }
}

resource "proxmox_container" "dns" {
  vm_id       = 203
  name        = "dns"
  node        = local.node
  os_template = "local:vztmpl/tiny-ct.tar.gz"
  mounts      = { mp0 = { storage = local.storage, size = "1G", path = "/srv" } }
  nics        = { net0 = { bridge = local.bridge, ipv4 = "192.0.2.23/24" } }

  root_disk {
    storage = local.storage
    size    = "2G"
  }
}

resource "proxmox_snapshot" "clean" {
  vm_id       = proxmox_container.dns.vm_id
  name        = "clean"
  description = "As installed"
}
`

// saveRelease writes the folder of a new release, with a state of every resource.
func saveRelease(t *testing.T) {
	check(t, checkUnreleased(*release))
	var saved sync.Map // of type names
	// The scenarios run in parallel, and so end after this function does.
	t.Cleanup(func() {
		for _, area := range provider.Areas() {
			for _, r := range area.Resources {
				if _, found := saved.Load(r.TypeName()); !found {
					t.Errorf("no state of %s was saved. Give it an example that applies, or add it to releaseGuests.", r.TypeName())
				}
			}
		}
		if t.Failed() { // What is left would pass for a release.
			check(t, os.RemoveAll(filepath.Join(releasesDir, *release)))
		}
	})
	objects, _ := objectExamples(t)
	for name, scenario := range map[string]struct {
		version int
		config  string
	}{
		"guests": {9, releaseGuests}, "objects": {9, objects}, "objects-pve8": {8, objectExample(t, "resources", "proxmox_ha_group", "resource.tf")},
	} {
		t.Run(name, func(t *testing.T) {
			e := releaseEnv(t, scenario.version, scenario.config)
			cluster := recordApply(t, e, scenario.config)
			cluster.Version = scenario.version
			var state struct{ Resources []struct{ Type string } }
			check(t, json.Unmarshal(readSaved(t, e.Dir, "terraform.tfstate"), &state))
			for _, r := range state.Resources {
				saved.Store(r.Type, true)
			}
			described, err := json.MarshalIndent(cluster, "", " ")
			check(t, err)
			dir := filepath.Join(releasesDir, *release, name)
			check(t, os.MkdirAll(dir, 0o755))
			for file, data := range map[string][]byte{
				"cluster.json": described, "main.tf": []byte(strings.TrimSpace(scenario.config) + "\n"), "state.json": readSaved(t, e.Dir, "terraform.tfstate"),
			} {
				check(t, os.WriteFile(filepath.Join(dir, file), data, 0o644))
			}
		})
	}
}

// checkUnreleased guards the states of a release, which are worth something only as that release wrote them.
func checkUnreleased(version string) error {
	if _, err := os.Stat(filepath.Join(releasesDir, version)); !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s/%s holds the states of a release, and is never written again. Name a new version: make states VERSION=x.y.z", releasesDir, version)
	}
	return nil
}

func TestTheStatesOfAReleaseAreNeverWrittenAgain(t *testing.T) {
	if released, next := checkUnreleased("0.1.0"), checkUnreleased("999.0.0"); released == nil || next != nil {
		t.Errorf("0.1.0 gives %v, and a new version %v", released, next)
	}
}

var (
	notReplayed = regexp.MustCompile(`/upload$|/sdn/lock$|/agent/`)
	onlyOnce    = regexp.MustCompile(`^(digest|lock-token|release-lock)$`)
)

// recordApply applies one resource at a time, so that its calls can be made again in their order.
func recordApply(t *testing.T, e *harness.Env, config string) savedCluster {
	var mu sync.Mutex
	cluster, known := savedCluster{Guests: map[int]savedGuest{}}, map[string]bool{}
	for _, v := range e.Sim().Volumes() {
		known[v.ID] = true
	}
	e.OnRequest(`^(POST|PUT|DELETE) `, func(r harness.Request) {
		mu.Lock()
		defer mu.Unlock()
		for _, v := range e.Sim().Volumes() {
			if v.Data != nil && !known[v.ID] && !strings.HasSuffix(pvesim.ImageURL, filepath.Base(v.ID)) {
				known[v.ID], cluster.Steps = true, append(cluster.Steps, savedStep{File: v.ID, Data: bytes.TrimRight(v.Data, "\x00"), Size: len(v.Data)})
			}
		}
		step := savedStep{Call: r.Method + " " + r.Path}
		for _, name := range slices.Sorted(maps.Keys(r.Params)) {
			for _, value := range r.Params[name] {
				if !onlyOnce.MatchString(name) {
					step.Params = append(step.Params, name+"="+value)
				}
			}
		}
		if !notReplayed.MatchString(r.Path) {
			cluster.Steps = append(cluster.Steps, step)
		}
	})
	// WireGuard's nodes can be made only together. They take turns at the SDN.
	e.Config(config).Apply("-target=proxmox_sdn_fabric_node.vpn")
	e.Converge("-parallelism=1")
	mu.Lock()
	defer mu.Unlock()
	for _, g := range e.Sim().Guests() {
		times, err := e.Sim().SnapshotTimes(g.ID)
		check(t, err)
		cluster.Guests[g.ID] = savedGuest{g.Config, times}
	}
	return cluster
}
