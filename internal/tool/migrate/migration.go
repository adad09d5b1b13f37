package migrate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

// marker starts each comment that asks for the user's hand.
const marker = "pvetf: "

// Change is the old and the new text of a file.
type Change struct{ Path, Old, New string }

// Note is a line of the report.
type Note struct {
	Path string
	Line int
	Text string
}

func (n Note) String() string { return fmt.Sprintf("%s:%d: %s", n.Path, n.Line, n.Text) }

// run is one migration.
type run struct {
	knownPeers []*peer
	result     *Result
	modules    map[*tfconfig.Module]*module
	visited    map[*hclsyntax.Attribute]*visited
}

func (r *run) inform(path string, line int, text string) {
	r.result.Notes = append(r.result.Notes, Note{path, line, text})
}

// flag records something that needs a hand, and returns the text of its comment.
func (r *run) flag(path string, line int, text string) string {
	r.result.pending = append(r.result.pending, Note{path, line, text})
	return marker + text
}

func (r *run) convert(m *module) error {
	if err := r.checkUnparsed(m); err != nil {
		return err
	}
	for _, file := range slices.Concat(m.Files, m.Tests) {
		source, err := m.rewrite(file)
		if err != nil {
			return err
		}
		r.result.pending = append(r.result.pending, markersIn(file.Path, file.Source)...)
		r.result.remaining = append(r.result.remaining, markersIn(file.Path, source)...)
		if source == file.Source {
			continue
		}
		if _, err := tfconfig.Parse(file.Path, source); err != nil {
			return cannotConvert(file.Path, 1)
		}
		r.result.Changes = append(r.result.Changes, Change{file.Path, file.OnDisk(file.Source), file.OnDisk(source)})
	}
	return nil
}

// firstMention returns the offset at which a text first names one of the peers, or -1.
func (r *run) firstMention(text string) int {
	first := -1
	for _, p := range r.knownPeers {
		if at := p.mentioned.FindStringIndex(text); at != nil && (first < 0 || at[0] < first) {
			first = at[0]
		}
	}
	return first
}

// checkUnparsed looks for the old providers in the files that are not converted.
func (r *run) checkUnparsed(m *module) error {
	for _, path := range m.JSONFiles {
		text, err := tfconfig.Read(path)
		if err != nil {
			return err
		}
		at := r.firstMention(text)
		if at < 0 && len(m.peers) > 0 && !m.switched {
			at = strings.Index(text, `"proxmox`)
		}
		if at >= 0 {
			return fmt.Errorf("%s:%d: a .tf.json file cannot be converted, and this one uses the old provider, so no file was changed. "+
				"Rewrite it as a .tf file, or change the program that generates it", path, 1+strings.Count(text[:at], "\n"))
		}
		r.inform(path, 1, "a .tf.json file is not converted; this one does not use the old provider")
	}
	return nil
}

var markerPattern = regexp.MustCompile(`^\s*# ` + marker + `(.*?)\s*$|/\* ` + marker + `(.*?) \*/`)

// markersIn finds the comments that the user has not yet dealt with and deleted.
func markersIn(path, source string) (notes []Note) {
	number := 0
	for line := range strings.Lines(source) {
		if number++; strings.Contains(line, marker) {
			for _, match := range markerPattern.FindAllStringSubmatch(line, -1) {
				notes = append(notes, Note{path, number, match[1] + match[2]})
			}
		}
	}
	return notes
}
