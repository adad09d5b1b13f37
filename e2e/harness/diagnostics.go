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
func (r *Result) Warnings() []string { return diagnostics(r.Text, "Warning: ") }

// Errors returns each error's summary and detail on one line.
func (r *Result) Errors() []string { return diagnostics(r.Text, "Error: ") }

func diagnostics(text, severity string) []string {
	var found []string
	inside := false
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\n")
		if summary, starts := strings.CutPrefix(line, severity); starts {
			found, inside = append(found, summary), true
			continue
		}
		inside = inside && !diagnosticEnd.MatchString(line)
		if inside && !quotedSource.MatchString(line) {
			found[len(found)-1] = oneLine(found[len(found)-1] + " " + line)
		}
	}
	return found
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// anyHas reports whether one of the texts has all the words, in any case and however it was wrapped.
func anyHas(texts, words []string) bool {
	return slices.ContainsFunc(texts, func(text string) bool {
		text = strings.ToLower(oneLine(text))
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, strings.ToLower(oneLine(word))) })
	})
}
