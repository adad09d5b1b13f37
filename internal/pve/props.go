package pve

import (
	"slices"
	"strings"
)

// Props is a parsed property string, such as "local-lvm:vm-100-disk-0,size=8G".
// It keeps the order of its items and those that the provider does not know,
// so an edit changes nothing else. The item without a name is under "".
type Props []Prop

// Prop is one item of a property string.
type Prop struct{ Name, Value string }

// ParseProps splits a property string. It accepts any text.
func ParseProps(text string) Props {
	var props Props
	for item := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		name, value, named := strings.Cut(item, "=")
		if !named || name == "" {
			name, value = "", item
		}
		props = append(props, Prop{name, value})
	}
	return props
}

// Lookup returns the first item that has one of the names.
func (p Props) Lookup(names ...string) (string, bool) {
	if i := p.index(names); i >= 0 {
		return p[i].Value, true
	}
	return "", false
}

// Get is Lookup with "" for a missing item.
func (p Props) Get(names ...string) string {
	value, _ := p.Lookup(names...)
	return value
}

// With returns a copy in which the item has the value. An item that is present
// under any of the names keeps its name and place; a new one takes the first name.
func (p Props) With(value string, names ...string) Props {
	edited := slices.Clone(p)
	switch i := p.index(names); {
	case i >= 0:
		edited[i].Value = value
	case names[0] == "":
		edited = slices.Insert(edited, 0, Prop{"", value})
	default:
		edited = append(edited, Prop{names[0], value})
	}
	return edited
}

// Without returns a copy that lacks the named items.
func (p Props) Without(names ...string) Props {
	return slices.DeleteFunc(slices.Clone(p), func(item Prop) bool { return slices.Contains(names, item.Name) })
}

// Equal reports whether both hold the same items, in any order.
func (p Props) Equal(other Props) bool {
	return len(p) == len(other) &&
		!slices.ContainsFunc(p, func(item Prop) bool { return !slices.Contains(other, item) }) &&
		!slices.ContainsFunc(other, func(item Prop) bool { return !slices.Contains(p, item) })
}

// String prints the property string.
func (p Props) String() string {
	items := make([]string, len(p))
	for i, item := range p {
		items[i] = item.Value
		if item.Name != "" {
			items[i] = item.Name + "=" + item.Value
		}
	}
	return strings.Join(items, ",")
}

func (p Props) index(names []string) int {
	return slices.IndexFunc(p, func(item Prop) bool { return slices.Contains(names, item.Name) })
}
