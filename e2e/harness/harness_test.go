package harness

import (
	"slices"
	"testing"
)

// These tests keep the harness from passing everything: they show that it sees what the CLI and the provider did.

func TestPlansAreReadAsTheCLIMadeThem(t *testing.T) {
	e := New(t)
	e.Config(`
		resource "terraform_data" "edited" { input = { same = 1, size = "20G", list = [1] } }
		resource "terraform_data" "replaced" { triggers_replace = "old" }
		resource "terraform_data" "keyed" { for_each = toset(["gone"]) }
		output "size" { value = terraform_data.edited.output.size }`).Apply()
	e.State(`terraform_data.keyed["gone"]`)
	e.Output("size").Expect("=20G")

	plan := e.Edit("20G", "50G").Edit("[1]", "[2]").Edit("old", "new").Edit("gone", "come").Plan()
	plan.ExpectActions(Actions{
		"terraform_data.edited": Update, "terraform_data.replaced": Replace,
		`terraform_data.keyed["gone"]`: Delete, `terraform_data.keyed["come"]`: Create,
	})
	if got := plan.Changed("terraform_data.edited"); !slices.Equal(got, []string{"input.list", "input.size", "output"}) {
		t.Errorf("changed: %q", got)
	}
	if got := plan.Unknown("terraform_data.edited"); !slices.Equal(got, []string{"output"}) {
		t.Errorf("unknown: %q", got)
	}
	plan.Converge()
}

func TestDiagnosticsHoldTheMessageAlone(t *testing.T) {
	const long = "a message that is long enough for the command line to wrap it over more than one line of its output"
	e := New(t)
	r := e.Config(`
		data "proxmox_version" "pve" {}
		resource "terraform_data" "quoted" { input = 1 }
		check "c" {
		  assert {
		    condition     = terraform_data.quoted.input == 2
		    error_message = "` + long + `"
		  }
		}`).Apply()
	if warnings := r.Warnings(); len(warnings) == 0 || slices.ContainsFunc(warnings, func(w string) bool { return w != "Check block assertion failed "+long }) {
		t.Errorf("warnings: %q in\n%s", warnings, r)
	}
	if errors := e.Edit("input = 1", "quoted = 1").PlanFails("unsupported ARGUMENT").Errors(); anyHas(errors, []string{"terraform_data"}) {
		t.Errorf("errors: %q", errors)
	}
}

func TestImportsAndMovesAreActions(t *testing.T) {
	e := New(t)
	e.Config(`resource "terraform_data" "old" {}`).Apply()
	e.Config(`
		resource "terraform_data" "new" {}
		resource "terraform_data" "found" {}
		moved {
		  from = terraform_data.old
		  to   = terraform_data.new
		}
		import {
		  id = "x"
		  to = terraform_data.found
		}`).Apply().ExpectActions(Actions{"terraform_data.new": Move, "terraform_data.found": Import})
}

func TestTheRenderedTextShowsWhatIsNotSensitive(t *testing.T) {
	e := New(t)
	e.Config(`resource "terraform_data" "a" { input = ["in-the-open", sensitive("hidden")] }`)
	e.ApplyRendered().ExpectOnly(Create, "terraform_data.a").ExpectText("in-the-open", "Apply complete").ExpectNoText("hidden")
}

func TestAWarningThatTheCLIFoldsIsNotVisible(t *testing.T) {
	const stdout = `{"type": "diagnostic", "diagnostic": {"severity": "warning", "summary": "same", "detail": "one", "address": "a.a"}}
		{"type": "diagnostic", "diagnostic": {"severity": "warning", "summary": "same", "detail": "two", "address": "b.b"}}`
	report, err := readReport(stdout)
	r := &Result{t: t, report: report}
	if err != nil || !slices.Equal(r.About("b.b").Warnings(), []string{"same two"}) || !slices.Equal(r.visibleWarnings(), []string{"same one"}) {
		t.Errorf("got %q, of which %q are visible, and the error %v", r.Warnings(), r.visibleWarnings(), err)
	}
	if _, err := readReport(stdout + "\nWarning: prose"); err == nil {
		t.Error("prose passed as JSON")
	}
}

func TestARunCanBeKilledAtARequest(t *testing.T) {
	e := New(t)
	gate := e.Hold("GET /version")
	apply := e.Config(`data "proxmox_version" "pve" {}`).StartApply()
	gate.Wait(apply)
	before := len(e.Sim().Requests()) // The check for quorum comes first.
	if r := apply.Kill(); r.ExitCode == 0 || before != 1 || len(e.Sim().Requests()) > before {
		t.Fatalf("the server got %v in\n%s", e.Sim().Requests(), r)
	}
	gate.Drop()

	if r := e.Apply(); len(r.Requests.Matching("GET /version")) != 1 {
		t.Errorf("requests:\n%s", r.Requests)
	}
	e.State("data.proxmox_version.pve").ExpectSame(e.API.Get("/version"), "version")
}
