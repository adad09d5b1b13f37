package migrate

import (
	"fmt"
	"strings"
)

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
	open := r.Open(written)
	section("For your information (line numbers from before the change):", r.Notes)
	section("Needs your hand (delete each \""+strings.TrimSpace(marker)+"\" comment when it is done):", open)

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
