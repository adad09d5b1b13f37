package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// A report is what a command said with -json. OpenTofu and Terraform use the same format.
type report struct {
	diagnostics []diagnostic
	actions     Actions
	// lines say the same for a person.
	lines []string
}

// hasReport lists the commands that the harness runs with -json. Others, such as import, do not take that flag.
var hasReport = map[string]bool{"plan": true, "apply": true, "destroy": true, "validate": true}

// A message is one line of plan, apply or destroy, or all that validate prints.
type message struct {
	Type   string `json:"type"`
	Text   string `json:"@message"`
	Change struct {
		Action   Action `json:"action"`
		Resource struct {
			Address string `json:"addr"`
		} `json:"resource"`
	} `json:"change"`
	Diagnostic diagnostic `json:"diagnostic"`
	// Diagnostics are those of validate.
	Diagnostics []diagnostic `json:"diagnostics"`
}

// readReport returns an error for output that is not JSON, together with all that came before it.
func readReport(stdout string) (*report, error) {
	r := &report{actions: Actions{}}
	for decoder := json.NewDecoder(strings.NewReader(stdout)); ; {
		var m message
		if err := decoder.Decode(&m); errors.Is(err, io.EOF) {
			return r, nil
		} else if err != nil {
			return r, fmt.Errorf("reading the output of -json: %w", err)
		}
		r.add(m)
	}
}

func (r *report) add(m message) {
	switch m.Type {
	case "":
		r.addDiagnostics(m.Diagnostics...)
	case "diagnostic":
		r.addDiagnostics(m.Diagnostic)
	default:
		r.lines = append(r.lines, m.Text)
	}
	// Reading a data source changes nothing.
	if action := m.Change.Action; m.Type == "planned_change" && action != "read" && action != "noop" {
		r.actions[m.Change.Resource.Address] = action
	}
}

func (r *report) addDiagnostics(diagnostics ...diagnostic) {
	for _, d := range diagnostics {
		// The harness causes this warning itself, by the way in which it installs the provider.
		if d.Summary != "Provider development overrides are in effect" {
			r.diagnostics, r.lines = append(r.diagnostics, d), append(r.lines, d.String())
		}
	}
}

func (r *report) String() string { return strings.Join(r.lines, "\n") + "\n" }

// needReport fails a test that asks a command without -json for warnings or actions, as it would always find none.
func (r *Result) needReport() *report {
	r.t.Helper()
	if r.report == nil {
		r.fatalf("this command has no -json, so only its text can be checked")
	}
	return r.report
}
