// Package convert applies a peer's rules to a configuration, changing only the text that has to change.
package convert

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

// Marker starts each comment that the user has to act on.
const Marker = "pvetf: "

// Result is the changed files and the report.
type Result struct {
	// Changes include those to the files of Copies, by the paths that these will have.
	Changes   []Change
	Copies    []Copy
	Converted int
	// Notes need no action. Before and After do, and have the line numbers of the old and the new files.
	Notes []Note

	Before, After []Note
}

// Change is the old and the new text of a file.
type Change struct{ Path, Old, New string }

// Note is a line of the report.
type Note struct {
	Path string
	Line int
	Text string
}

func (n Note) String() string { return fmt.Sprintf("%s:%d: %s", n.Path, n.Line, n.Text) }

// Options are the choices for a run.
type Options struct {
	// Vendor copies the downloaded modules that need a peer into the repository, and converts them.
	Vendor bool
	// DataDir is the CLI's own folder in each root module.
	DataDir string
}

type migration struct {
	knownPeers []*Peer
	project    *tfconfig.Project
	remote     map[*tfconfig.Call]remote
	generated  map[*hclsyntax.Block]*generated
	// withdrawn holds the tasks of an earlier run that this one settles.
	withdrawn []Note
	result    *Result
	modules   map[*tfconfig.Module]*module
	visited   map[*hclsyntax.Attribute]*visitResult
	mentions  map[search][]string
	// parsed holds the old blocks that were read last, for references to them.
	parsed map[*oldBlock]*conversion
	drafts []draft
	budget
}

func (r *migration) note(path string, line int, text string) {
	r.result.Notes = append(r.result.Notes, Note{path, line, text})
}

// The method todo records a task for the user, and returns the text of its comment.
func (r *migration) todo(path string, line int, text string) string {
	r.result.Before = append(r.result.Before, Note{path, line, text})
	return Marker + text
}

// Run converts the modules in memory.
func Run(peers []*Peer, options Options, dirs ...string) (*Result, error) {
	project, err := tfconfig.Load(options.DataDir, dirs...)
	if err != nil {
		return nil, err
	}
	r := &migration{
		knownPeers: peers, project: project, result: &Result{}, remote: map[*tfconfig.Call]remote{},
		generated: map[*hclsyntax.Block]*generated{}, visited: map[*hclsyntax.Attribute]*visitResult{},
	}
	r.readModules()
	r.judgeDownloads(options.Vendor)
	r.readModules() // without those that stay elsewhere
	if err := r.placeCopies(); err != nil {
		return nil, err
	}
	for _, m := range project.Modules {
		if err := r.modules[m].findOldBlocks(); err != nil {
			return nil, err
		}
		for _, call := range m.Calls {
			for _, p := range r.remote[call].peers {
				r.modules[m].keepPeer(p)
			}
		}
	}
	for _, m := range project.Modules {
		r.modules[m].findDefaults()
	}
	for _, m := range project.Modules {
		if err := r.convert(r.modules[m]); err != nil {
			return nil, err
		}
	}
	for _, file := range project.Terragrunt {
		if err := r.convertTerragrunt(file); err != nil {
			return nil, err
		}
	}
	if err := r.finishDrafts(); err != nil {
		return nil, err
	}
	r.sortNotes()
	return r.result, nil
}

func (r *migration) readModules() {
	r.modules = map[*tfconfig.Module]*module{}
	for _, m := range r.project.Modules {
		r.modules[m] = newModule(m, r)
	}
}

// isFirst reports whether the run makes the switch, and does not just look at a configuration that has made it.
func (r *migration) isFirst() bool {
	migrated := false
	for _, m := range r.modules {
		if migrated = migrated || m.migrated; !m.migrated && len(m.peers) > 0 {
			return true
		}
	}
	return !migrated
}

func (r *migration) sortNotes() {
	r.result.Before = slices.DeleteFunc(r.result.Before, func(note Note) bool { return slices.Contains(r.withdrawn, note) })
	for _, notes := range []*[]Note{&r.result.Notes, &r.result.Before, &r.result.After} {
		for i, note := range *notes {
			(*notes)[i].Path = r.afterCopy(note.Path)
		}
		slices.SortFunc(*notes, func(a, b Note) int {
			return cmp.Or(strings.Compare(a.Path, b.Path), a.Line-b.Line, strings.Compare(a.Text, b.Text))
		})
		*notes = slices.Compact(*notes)
	}
}

func (r *migration) convert(m *module) error {
	if err := cmp.Or(r.checkJSONFiles(m), r.checkGenerated(m)); err != nil {
		return err
	}
	for _, file := range slices.Concat(m.Files, m.Tests) {
		if err := r.convertFile(m, file); err != nil {
			return err
		}
	}
	return nil
}

func (r *migration) convertFile(m *module, file *tfconfig.File) error {
	if file.Heredoc != nil {
		return r.rewriteGenerated(m, file)
	}
	d, err := m.rewrite(file)
	r.drafts = append(r.drafts, d)
	return err
}

// record adds a file's new text to the result.
func (r *migration) record(file *tfconfig.File, old layout, source string) (err error) {
	if source != file.Source {
		if source, err = old.finished(source); err != nil {
			return cannotConvert(file.Path, 1)
		}
	}
	r.result.Before = append(r.result.Before, markersIn(file.Path, file.Source)...)
	r.result.After = append(r.result.After, markersIn(file.Path, source)...)
	if source == file.Source {
		return nil
	}
	r.result.Changes = append(r.result.Changes, Change{r.afterCopy(file.Path), file.OnDisk(file.Source), file.OnDisk(source)})
	return nil
}

// firstMention returns the offset at which a text first names one of the peers, or -1.
func (r *migration) firstMention(text string) int {
	first := -1
	for _, p := range r.knownPeers {
		if at := p.Mention.FindStringIndex(text); at != nil && (first < 0 || at[0] < first) {
			first = at[0]
		}
	}
	return first
}

// checkJSONFiles fails if a .tf.json file uses a peer.
func (r *migration) checkJSONFiles(m *module) error {
	for _, path := range m.JSONFiles {
		text, err := tfconfig.Read(path)
		if err != nil {
			return err
		}
		at := r.firstMention(text)
		if at < 0 && len(m.peers) > 0 && !m.migrated {
			at = strings.Index(text, `"proxmox`)
		}
		if at >= 0 {
			return fmt.Errorf("%s:%d: a .tf.json file cannot be converted, and this one uses the old provider, so no file was changed. "+
				"Rewrite it as a .tf file, or change the program that generates it", path, 1+strings.Count(text[:at], "\n"))
		}
		r.note(path, 1, "a .tf.json file is not converted; this one does not use the old provider")
	}
	return nil
}

var markerPattern = regexp.MustCompile(`^\s*# ` + Marker + `(.*?)\s*$|/\* ` + Marker + `(.*?) \*/`)

// markersIn finds the comments that the user has not yet dealt with and deleted.
func markersIn(path, source string) (notes []Note) {
	number := 0
	for line := range strings.Lines(source) {
		if number++; strings.Contains(line, Marker) {
			for _, match := range markerPattern.FindAllStringSubmatch(line, -1) {
				notes = append(notes, Note{path, number, match[1] + match[2]})
			}
		}
	}
	return notes
}
