package convert

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

type edit struct {
	start, end int
	text       string
}

type edits []edit

func (e *edits) splice(start, end int, text string) { *e = append(*e, edit{start, end, text}) }
func (e *edits) replace(at hcl.Range, text string)  { e.splice(at.Start.Byte, at.End.Byte, text) }
func (e *edits) insert(at int, text string)         { e.splice(at, at, text) }

// apply returns source[start:end] with the edits, which lie within it and do not overlap.
func (e edits) apply(source string, start, end int) string {
	slices.SortStableFunc(e, func(a, b edit) int { return cmp.Or(a.start-b.start, a.end-b.end) })
	var out strings.Builder
	for _, change := range e {
		out.WriteString(source[start:change.start])
		out.WriteString(change.text)
		start = change.end
	}
	out.WriteString(source[start:end])
	return out.String()
}

func (e edit) isWithin(at hcl.Range) bool { return e.start >= at.Start.Byte && e.end <= at.End.Byte }

func (e edits) within(at hcl.Range) edits {
	return slices.DeleteFunc(slices.Clone(e), func(change edit) bool { return !change.isWithin(at) })
}

func (e edits) applyIn(file *tfconfig.File, at hcl.Range) string {
	return e.apply(file.Source, at.Start.Byte, at.End.Byte)
}

// applyToFile applies the edits to a whole file, and keeps its CRLF line ends if it has them.
func (e edits) applyToFile(source string) string { return e.applyWithLineEnds(source, hasCRLF(source)) }

func hasCRLF(source string) bool {
	return 2*strings.Count(source, "\r\n") > strings.Count(source, "\n")
}

func (e edits) applyWithLineEnds(source string, crlf bool) string {
	if crlf {
		for i := range e {
			e[i].text = strings.ReplaceAll(unixLines(e[i].text), "\n", "\r\n")
		}
	}
	return e.apply(source, 0, len(source))
}

// indentAt returns the blanks before a position that is the first on its line.
func indentAt(source string, at int) string {
	start := at
	for start > 0 && (source[start-1] == ' ' || source[start-1] == '\t') {
		start--
	}
	return source[start:at]
}
