// Package harness drives a real tofu or terraform against the provider, and checks the outcome through Proxmox's API.
// See ../README.md for how to write a test.
package harness

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/pvesim"
)

// An Env is one test's work folder, Proxmox server and CLI.
type Env struct {
	Site
	// ID is the first of IDsPerTest guest ids that are this test's alone. It is local.id in configurations.
	ID int
	// Dir is the work folder.
	Dir string
	// API calls the server directly, as an administrator would. Its requests are not counted as the provider's.
	API *API

	t      *testing.T
	sim    *pvesim.Sim // nil on a cluster
	server server
	tap    *tap
	tools  tools
	vars   map[string]string
	config string
}

// New marks the test as parallel and gives it a simulator of its own. Under make testacc, a test whose name starts
// with TestAcc gets the real cluster instead.
func New(t *testing.T) *Env {
	t.Helper()
	return NewWith(t, pvesim.Options{})
}

// NewCluster is New with three nodes. A portable test that uses it has a name that starts with TestAccCluster.
func NewCluster(t *testing.T) *Env {
	t.Helper()
	return NewWith(t, threeNodes)
}

var threeNodes = pvesim.Options{Nodes: 3}

// NewWith is New with another simulator than the usual: a slow one, say.
func NewWith(t *testing.T, options pvesim.Options) *Env {
	t.Helper()
	t.Parallel()
	tools, err := findTools()
	if err != nil {
		t.Fatal(err)
	}
	e := &Env{t: t, Dir: t.TempDir(), tools: tools}
	if options != (pvesim.Options{}) && (options != threeNodes || !e.needsThreeNodes()) {
		e.needSimulator()
	}
	if e.portable() && os.Getenv("E2E_CLUSTER") != "" {
		e.useCluster()
	} else {
		e.useSimulator(options)
	}
	e.tap = startTap(t, e.server)
	e.vars = map[string]string{
		"PROXMOX_VE_ENDPOINT":  e.tap.url(),
		"PROXMOX_VE_API_TOKEN": e.server.token,
		"PROXMOX_VE_INSECURE":  "true",
	}
	e.WriteFile("harness.tf", e.preamble())
	return e
}

// Colleague returns a second work folder, with a state of its own, for the same server and ids.
func (e *Env) Colleague() *Env {
	e.t.Helper()
	other := *e
	other.Dir, other.vars = e.t.TempDir(), maps.Clone(e.vars)
	other.WriteFile("harness.tf", other.preamble())
	return &other
}

func (e *Env) portable() bool { return strings.HasPrefix(e.t.Name(), "TestAcc") }

func (e *Env) needsThreeNodes() bool { return strings.HasPrefix(e.t.Name(), "TestAccCluster") }

// needSimulator fails a portable test at once, rather than when someone first runs it on a cluster.
func (e *Env) needSimulator() {
	e.t.Helper()
	if e.portable() {
		e.t.Fatal("this test needs the simulator, so its name must not start with TestAcc")
	}
}

func (e *Env) preamble() string {
	return fmt.Sprintf(`terraform {
  required_providers {
    proxmox = { source = %q }
  }
}

locals {
  id             = %d
  node           = %q
  node2          = %q
  node3          = %q
  storage        = %q
  dir_storage    = %q
  file_storage   = %q
  shared_storage = %q
  bridge         = %q
  image          = %q
  iso            = %q
  snippet        = %q
  os_template    = %q
}
`, Source, e.ID, e.Node, e.Node2, e.Node3, e.Storage, e.DirStorage, e.FileStorage, e.SharedStorage, e.Bridge, e.Image, e.ISO, e.Snippet, e.OSTemplate)
}

// Config replaces main.tf. It needs no terraform or provider block, and may use the locals that Site describes.
func (e *Env) Config(hcl string) *Env {
	e.t.Helper()
	e.config = hcl
	e.WriteFile("main.tf", hcl)
	return e
}

// Edit replaces text that occurs exactly once in main.tf.
func (e *Env) Edit(from, to string) *Env {
	e.t.Helper()
	if n := strings.Count(e.config, from); n != 1 {
		e.t.Fatalf("%q occurs %d times in:\n%s", from, n, e.config)
	}
	return e.Config(strings.Replace(e.config, from, to, 1))
}

// EditAll replaces text that occurs at least once in main.tf, everywhere.
func (e *Env) EditAll(from, to string) *Env {
	e.t.Helper()
	if !strings.Contains(e.config, from) {
		e.t.Fatalf("%q does not occur in:\n%s", from, e.config)
	}
	return e.Config(strings.ReplaceAll(e.config, from, to))
}

// WriteFile writes a file below the work folder and returns its path.
func (e *Env) WriteFile(name, content string) string {
	e.t.Helper()
	path := filepath.Join(e.Dir, name)
	e.must(os.MkdirAll(filepath.Dir(path), 0o755))
	e.must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Setenv sets a variable for later runs of the CLI. An empty value unsets it.
func (e *Env) Setenv(name, value string) { e.vars[name] = value }

// Environ is the environment that the CLI runs in, for tests that run pvetf too.
func (e *Env) Environ() []string {
	env := e.tools.environ()
	for name, value := range e.vars {
		if value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func (e *Env) must(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}
