// Package option declares each attribute once, as a row. Schema, validation,
// encoding, decoding, comparison and documentation all follow from the rows.
package option

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"terraform.local/pve/proxmox/internal/pve"
)

// Type is the type of an attribute.
type Type uint8

// The types. Lists, sets and maps have an element row; objects and blocks have field rows.
const (
	TypeString Type = iota
	TypeInt
	TypeFloat
	TypeBool
	TypeList
	TypeSet
	TypeMap
	TypeObject
	TypeBlock
)

// Role says who supplies an attribute's value.
type Role uint8

const (
	// Stored values are kept by PVE: enforced when written, and reported when not.
	Stored Role = iota
	// Input values steer the provider and cannot be read back.
	Input
	// Output values are only reported.
	Output
)

// Plug says when a change takes effect on a running guest: at a restart (the
// zero value), at once, or at once if the guest's hotplug option has the feature.
type Plug string

// Live marks a change that always takes effect at once.
const Live Plug = "live"

// Reference is the kind of cluster object that a value names, for checks at plan time.
type Reference string

// Option is one row. Its methods build it, and Spec holds what they said.
type Option struct {
	Name string
	Type Type
	Spec Spec
}

// Spec holds the facts of a row.
type Spec struct {
	Doc       string
	Role      Role
	Required  bool
	Sensitive bool
	WriteOnly bool

	Elem *Option   // of a list, set or map
	Rows []*Option // of an object or block

	Key  string   // the PVE key, if it is not the enclosing device's
	Subs []string // the sub-key and its aliases; "" is the item without a name
	// Derive computes a value that has no place of its own, from the config and the enclosing device's key.
	Derive func(config Config, key string) Value
	Codec  Codec

	Default Value // what PVE assumes when the key is absent
	Initial Value // what the provider gives a new guest or device
	Sticky  bool  // deleting the line changes nothing
	Fixed   bool  // PVE cannot change it once the object or device exists

	Choices  []string
	Checks   []func(Value) error
	Excludes []string // siblings that cannot be written beside it
	Buses    []string // the slot families that have this option; all if empty

	Slots      []Family // of a map keyed by slot
	Holds      func(value string) bool
	MayBeEmpty bool // a device with no options needs no key

	Plug      Plug
	Privilege pve.Privilege
	RootOnly  bool
	Refers    Reference
	Trigger   string // the replace_on word that a change of this value answers to
}

// String declares a string.
func String(name string) *Option { return &Option{Name: name, Type: TypeString} }

// Int declares a whole number.
func Int(name string) *Option { return &Option{Name: name, Type: TypeInt} }

// Float declares a number.
func Float(name string) *Option { return &Option{Name: name, Type: TypeFloat} }

// Bool declares a boolean that PVE takes as false when it is absent, unless Default says otherwise.
func Bool(name string) *Option {
	return &Option{Name: name, Type: TypeBool, Spec: Spec{Default: Of(false)}}
}

// Enum declares a string with fixed choices, which may be written in any case.
func Enum(name string, choices ...string) *Option {
	o := String(name)
	o.Spec.Choices = choices
	return o.Normalize(func(text string) string {
		if i := slices.IndexFunc(choices, func(c string) bool { return strings.EqualFold(c, text) }); i >= 0 {
			return choices[i]
		}
		return text
	})
}

// List declares a list of elem, whose name is not used. PVE stores it joined by commas, unless Joined says otherwise.
func List(name string, elem *Option) *Option {
	return &Option{Name: name, Type: TypeList, Spec: Spec{Elem: elem}}
}

// Set is List for items whose order means nothing.
func Set(name string, elem *Option) *Option {
	return &Option{Name: name, Type: TypeSet, Spec: Spec{Elem: elem}}
}

// Map declares a map of elem with free keys.
func Map(name string, elem *Option) *Option {
	return &Option{Name: name, Type: TypeMap, Spec: Spec{Elem: elem}}
}

// Object declares a nested attribute.
func Object(name string, rows ...*Option) *Option {
	return &Option{Name: name, Type: TypeObject, Spec: Spec{Rows: rows}}
}

// Block declares a block. With a Key it is a device, and its rows are that key's sub-keys.
func Block(name string, rows ...*Option) *Option {
	return &Option{Name: name, Type: TypeBlock, Spec: Spec{Rows: rows}}
}

// Slots declares a map of devices keyed by slot. The rows are the sub-keys of each slot's key.
func Slots(name string, families []Family, rows ...*Option) *Option {
	o := Map(name, Object("", rows...))
	o.Spec.Slots = families
	return o
}

// Doc sets the description. The schema adds choices, default and restart behaviour to it.
func (o *Option) Doc(text string) *Option { o.Spec.Doc = text; return o }

// Input marks a value that PVE does not report back.
func (o *Option) Input() *Option { o.Spec.Role = Input; return o }

// Output marks a read-only value.
func (o *Option) Output() *Option { o.Spec.Role = Output; return o }

// Required marks a value that must be written wherever its parent is.
func (o *Option) Required() *Option { o.Spec.Required = true; return o }

// Sensitive marks a secret.
func (o *Option) Sensitive() *Option { o.Spec.Sensitive = true; return o }

// WriteOnly marks a secret input that never enters plan or state.
func (o *Option) WriteOnly() *Option { o.Spec.WriteOnly = true; return o.Input().Sensitive() }

// Key sets the PVE key. Outside a device it defaults to the row's name. On a map
// keyed by slot it is the prefix that replaces the slot's own.
func (o *Option) Key(key string) *Option { o.Spec.Key = key; return o }

// Sub sets the sub-key, then its aliases. Inside a device it defaults to the row's name.
func (o *Option) Sub(names ...string) *Option { o.Spec.Subs = names; return o }

// Main sets the sub-key whose name PVE lets a property string leave out.
func (o *Option) Main(names ...string) *Option { return o.Sub(append([]string{""}, names...)...) }

// Derive marks a value that is computed from the config, and written by rules of its own.
func (o *Option) Derive(read func(config Config, key string) Value) *Option {
	o.Spec.Derive = read
	return o
}

// Default sets what PVE assumes when the key is absent, or an input's value when it is left out.
func (o *Option) Default(v Value) *Option { o.Spec.Default = v; return o }

// Initial sets what the provider gives a new guest or device, where that is not PVE's default.
func (o *Option) Initial(v Value) *Option { o.Spec.Initial = v; return o }

// Sticky marks a value that stays as it is when its line is deleted.
func (o *Option) Sticky() *Option { o.Spec.Sticky = true; return o }

// Fixed marks a value that PVE cannot change after creation.
func (o *Option) Fixed() *Option { o.Spec.Fixed = true; return o.Sticky() }

// Check adds a test of a known value. The error completes the sentence "<attribute> ...".
func (o *Option) Check(check func(Value) error) *Option {
	o.Spec.Checks = append(o.Spec.Checks, check)
	return o
}

// Min sets a number's lower limit.
func (o *Option) Min(limit float64) *Option {
	return o.Check(func(v Value) error {
		if number(v.text) < limit {
			return fmt.Errorf("must be at least %s, not %s", Of(limit).text, v.text)
		}
		return nil
	})
}

// Range sets a number's limits.
func (o *Option) Range(lowest, highest float64) *Option {
	return o.Check(func(v Value) error {
		if n := number(v.text); n < lowest || n > highest {
			return fmt.Errorf("must be from %s to %s, not %s", Of(lowest).text, Of(highest).text, v.text)
		}
		return nil
	})
}

// Pattern makes a string match the whole expression; expected says in words what that takes.
// An empty string passes, because it means the same as no value.
func (o *Option) Pattern(expression, expected string) *Option {
	pattern := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + expression + `)$`) }) // A run uses few of them.
	return o.Check(func(v Value) error {
		switch {
		case v.text == "" && !o.Spec.Required, pattern().MatchString(o.Normal(v.text)):
			return nil
		case o.Spec.Sensitive:
			return fmt.Errorf("must be %s", expected)
		}
		return fmt.Errorf("must be %s, not %q", expected, v.text)
	})
}

// Excludes names the siblings that cannot be written beside this one.
func (o *Option) Excludes(names ...string) *Option { o.Spec.Excludes = names; return o }

// Only names the slot families that have this option.
func (o *Option) Only(buses ...string) *Option { o.Spec.Buses = buses; return o }

// Holds tells this map's devices from those of another map with the same slots.
func (o *Option) Holds(holds func(value string) bool) *Option { o.Spec.Holds = holds; return o }

// MayBeEmpty marks a device whose key is simply absent while it has no options.
func (o *Option) MayBeEmpty() *Option { o.Spec.MayBeEmpty = true; return o }

// Live marks a change that takes effect on a running guest.
func (o *Option) Live() *Option { return o.Hotplug(Live) }

// Hotplug marks a change that takes effect on a running guest that has the hotplug feature.
func (o *Option) Hotplug(feature Plug) *Option { o.Spec.Plug = feature; return o }

// Needs sets the privilege that a change takes.
func (o *Option) Needs(privilege pve.Privilege) *Option { o.Spec.Privilege = privilege; return o }

// RootOnly marks what PVE lets only root@pam change, and no token.
func (o *Option) RootOnly() *Option { o.Spec.RootOnly = true; return o }

// Refers says which kind of cluster object the value names.
func (o *Option) Refers(to Reference) *Option { o.Spec.Refers = to; return o }

// Triggers sets the replace_on word under which a change replaces the guest.
func (o *Option) Triggers(word string) *Option { o.Spec.Trigger = word; return o }

// IsGroup reports whether the row holds other rows: an object, a block, or a map keyed by slot.
func (o *Option) IsGroup() bool { return o.Type >= TypeObject || o.Spec.Slots != nil }

// IsRepeated reports whether the row is a block that can be written many times: a list or set of blocks.
func (o *Option) IsRepeated() bool { return o.Spec.Elem != nil && o.Spec.Elem.Type == TypeBlock }

// Fields returns the rows of a group, or of the objects in a list, set or map.
func (o *Option) Fields() Rows {
	if o.Spec.Elem != nil {
		return o.Spec.Elem.Spec.Rows
	}
	return o.Spec.Rows
}
