package harness

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"
)

// A Result is what one command printed, and what it sent to the server.
type Result struct {
	ExitCode int
	// Text is all that the command said, in a form for people. Stdout is standard output alone, as it came.
	Text, Stdout string
	Requests     Requests

	t               *testing.T
	command, config string
	stderr          string
	report          *report // nil for a command without -json
	hasRenderedPlan bool    // set by ApplyRendered
	address         string  // set by About
}

func (r *Result) String() string {
	return fmt.Sprintf("$ %s (exit code %d)\n%s\nWrites:\n%s", r.command, r.ExitCode, r.Text, r.Requests.Writes())
}

func (r *Result) fatalf(format string, args ...any) {
	r.t.Helper()
	if r.address != "" {
		format += " about " + r.address
	}
	r.t.Fatalf("%s\n%s\nConfiguration:\n%s", fmt.Sprintf(format, args...), r, r.config)
}

// ExpectSuccess expects exit code 0.
func (r *Result) ExpectSuccess() *Result {
	r.t.Helper()
	if r.ExitCode != 0 {
		r.fatalf("want success")
	}
	return r
}

// providerBug matches the errors by which the CLI blames the provider. No test may take one for a refusal.
var providerBug = regexp.MustCompile(`Provider (produced|returned)|Plugin did not respond|plugin crashed|panic:|CRASH`)

// ExpectError expects a failure, with one error that has all the words. Words match in any case and across lines.
func (r *Result) ExpectError(words ...string) *Result {
	r.t.Helper()
	if r.ExitCode != 1 || providerBug.MatchString(r.Text) || !anyHas(r.Errors(), words) {
		r.fatalf("want an error with %q", words)
	}
	return r
}

// ExpectWarning expects one warning that has all the words, and that the CLI would not fold into another.
func (r *Result) ExpectWarning(words ...string) *Result {
	r.t.Helper()
	if !anyHas(r.visibleWarnings(), words) {
		r.fatalf("want a warning with %q", words)
	}
	return r
}

// ExpectNoWarning expects no warning that has all the words, so none at all when there are no words.
func (r *Result) ExpectNoWarning(words ...string) *Result {
	r.t.Helper()
	if anyHas(r.Warnings(), words) {
		r.fatalf("want no warning with %q", words)
	}
	return r
}

// ExpectText expects each of the words somewhere in the output.
func (r *Result) ExpectText(words ...string) *Result {
	r.t.Helper()
	if !anyHas([]string{r.Text}, words) {
		r.fatalf("want %q in the output", words)
	}
	return r
}

// ExpectNoText expects the output not to have the text, such as a secret.
func (r *Result) ExpectNoText(text string) *Result {
	r.t.Helper()
	if r.report != nil && len(r.report.actions) > 0 && !r.hasRenderedPlan {
		r.fatalf("-json leaves out the planned attributes, so look for %q in ApplyRendered or Plan.Rendered", text)
	}
	if anyHas([]string{r.Text, r.Stdout}, []string{text}) {
		r.fatalf("want no %q in the output", text)
	}
	return r
}

// ExpectNoWrites expects that the command only read from the server.
func (r *Result) ExpectNoWrites() *Result {
	r.t.Helper()
	return r.ExpectWrites(0)
}

// ExpectWrites expects the number of requests that could change the server.
func (r *Result) ExpectWrites(n int) *Result {
	r.t.Helper()
	if len(r.Requests.Writes()) != n {
		r.fatalf("want %d writes", n)
	}
	return r
}

// ExpectPower expects exactly these power requests for a guest, in order: "shutdown", "start" and so on.
func (r *Result) ExpectPower(id int, want ...string) *Result {
	r.t.Helper()
	if got := r.Requests.Power(id); !slices.Equal(got, want) {
		r.fatalf("guest %d got the power requests %q, want %q", id, got, want)
	}
	return r
}

// An Action is what a plan does to one resource.
type Action string

// The actions, as -json names them. A resource that is imported or moved and also changed counts as changed.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	Import  Action = "import"
	Move    Action = "move"
)

// Actions maps the addresses of resources to what happens to them. Unchanged ones are left out.
type Actions map[string]Action

// Actions returns what the command planned, which costs no further run.
func (r *Result) Actions() Actions {
	r.t.Helper()
	return r.needReport().actions
}

// ExpectActions expects these actions and no others.
func (r *Result) ExpectActions(want Actions) *Result {
	r.t.Helper()
	if got := r.Actions(); !maps.Equal(got, want) {
		r.fatalf("got the actions %v, want %v", got, want)
	}
	return r
}

// ExpectOnly expects one action in all.
func (r *Result) ExpectOnly(action Action, address string) *Result {
	r.t.Helper()
	return r.ExpectActions(Actions{address: action})
}
