package harness

import (
	"fmt"
	"slices"
	"strings"
)

type severity string

const (
	severityWarning severity = "warning"
	severityError   severity = "error"
)

// A diagnostic is a warning or an error.
type diagnostic struct {
	Severity severity `json:"severity"`
	Summary  string   `json:"summary"`
	Detail   string   `json:"detail"`
	// Address is the resource or data source concerned, if there is one.
	Address string `json:"address"`
	Snippet struct {
		// Code is the configuration that the CLI quotes.
		Code string `json:"code"`
	} `json:"snippet"`
}

func (d diagnostic) String() string {
	text := fmt.Sprintf("\n%s: %s\n", d.Severity, d.Summary)
	for _, part := range []string{d.Address, d.Snippet.Code} {
		if part != "" {
			text += "  | " + strings.TrimSpace(part) + "\n"
		}
	}
	return text + d.Detail + "\n"
}

// Warnings returns each warning's summary and detail on one line.
func (r *Result) Warnings() []string {
	r.t.Helper()
	return r.messages(severityWarning, r.needReport().diagnostics)
}

// visibleWarnings leaves out those that a person would miss: where several resources have a warning with the same
// summary, the CLI prints only the first, except with -json.
func (r *Result) visibleWarnings() []string {
	r.t.Helper()
	all := r.needReport().diagnostics
	return r.messages(severityWarning, slices.DeleteFunc(slices.Clone(all), func(d diagnostic) bool {
		first := slices.IndexFunc(all, func(other diagnostic) bool { return other.Severity == d.Severity && other.Summary == d.Summary })
		return all[first].Address != d.Address
	}))
}

// Errors returns each error's summary and detail on one line. For a command without -json, all of standard error is one.
func (r *Result) Errors() []string {
	r.t.Helper()
	if r.report == nil && r.address == "" && r.stderr != "" {
		return []string{oneLine(r.stderr)}
	}
	return r.messages(severityError, r.needReport().diagnostics)
}

// About returns the result with only the warnings and errors of one resource or data source.
func (r *Result) About(address string) *Result {
	about := *r
	about.address = address
	return &about
}

// messages leaves out the quoted configuration, or a test would find its words there and not in the message.
func (r *Result) messages(want severity, diagnostics []diagnostic) []string {
	var texts []string
	for _, d := range diagnostics {
		if d.Severity == want && (r.address == "" || r.address == d.Address) {
			texts = append(texts, oneLine(d.Summary+" "+d.Detail))
		}
	}
	return texts
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// anyHas reports whether one of the texts has all the words, in any case and however it was wrapped.
func anyHas(texts, words []string) bool {
	return slices.ContainsFunc(texts, func(text string) bool {
		text = strings.ToLower(oneLine(text))
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, strings.ToLower(oneLine(word))) })
	})
}
