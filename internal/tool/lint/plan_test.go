package lint

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

func (all files) reviewer(t *testing.T, args ...string) *Reviewer {
	t.Helper()
	all.enter(t)
	return &Reviewer{Dir: ".", Command: func() tfconfig.Command { return tfconfig.ParseCommand("tofu", args) }}
}

func review(t *testing.T, r *Reviewer, config string) contract.Problems {
	t.Helper()
	var value option.Value
	if err := json.Unmarshal([]byte(config), &value); err != nil {
		t.Fatal(err)
	}
	return r.Review("proxmox_vm", value)
}

func TestAFindingGoesOnceToAResourceThatItReaches(t *testing.T) {
	r := files{"main.tf": vm(`name = "web"` + "\n" + `nics = { net1 = { bridge = "dmz", mtu = 9000, firewall = "true", tag = 66 } }`)}.reviewer(t, "plan")
	for _, other := range []string{
		`{"name": "db", "nics": {"net1": {"bridge": "dmz"}}}`,
		`{"name": "web", "cores": "2", "nics": {"net1": {"bridge": "dmz"}}}`,
		`{"name": "web", "nics": {"net0": {"bridge": "dmz"}}}`,
		`{"name": "web", "nics": {"net1": {"bridge": "lan"}}}`,
		`{"name": "web", "nics": {"net1": {"bridge": "dmz", "mtu": "1500"}}}`,
		`{"name": "web", "nics": {"net1": {"bridge": "dmz", "vlan": "66"}}}`,
	} {
		if got := review(t, r, other); got != nil {
			t.Errorf("%s got %v", other, got)
		}
	}
	const web = `{"name": "web", "nics": {"net1": {"bridge": "dmz", "mtu": "9000", "firewall": "1"}}}`
	if got := review(t, r, web); len(got) != 1 || !got.HasError() || got[0].Summary != `main.tf:3: nics.net1 has no "tag"` || got[0].Path.String() != "nics.net1" {
		t.Errorf("got %v", got)
	}
	if got := review(t, r, web); got != nil {
		t.Errorf("the second got %v", got)
	}
}

func TestValuesFromElsewhereHideNoFinding(t *testing.T) {
	for name, root := range map[string]string{
		"ignore_changes": vm(`nics = { net0 = { tag = 1, vlan = 5 } }` + "\nlifecycle { ignore_changes = [cores] }"),
		"merge":          vm(`nics = { for n in var.n : n => merge({ bridge = "a", tag = 1 }, var.more) }`),
		"type":           "variable \"n\" {\ntype = object({ bridge = string, vlan = optional(number, 5) })\ndefault = { bridge = \"b\", mtu = 9000, tag = 1 }\n}\n" + vm("nics = { net0 = var.n }"),
	} {
		config := `{"nics": {"net0": {"bridge": "b", "vlan": "5"}}}`
		if name == "ignore_changes" {
			config = `{"cores": "2", "nics": {"net0": {"vlan": "5"}}}`
		}
		if got := review(t, files{"main.tf": root}.reviewer(t, "plan"), config); !got.HasError() {
			t.Errorf("%s: got %v", name, got)
		}
	}
	unknown := option.ObjectOf(option.Fields{"nics": option.Unknown()})
	if got := (files{"main.tf": typo("", "tag")}).reviewer(t, "plan").Review("proxmox_vm", unknown); !got.HasError() {
		t.Errorf("unknown: got %v", got)
	}
}

func TestOnlyARunThatBuildsFromTheFilesIsStopped(t *testing.T) {
	for args, stopped := range map[string]bool{
		"": true, "plan -out saved": true, "apply -target a.b -auto-approve": true, "plan -destroy=false": true, "test": true,
		"destroy": false, "-chdir=a apply -destroy": false, "plan --destroy=true": false, "apply -parallelism 2 saved": false,
	} {
		r := files{"main.tf": typo("", "tag")}.reviewer(t, strings.Fields(args)...)
		if got := review(t, r, `{"nics": {"net0": {}}}`); got.HasError() != stopped {
			t.Errorf("%q: got %v", args, got)
		}
	}
}

func TestFilesThatCannotBeReadFailNothing(t *testing.T) {
	if got := review(t, files{}.reviewer(t, "plan"), `{}`); got != nil {
		t.Errorf("without files: got %v", got)
	}
	got := review(t, files{"main.tf": typo("", "tag"), "new.tf": "?"}.reviewer(t, "plan"), `{"nics": {"net0": {}}}`)
	if len(got) != 1 || got.HasError() || !strings.Contains(got[0].Detail, "new.tf:1") {
		t.Errorf("with a file that does not parse: got %v", got)
	}
}

func TestARunShowsTwentyErrorsAndOneWarningForAName(t *testing.T) {
	var data strings.Builder
	for i := range 100 {
		fmt.Fprintf(&data, "vm%d: {net0: {role: a, tag: 1}}\n", i)
	}
	r := files{"main.tf": vm("for_each = yamldecode(file(\"n\"))\nnics = each.value"), "n": data.String()}.reviewer(t, "plan")
	if got := review(t, r, `{"nics": {"net0": {}}}`); len(got) != 21 || len(got.Blocking()) != 20 || !strings.Contains(got[20].Detail, "pvetf lint") {
		t.Errorf("got %d: %v", len(got), got)
	}
}

func TestAFilePastALimitOnlyWarnsInAPlan(t *testing.T) {
	chain := strings.Repeat("var.a ? 1 : ", 1001) + "2"
	variable := "variable \"n\" {\ndefault = { net0 = { tag = 1 } }\n}\n" + vm("nics = var.n")
	for want, all := range map[string]files{
		"b.tf:1: an expression chains":             {"main.tf": variable, "b.tf": "locals { a = " + chain + " }"},
		"b.tf.json:1: an expression chains":        {"main.tf": variable, "b.tf.json": `{"locals": {"a": "${` + chain + `}"}}`},
		"terraform.tfvars:1: an expression chains": {"main.tf": variable, "terraform.tfvars": "n = " + chain},
		"n:1: an expression chains":                {"main.tf": vm(`nics = yamldecode(templatefile("n", {}))`), "n": "${" + chain + "}"},
		"n:1: the YAML is larger":                  {"main.tf": vm(`nics = yamldecode(file("n"))`), "n": strings.Repeat("\n", 2<<20)},
		"the configuration is too large":           {"main.tf": vm(`nics = yamldecode(format("%99999999999s", "a"))`)},
	} {
		got := review(t, all.reviewer(t, "plan"), `{"nics": {"net0": {"bridge": "b"}}}`)
		if len(got) != 1 || got.HasError() || !strings.Contains(got[0].Detail, want) {
			t.Errorf("got %v, want a warning with %q", got, want)
		}
	}
}
