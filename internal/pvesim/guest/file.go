// Package guest holds what simulated VMs and containers have in common: the
// configuration file with its pending changes, disks, snapshots, migration,
// and the system that runs inside.
package guest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// File is a guest's configuration file.
type File struct {
	Config  api.Params
	Pending api.Params
	// Deleted holds the keys whose removal is pending, and whether it frees their volume.
	Deleted   map[string]bool
	Snapshots map[string]api.Params
	// CloudInit holds the values that a VM's cloud-init image was built from, where they have changed since.
	CloudInit api.Params
	// Raw holds a container's lxc.* lines.
	Raw [][2]string
}

// NewFile returns a file with only a main section.
func NewFile(config api.Params) File {
	return File{Config: config, Pending: api.Params{}, Deleted: map[string]bool{}, Snapshots: map[string]api.Params{}, CloudInit: api.Params{}}
}

func (f *File) clone() File {
	copied := File{
		Config: maps.Clone(f.Config), Pending: maps.Clone(f.Pending), Deleted: maps.Clone(f.Deleted),
		Snapshots: make(map[string]api.Params, len(f.Snapshots)), CloudInit: maps.Clone(f.CloudInit), Raw: slices.Clone(f.Raw),
	}
	for name, snapshot := range f.Snapshots {
		copied.Snapshots[name] = maps.Clone(snapshot)
	}
	return copied
}

// Sections returns the main section, the pending one and the snapshots.
func (f *File) Sections() []api.Params {
	sections := []api.Params{f.Config, f.Pending}
	for _, name := range Keys(f.Snapshots) {
		sections = append(sections, f.Snapshots[name])
	}
	return sections
}

// Digest changes with any part of the file.
func (f *File) Digest() string { return core.Digest(fmt.Sprint(*f)) }

// IsTemplate reports whether the guest is marked as a template.
func (f *File) IsTemplate() bool { return f.Config.Bool("template") }

// HasPending reports whether any change waits.
func (f *File) HasPending() bool { return len(f.Pending)+len(f.Deleted) > 0 }

// DropIdlePending forgets pending changes that would change nothing.
func (f *File) DropIdlePending() {
	maps.DeleteFunc(f.Pending, func(key, value string) bool { return f.Config.Has(key) && f.Config[key] == value })
	maps.DeleteFunc(f.Deleted, func(key string, _ bool) bool { return !f.Config.Has(key) })
}

// Commit makes a pending value current.
func (f *File) Commit(key string) { f.Config[key] = f.Pending.Take(key) }

// CommitRemoval carries out a pending removal.
func (f *File) CommitRemoval(key string) {
	delete(f.Config, key)
	delete(f.Deleted, key)
}

// CheckProtection fails, after the words for what was tried, if the guest is protected.
func (f *File) CheckProtection(format string, args ...any) error {
	if f.Config.Bool("protection") {
		return api.Failf("%s - protection mode enabled", fmt.Sprintf(format, args...))
	}
	return nil
}

// Snapshot finds a snapshot's section.
func (f *File) Snapshot(name string) (api.Params, error) {
	if f.Snapshots[name] == nil {
		return nil, api.Failf("snapshot '%s' does not exist", name)
	}
	return f.Snapshots[name], nil
}

// Section is the named snapshot, or the main section for "".
func (f *File) Section(snapshot string) (api.Params, error) {
	if snapshot == "" {
		return f.Config, nil
	}
	return f.Snapshot(snapshot)
}

// ParseFile reads the text of a file below /etc/pve.
func ParseFile(text string) (File, error) {
	f := NewFile(api.Params{})
	section := f.Config
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		key, value, isPair := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		switch name := strings.ToLower(line); {
		case line == "":
		case line[0] == '#':
			section["description"] += Unescape(line[1:]) + "\n"
		case name == "[pending]", name == "[pve:pending]":
			section = f.Pending
		case name == "[special:cloudinit]":
			section = f.CloudInit
		case line[0] == '[':
			section = api.Params{}
			f.Snapshots[strings.Trim(line, "[]")] = section
		case !isPair:
			return f, fmt.Errorf("%q is neither a section nor \"key: value\"", line)
		case key == "lxc.environment.runtime":
			section["env"] = strings.TrimPrefix(section["env"]+"\x00"+value, "\x00")
		case strings.HasPrefix(key, "lxc."):
			f.Raw = append(f.Raw, [2]string{key, value})
		case key == "delete":
			for _, entry := range api.SplitList(value) {
				f.Deleted[strings.TrimPrefix(entry, "!")] = entry[0] == '!'
			}
		default:
			section[key] = value
		}
	}
	return f, nil
}

// Unescape decodes each %XX and, like Perl, leaves anything else alone.
func Unescape(text string) string {
	var plain strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '%' && i+2 < len(text) {
			if code, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
				plain.WriteByte(byte(code))
				i += 2
				continue
			}
		}
		plain.WriteByte(text[i])
	}
	return plain.String()
}

// Reread returns a value as it comes back from the file: trimmed, and one space if it was empty.
func Reread(value string) string {
	if value = strings.TrimSpace(value); value == "" {
		return " "
	}
	return value
}

// Keys returns a map's keys in order. PVE's order is random; the simulator's is repeatable.
func Keys[M ~map[string]V, V any](values M) []string { return slices.Sorted(maps.Keys(values)) }

// Family is a key without its number: "net" for net3.
func Family(key string) string { return strings.TrimRight(key, "0123456789") }

// Numbered reports whether key is one of the families followed by a number.
func Numbered(key string, families ...string) bool {
	family := Family(key)
	return family != key && slices.Contains(families, family)
}

// Series returns family0, family1 and so on.
func Series(family string, count int) []string {
	keys := make([]string, count)
	for i := range keys {
		keys[i] = family + strconv.Itoa(i)
	}
	return keys
}

// KeysOf returns a section's keys of one family, sorted as text.
func KeysOf(section api.Params, families ...string) []string {
	return slices.DeleteFunc(Keys(section), func(key string) bool { return !Numbered(key, families...) })
}
