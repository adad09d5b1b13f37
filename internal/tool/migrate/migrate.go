// Package migrate converts a configuration for Telmate's or bpg's provider into
// one for this provider. It changes only the text that has to change.
//
// The tables in telmate_*.go and bpg_*.go say what each old argument becomes.
// The same tables convert ignore_changes and references.
package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terraform.local/pve/proxmox/internal/tool/tfconfig"
)

// Result is a migration that is ready to be written.
type Result struct {
	Changes []Change
	// Converted counts resources and data sources.
	Converted int
	// Notes tell of what needs no action. Their lines are those before the change.
	Notes []Note

	Before, After []Note
}

// Todos returns what needs the user's hand, with its lines in the files before or after they are written.
func (r *Result) Todos(written bool) []Note {
	if written {
		return r.After
	}
	return r.Before
}

// Plan converts the root modules in the directories and their local modules. It writes nothing.
func Plan(dirs ...string) (*Result, error) {
	loaded, err := tfconfig.Load(dirs...)
	if err != nil {
		return nil, err
	}
	r := &migration{knownPeers: peers(), result: &Result{}, modules: map[*tfconfig.Module]*module{}, visited: map[*hclsyntax.Attribute]*visitResult{}}
	for _, m := range loaded {
		r.modules[m] = newModule(m, r)
	}
	for _, m := range loaded {
		r.modules[m].findOldBlocks()
	}
	for _, m := range loaded {
		if err := r.convert(r.modules[m]); err != nil {
			return nil, err
		}
	}
	for _, notes := range []*[]Note{&r.result.Notes, &r.result.Before, &r.result.After} {
		slices.SortFunc(*notes, func(a, b Note) int {
			return cmp.Or(strings.Compare(a.Path, b.Path), a.Line-b.Line, strings.Compare(a.Text, b.Text))
		})
		*notes = slices.Compact(*notes)
	}
	return r.result, nil
}

// Report returns what was done and what is left to do, before or after the files are written.
func (r *Result) Report(written bool) string {
	var out strings.Builder
	section := func(heading string, notes []Note) {
		if len(notes) > 0 {
			fmt.Fprintln(&out, heading)
			for _, note := range notes {
				fmt.Fprintln(&out, " ", note)
			}
			fmt.Fprintln(&out)
		}
	}
	open := r.Todos(written)
	section("For your information (line numbers from before the change):", r.Notes)
	section("Needs your hand (delete each \""+strings.TrimSpace(Marker)+"\" comment when it is done):", open)

	size := count(r.Converted, "resource") + " in " + count(len(r.Changes), "file")
	switch {
	case len(r.Changes) == 0:
		fmt.Fprintln(&out, "Nothing to convert: no file changes.")
	case !written:
		fmt.Fprintf(&out, "Would convert %s. Run again with --write to change them.\n", size)
	case len(open) > 0:
		fmt.Fprintf(&out, "Converted %s. Deal with the %s above, then run init and plan.\n", size, count(len(open), "comment"))
	default:
		fmt.Fprintf(&out, "Converted %s. Next run init and plan: the plan should add and destroy nothing.\n", size)
	}
	return out.String()
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
