package harness

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// The CLI prints no end mark, so a diagnostic ends where something else that it prints begins.
	diagnosticEnd = regexp.MustCompile(`^(Warning: |Error: |───|\(and \w+ more similar|(Apply|Destroy) complete!|` +
		`(OpenTofu|Terraform) (used|will|planned) |No changes\.|Plan: |Outputs:|\S+: (Creating|Modifying|Destroying|Reading|Importing|Refreshing))`)
	// The quoted configuration is dropped, or a test would find its words there and not in the message.
	quotedSource = regexp.MustCompile(`^(  (with |on .* line \d)| *\d+:( |$)| +[├│])`)

	overrideNotice = regexp.MustCompile(`(?s)\n?Warning: Provider development overrides.*?published\s+releases\.\n`)
)

func withoutOverrideNotice(text string) string { return overrideNotice.ReplaceAllString(text, "") }

// Warnings returns each warning's summary and detail on one line.
func (r *Result) Warnings() []string { return r.diagnostics("Warning: ") }

// Errors returns each error's summary and detail on one line.
func (r *Result) Errors() []string { return r.diagnostics("Error: ") }

// About returns the result with only the warnings and errors of one resource or data source.
// The CLI prints only the first of several warnings that have the same summary.
func (r *Result) About(address string) *Result {
	about := *r
	about.address = address
	return &about
}

func (r *Result) diagnostics(severity string) []string {
	var found, addresses []string
	inside := false
	for line := range strings.Lines(r.Text) {
		line = strings.TrimRight(line, "\n")
		if summary, starts := strings.CutPrefix(line, severity); starts {
			found, addresses, inside = append(found, summary), append(addresses, ""), true
			continue
		}
		inside = inside && !diagnosticEnd.MatchString(line)
		if address, names := strings.CutPrefix(line, "  with "); inside && names {
			addresses[len(found)-1] = strings.TrimSuffix(address, ",")
		}
		if inside && !quotedSource.MatchString(line) {
			found[len(found)-1] = oneLine(found[len(found)-1] + " " + line)
		}
	}
	var selected []string
	for i, text := range found {
		if r.address == "" || r.address == addresses[i] {
			selected = append(selected, text)
		}
	}
	return selected
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// anyHas reports whether one of the texts has all the words, in any case and however it was wrapped.
func anyHas(texts, words []string) bool {
	return slices.ContainsFunc(texts, func(text string) bool {
		text = strings.ToLower(oneLine(text))
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, strings.ToLower(oneLine(word))) })
	})
}
