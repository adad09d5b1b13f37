package doctor

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Level says how much a finding matters.
type Level string

// The levels.
const (
	OK Level = "ok"
	// Warning: some feature will not work, or is unsafe.
	Warning Level = "warn"
	// Failure: the provider cannot create a VM.
	Failure Level = "FAIL"
)

// Topic is what a finding is about.
type Topic string

// The topics, in the order in which they are checked.
const (
	Settings   Topic = "settings"
	Endpoint   Topic = "endpoint"
	TLS        Topic = "TLS"
	Login      Topic = "login"
	Version    Topic = "version"
	Nodes      Topic = "nodes"
	Privileges Topic = "privileges"
	Storage    Topic = "storage"
)

// Finding is the result of one check.
type Finding struct {
	Level Level
	Topic Topic
	Text  string
	// Fix holds lines for a shell: commands, and comments that start with "#".
	Fix []string
}

// Report is all findings, in order.
type Report []Finding

// Failed reports whether any finding is a Failure.
func (r Report) Failed() bool {
	return slices.ContainsFunc(r, func(f Finding) bool { return f.Level == Failure })
}

// String lays the report out for a terminal.
func (r Report) String() string {
	var b strings.Builder
	indent := "\n" + strings.Repeat(" ", 18)
	for _, f := range r {
		fmt.Fprintf(&b, "%-4s  %-10s  %s", f.Level, f.Topic, strings.ReplaceAll(f.Text, "\n", indent))
		for _, line := range f.Fix {
			b.WriteString(indent + "  " + line)
		}
		b.WriteString("\n")
	}
	return b.String()
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// command joins words into a line that is safe to paste into a shell.
func command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

func join[T ~string](items []T, separator string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = string(item)
	}
	return strings.Join(texts, separator)
}
