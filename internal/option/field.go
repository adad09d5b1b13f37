package option

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pve"
)

// Config is an object's configuration as PVE stores it: text by key.
type Config map[string]string

// unknownText stands in a planned Config for a value that is not known yet.
// It can be a key's whole text or any part of it, such as one sub-key.
const unknownText = "\x00unknown"

// PlannedText returns a scalar's text for a planned Config. An unknown value becomes a placeholder.
func (v Value) PlannedText() string {
	if v.IsUnknown() {
		return unknownText
	}
	return v.text
}

// FromPlanned undoes PlannedText. An empty text is null.
func FromPlanned(text string) Value {
	if text == unknownText {
		return Unknown()
	}
	return OrNull(text)
}

// HasUnknown reports whether a planned text has a part that only the apply will tell.
func HasUnknown(text string) bool { return strings.Contains(text, unknownText) }

// SetUnknown makes the whole value of a key unknown.
func (c Config) SetUnknown(key string) { c[key] = unknownText }

// Keys returns the keys in slot order.
func (c Config) Keys() []string { return slices.SortedFunc(maps.Keys(c), CompareSlots) }

// Props parses the property string under the key.
func (c Config) Props(key string) pve.Props { return pve.ParseProps(c[key]) }

// Put stores the text, or removes the key if the text is empty.
func (c Config) Put(key, text string) {
	if text == "" {
		delete(c, key)
		return
	}
	c[key] = text
}

// Clone returns a copy that can be edited, also of a nil Config.
func (c Config) Clone() Config {
	clone := make(Config, len(c))
	maps.Copy(clone, c)
	return clone
}

// Path leads from the root of a resource to an attribute: names, slots and list positions.
type Path []string

func (p Path) String() string { return strings.Join(p, ".") }

// Child returns a new path that leads one step further.
func (p Path) Child(name string) Path { return append(p[:len(p):len(p)], name) }

// Field is a row at one place: its attribute path and its address in a Config.
type Field struct {
	Row  *Option
	Path Path
	Key  string
	Subs []string
}

// Locate places a row below its parent's path. device is the key of the enclosing device, if any.
func Locate(row *Option, parent Path, device string) Field {
	field := Field{Row: row, Path: parent.Child(row.Name), Key: cmp.Or(row.Spec.Key, device, row.Name), Subs: row.Spec.Subs}
	if field.Subs == nil && device != "" && row.Spec.Key == "" {
		field.Subs = []string{row.Name}
	}
	return field
}

// IsPlain reports whether PVE stores the value at the field's address, with no rules of its own.
func (f Field) IsPlain() bool { return f.Row.Spec.Role == Stored && f.Row.Spec.Derive == nil }

// Raw returns the text at the field's address, and "" if there is none.
func (f Field) Raw(config Config) string {
	if f.Subs == nil {
		return config[f.Key]
	}
	return config.Props(f.Key).Get(f.Subs...)
}

// Read returns the field's value in the config.
func (f Field) Read(config Config) Value {
	switch {
	case !f.Row.FitsBus(f.Key):
		return Null()
	case f.Row.Spec.Derive != nil:
		return f.Row.Spec.Derive(config, f.Key)
	}
	return f.Row.Decode(f.Raw(config))
}

// Write stores the value in the config.
func (f Field) Write(config Config, v Value) {
	if v.HasUnknown() {
		f.WriteRaw(config, unknownText)
		return
	}
	f.WriteRaw(config, f.Row.Encode(v))
}

// WriteRaw stores text at the field's address, or clears it if the text is empty.
func (f Field) WriteRaw(config Config, text string) {
	switch {
	case text == f.Raw(config):
	case f.Subs == nil:
		config.Put(f.Key, text)
	case text == "":
		config.Put(f.Key, config.Props(f.Key).Without(f.Subs...).String())
	default:
		config.Put(f.Key, config.Props(f.Key).With(text, f.Subs...).String())
	}
}

// Leaves returns the fields of rows below parent, down through objects and
// through blocks that are no devices. It does not enter devices.
func Leaves(rows Rows, parent Path, device string) []Field {
	var fields []Field
	for _, row := range rows {
		switch {
		case !row.IsGroup():
			fields = append(fields, Locate(row, parent, device))
		case row.Spec.Role == Stored && !row.IsDevice():
			fields = append(fields, Leaves(row.Fields(), parent.Child(row.Name), device)...)
		}
	}
	return fields
}

// IsDevice reports whether the row is a block with a key of its own, or a map of such devices.
func (o *Option) IsDevice() bool {
	return o.Spec.Slots != nil || o.Type == TypeBlock && o.Spec.Key != ""
}
