// Package migrate converts a configuration for Telmate's or bpg's provider into one for ours.
//
// Packages bpg and telmate hold tables of rules. Package convert finds the old blocks (module.go) and edits each file
// (rewrite.go): it converts references (visit.go), reads a block into items (reader.go), applies the rules (apply.go) and
// prints the new nodes (node.go). This package reports the result and writes the files.
package migrate

import (
	"fmt"
	"strings"
	"sync"

	"terraform.local/pve/proxmox/internal/tool/migrate/bpg"
	"terraform.local/pve/proxmox/internal/tool/migrate/convert"
	"terraform.local/pve/proxmox/internal/tool/migrate/telmate"
)

// peers is built on first use, because the tables are large.
var peers = sync.OnceValue(func() []*convert.Peer { return []*convert.Peer{telmate.New(), bpg.New()} })

// Result is a migration that is ready to be written.
type Result convert.Result

// Plan converts the root modules in the directories and their local modules. It writes nothing.
func Plan(dirs ...string) (*Result, error) {
	result, err := convert.Run(peers(), dirs...)
	return (*Result)(result), err
}

// Todos returns what the user has to do, with line numbers from before or after writing.
func (r *Result) Todos(written bool) []convert.Note {
	if written {
		return r.After
	}
	return r.Before
}

// Report returns what was done and what is left to do, before or after the files are written.
func (r *Result) Report(written bool) string {
	var out strings.Builder
	section := func(heading string, notes []convert.Note) {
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
	section("Needs your hand (delete each \""+strings.TrimSpace(convert.Marker)+"\" comment when it is done):", open)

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
