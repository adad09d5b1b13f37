// Package section models PVE's "section config" files, in which each entry has
// an id, a type and the options of that type. Storages, SDN objects, jobs and
// mappings are all kept that way, and share its checks and its quirks.
package section

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// File maps ids to entries. An entry keeps its type under "type".
type File map[string]api.Params

// IDs returns the ids in order.
func (f File) IDs() []string { return slices.Sorted(maps.Keys(f)) }

// Clone returns a copy that shares nothing with f.
func (f File) Clone() File {
	clone := make(File, len(f))
	for id, entry := range f {
		clone[id] = maps.Clone(entry)
	}
	return clone
}

// Equal reports whether both files say the same.
func (f File) Equal(other File) bool {
	return maps.EqualFunc(f, other, maps.Equal[api.Params, api.Params])
}

// Find returns the id of the first entry that matches, or "".
func (f File) Find(matches func(id string, entry api.Params) bool) string {
	for _, id := range f.IDs() {
		if matches(id, f[id]) {
			return id
		}
	}
	return ""
}

// Digest covers the whole file, so an edit of one entry outdates all others.
func (f File) Digest() string {
	var text strings.Builder
	for _, id := range f.IDs() {
		fmt.Fprintf(&text, "%s %q\n", id, f[id])
	}
	return core.Digest(text.String())
}

// Rule says how a type treats an option.
type Rule struct{ Required, Fixed bool }

// Options are the options that a type takes.
type Options map[string]Rule

// Takes reads a list of option names. A name is followed by * if the option is
// required, by ~ if it is fixed once the entry exists, and by ! if it is both.
func Takes(names string) Options {
	options := Options{}
	for name := range strings.FieldsSeq(names) {
		mark := name[len(name)-1]
		options[strings.TrimRight(name, "*~!")] = Rule{Required: mark == '*' || mark == '!', Fixed: mark == '~' || mark == '!'}
	}
	return options
}

// Table describes a file: every option that any type has, and each type's share.
type Table struct {
	Props api.Schema
	Types map[string]Options
}

// TypeProp declares a parameter that names one of the types.
func (t Table) TypeProp() api.Prop { return api.Enum(slices.Sorted(maps.Keys(t.Types))...) }

// EditableProps leaves out the options that no type lets change, which PVE
// therefore rejects as unknown parameters.
func (t Table) EditableProps() api.Schema {
	editable := api.Schema{}
	for _, options := range t.Types {
		for name, rule := range options {
			if prop, ok := t.Props[name]; ok && !rule.Fixed {
				editable[name] = prop
			}
		}
	}
	return editable
}

// New checks the settings of a new entry and returns it.
func (t Table) New(kind string, settings api.Params) (api.Params, error) {
	if err := t.CheckSettings(kind, settings); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(t.Types[kind])) {
		if t.Types[kind][name].Required && !settings.Has(name) {
			return nil, api.Failf("missing value for required option '%s'", name)
		}
	}
	entry := maps.Clone(settings)
	entry["type"] = kind
	return entry, nil
}

// Edit returns a copy of entry with some options set and others removed.
func (t Table) Edit(entry, settings api.Params, remove []string) (api.Params, error) {
	options := t.Types[entry["type"]]
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if options[name].Fixed {
			return nil, api.Failf("can't change value of fixed parameter '%s'", name)
		}
	}
	if err := t.CheckSettings(entry["type"], settings); err != nil {
		return nil, err
	}
	edited := maps.Clone(entry)
	for _, name := range remove {
		switch rule, known := options[name]; {
		case !known:
			return nil, api.Failf("no such option '%s'", name)
		case rule.Required:
			return nil, api.Failf("unable to delete required option '%s'", name)
		case rule.Fixed:
			return nil, api.Failf("unable to delete fixed option '%s'", name)
		case settings.Has(name):
			return nil, api.Failf("cannot set and delete property '%s' at the same time!", name)
		}
		delete(edited, name)
	}
	maps.Copy(edited, settings)
	return edited, nil
}

// CheckSettings refuses options of other types, and values of several lines.
func (t Table) CheckSettings(kind string, settings api.Params) error {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if _, known := t.Types[kind][name]; !known {
			return api.Failf("unexpected property '%s'", name)
		}
		if strings.ContainsAny(settings[name], "\r\n") {
			return api.Failf("property contains a line feed")
		}
	}
	return nil
}

// Stored returns an entry as it reads back from the file: without space around
// values, without empty ones, and with "disable" only if it is set.
func (t Table) Stored(entry api.Params) api.Params {
	stored := make(api.Params, len(entry))
	for name, value := range entry {
		if value = strings.TrimSpace(value); value != "" {
			stored[name] = value
		}
	}
	for _, name := range []string{"disable", "comment"} {
		if !stored.Bool(name) {
			delete(stored, name)
		}
	}
	return stored
}

// Garbled returns a text as it reads back from a file that PVE does not decode.
// Perl writes Latin-1 where that will do and otherwise UTF-8, and reads both as Latin-1.
func Garbled(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxLatin1 }) {
		return text
	}
	var read strings.Builder
	for _, b := range []byte(text) {
		read.WriteRune(rune(b))
	}
	return read.String()
}

// Set sorts a list and drops repeats, as PVE does when it reads one into a hash.
func Set(list string) string {
	items := api.SplitList(list)
	slices.Sort(items)
	return strings.Join(slices.Compact(items), ",")
}

// Declare gives several parameters, listed with spaces, the same declaration.
func Declare(schema api.Schema, prop api.Prop, names string) api.Schema {
	for name := range strings.FieldsSeq(names) {
		schema[name] = prop
	}
	return schema
}
