package guest

import (
	"slices"
	"strings"
	"sync"

	"terraform.local/pve/proxmox/internal/option"
)

// The CLI saves private state only with a change. So a line that is added with the value that the guest already has must
// plan an update, or deleting it would reset nothing. But ignore_changes fills a plan's configuration with such values too.
// Only the validation, which comes just before the plan, sees the configuration as it is written.

// writtenLines holds the lines of all configurations that this process has validated.
type writtenLines struct{ seen sync.Map }

// line is an attribute's value, by digest, in the guest of a name and an id.
type line struct {
	name, id, path, value string
}

func lineOf(config option.Value, row *option.Option, path option.Path) line {
	return line{config.Get("name").Text(), config.Get("vm_id").Text(), path.String(), digest(row.Meaning(config.Get(path...)))}
}

func (w *writtenLines) note(rows option.Rows, config option.Value) {
	eachValue(rows, config, nil, func(row *option.Option, path option.Path, v option.Value) {
		if v.IsSet() && row.Spec.Role == option.Stored && !row.IsGroup() && !row.Spec.Sticky {
			w.seen.Store(lineOf(config, row, path), true)
		}
	})
}

// unrecorded lists the lines that have come or gone since the last apply, where that changes what a deletion resets.
func (w *writtenLines) unrecorded(d Delta) (paths []string) {
	// Release 0.1.0 recorded by other defaults, which is no reason to plan anything.
	if !d.Record.Managed || len(d.Steps) > 0 || slices.Equal(d.attributes.written, d.Record.Written) || !d.Record.HasAllLines && d.isDrift() {
		return nil
	}
	eachValue(d.traits.Rows, d.rawWant, nil, func(row *option.Option, path option.Path, v option.Value) {
		if !slices.Contains(d.attributes.written, path.String()) || slices.Contains(d.Record.Written, path.String()) {
			return
		}
		if _, written := w.seen.Load(lineOf(d.rawWant, row, path)); written {
			paths = append(paths, path.String())
		}
	})
	for _, path := range d.Record.Written {
		if d.Want.Get(strings.Split(path, ".")...).IsNull() {
			paths = append(paths, path)
		}
	}
	return paths
}
