package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/provider"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// objectExample returns a file below examples/.
func objectExample(t *testing.T, parts ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "examples", filepath.Join(parts...)))
	if err != nil {
		t.Fatal(err)
	}
	return string(text) + "\n"
}

// clusterObjects prints all that the cluster has of the kinds that the examples make.
func clusterObjects(t *testing.T, e *harness.Env) string {
	var all strings.Builder
	for _, path := range strings.Fields(`/access/users /access/groups /access/acl /access/roles /pools /storage /nodes/pve/network
		/cluster/backup /cluster/replication /cluster/mapping/pci /cluster/mapping/usb /cluster/mapping/dir /cluster/ha/resources /cluster/ha/rules
		/cluster/sdn/zones /cluster/sdn/vnets /cluster/sdn/controllers /cluster/firewall/options /cluster/firewall/groups /cluster/firewall/ipset /cluster/firewall/aliases`) {
		fmt.Fprintln(&all, path, string(e.Sim().MustCall(t, "GET", path, nil)))
	}
	// Proxmox gives the NICs a place in the file that it writes, and brings up for good those that were in a bond.
	return regexp.MustCompile(`"(priority|active|autostart)":\d+,`).ReplaceAllString(all.String(), "")
}

var importLine = regexp.MustCompile(`terraform import (\S+) '?([^'\s]+)`)

// furnishForObjects makes what the examples take for granted. The saved states of releases rely on it too.
func furnishForObjects(e *harness.Env) {
	e.API.Post("/storage", "storage=tank", "type=zfspool", "pool=tank")
	e.CreateVM(100, "scsi0=tank:1")
	e.CreateVM(101)
	e.CreateVM(102)
	e.CreateVM(103)
	furnishCertificate(e)
}

// objectTypes joins the areas that are built on the object engine.
func objectTypes() (all contract.Area) {
	for _, area := range provider.Areas() {
		if slices.ContainsFunc(area.Resources, func(r *contract.Resource) bool { return r.PrivateKey == object.PrivateKey }) {
			all.Resources, all.DataSources = append(all.Resources, area.Resources...), append(all.DataSources, area.DataSources...)
		}
	}
	return all
}

const onlyOnPVE8 = "ha_group"

var variableName = regexp.MustCompile(`(?m)^variable "(\w+)" \{\n(  (type|ephemeral|sensitive|description) .*\n)*\}`)

// giveSecrets sets each variable that has no default.
func giveSecrets(e *harness.Env, config, secret string) {
	for _, variable := range variableName.FindAllStringSubmatch(config, -1) {
		e.Setenv("TF_VAR_"+variable[1], secret)
	}
}

// objectExamples joins the examples of all cluster objects, and an import block for each.
func objectExamples(t *testing.T) (configuration, importBlocks string) {
	var config, imports strings.Builder
	for _, r := range objectTypes().Resources {
		if r.Name == onlyOnPVE8 {
			continue
		}
		config.WriteString(objectExample(t, "resources", r.TypeName(), "resource.tf"))
		line := importLine.FindStringSubmatch(objectExample(t, "resources", r.TypeName(), "import.sh"))
		fmt.Fprintf(&imports, "import {\n to = %s\n id = %q\n}\n", line[1], line[2])
	}
	return config.String(), imports.String()
}

func TestTheExamplesOfClusterObjectsApplyImportAndDestroy(t *testing.T) {
	const secret = "never-in-state"
	e := harness.NewWith(t, pvesim.Options{Nodes: 3})
	furnishForObjects(e)
	e.UseRoot()
	before := clusterObjects(t, e)

	config, imports := objectExamples(t)
	giveSecrets(e, config, secret)
	e.Config(config).ConvergeRendered().ExpectNoWarning().ExpectNoText(secret)
	if got := e.Sim().StorageSecret("vault", "password"); got != secret || strings.Contains(e.StateFile().String(), secret) {
		t.Errorf("the server has the password %q, or state has it too", got)
	}
	state, err := os.ReadFile(filepath.Join(e.Dir, "terraform.tfstate"))
	if err != nil {
		t.Fatal(err)
	}

	e.LoseState()
	readObjectExamples(t, e)

	e.LoseState()
	adoptEveryType(t, e, secret)

	e.LoseState()
	e.Config(imports)
	if generated := e.Run("plan", "-no-color", "-generate-config-out=generated.tf"); generated.ExitCode != 0 {
		t.Fatal(generated.Text)
	}
	e.Converge().ExpectNoWrites()

	e.WriteFile("generated.tf", "")
	e.LoseState()
	e.WriteFile("terraform.tfstate", string(state))
	e.Config(config).Destroy()
	if after := clusterObjects(t, e); after != before {
		t.Errorf("the cluster had\n%s\nand is left with\n%s", before, after)
	}
}

func TestTheExampleOfAnHAGroupAppliesOnProxmox8(t *testing.T) {
	e := harness.NewWith(t, pvesim.Options{Nodes: 2, Version: 8})
	e.CreateVM(100)
	e.Config(objectExample(t, "resources", "proxmox_ha_group", "resource.tf")).Converge()
	e.API.Get("/cluster/ha/resources/vm:100").Expect("group=near", "state=stopped")

	e.LoseState()
	e.Config(objectExample(t, "data-sources", "proxmox_ha_group", "data-source.tf")).Apply()
	if got := e.Output("near_nodes").String(); !strings.Contains(got, "pve2") {
		t.Errorf("the group's nodes are %s", got)
	}
}

// readObjectExamples applies the examples of the data sources, which find what those of the resources have made.
func readObjectExamples(t *testing.T, e *harness.Env) {
	var config string
	for _, source := range objectTypes().DataSources {
		if source.Name != onlyOnPVE8 {
			config += objectExample(t, "data-sources", source.TypeName(), "data-source.tf")
		}
	}
	e.Config(config).Apply().ExpectNoWarning().ExpectNoWrites()
	if got := e.Output("network_cards").String(); !strings.Contains(got, "0000:02:00.1") || strings.Contains(got, "0000:01:00.0") {
		t.Errorf("the network cards are %s", got)
	}
}

func TestTheExampleOfTheEphemeralTokenLeavesNothing(t *testing.T) {
	e := harness.New(t)
	config := objectExample(t, "ephemeral-resources", "proxmox_user_token", "ephemeral-resource.tf")
	before := clusterObjects(t, e)
	made := e.Config(config).Apply().Requests.Matching(`POST /access/users/.*/token/terraform-`)
	if tokens := e.API.Get("/access/users/terraform@pve/token").String(); len(made) == 0 || strings.Contains(tokens, "terraform-") || clusterObjects(t, e) != before {
		t.Errorf("%d tokens were made, and these are left: %s", len(made), tokens)
	}
}

// The CLI holds a plan against its configuration more strictly than the plugin protocol does.
func TestEditsOfClusterObjectsPlanOnlyWhatChanges(t *testing.T) {
	e := harness.New(t)
	e.Config(`
	resource "terraform_data" "late" { input = "10.1.0.0/16" }
	resource "proxmox_firewall_ipset" "ours" {
	  name = "Ours"
	  entry { cidr = "10.0.0.7/32" }
	  entry { cidr = terraform_data.late.output }
	}
	resource "proxmox_firewall_rules" "cluster" {
	  dynamic "rule" {
	    for_each = ["ssh", "Web"]
	    content {
	      direction = "IN"
	      action    = "accept"
	      macro     = rule.value
	      source    = "+${proxmox_firewall_ipset.ours.name}"
	    }
	  }
	}
	resource "proxmox_storage" "extra" {
	  name  = "extra"
	  nodes = [local.node]
	  dir { path = "/srv/extra/" }
	}`).Apply()

	e.Edit(`"10.0.0.7/32"`, `"10.0.0.7"`).Edit(`"accept"`, `"ACCEPT"`).Edit(`"/srv/extra/"`, `"/srv/extra"`).Edit(`nodes = [local.node]`, ``)
	e.Plan().ExpectUpdate("proxmox_storage.extra", "nodes").Apply().ExpectWrites(1)

	e.Edit(`"10.1.0.0/16"`, `"10.2.0.0/16"`).Edit(`["ssh", "Web"]`, `["Ping", "ssh", "Web"]`).Edit(`dir {`, `btrfs {`)
	e.Converge().ExpectActions(harness.Actions{
		"terraform_data.late": harness.Update, "proxmox_firewall_ipset.ours": harness.Update,
		"proxmox_firewall_rules.cluster": harness.Update, "proxmox_storage.extra": harness.Replace,
	}).ExpectWrites(5)
}
