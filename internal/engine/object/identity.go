package object

import (
	"fmt"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
)

// Identity is the attributes that name an object, and how its id spells them.
// A change of any of them replaces the object.
type Identity struct {
	Names []string
	// Form shows the id's shape to users, as in "NODE/NAME".
	Form   string
	Format func(object option.Value) string
	// Parse returns null for a text that is no id.
	Parse func(id string) option.Value
}

// Joined is the identity whose id is its attributes with a separator between
// them. The last may contain the separator.
func Joined(separator string, names ...string) Identity {
	return Identity{
		Names: names,
		Form:  strings.ToUpper(strings.Join(names, separator)),
		Format: func(object option.Value) string {
			parts := make([]string, len(names))
			for i, name := range names {
				parts[i] = object.Get(name).Text()
			}
			return strings.Join(parts, separator)
		},
		Parse: func(id string) option.Value {
			parts, object := strings.SplitN(id, separator, len(names)), option.Null()
			if len(parts) != len(names) {
				return object
			}
			for i, name := range names {
				object = object.With(option.Of(parts[i]), name)
			}
			return object
		},
	}
}

// Named is the identity that is one attribute.
func Named(name string) Identity { return Joined("/", name) }

// canonical spells the object's identity as PVE does.
func (k *Kind) canonical(object option.Value) option.Value {
	for _, name := range k.Identity.Names {
		if v := object.Get(name); v.IsSet() {
			object = object.With(option.Of(k.Rows.Find(name).Encode(v)), name)
		}
	}
	return object
}

// ID returns the object's id, which is unknown while a part of its identity is.
func (k *Kind) ID(object option.Value) option.Value {
	for _, name := range k.Identity.Names {
		if object.Get(name).IsUnknown() {
			return option.Unknown()
		}
	}
	return option.Of(k.Identity.Format(k.canonical(object)))
}

// Import returns the state of an object of which only the id is known yet.
func (k *Kind) Import(id string) (option.Value, error) {
	object := k.Identity.Parse(strings.TrimSpace(id))
	if object.IsNull() {
		return object, fmt.Errorf("the id must have the form %s, not %q", k.Identity.Form, id)
	}
	var names option.Rows
	for _, row := range k.Rows {
		v := object.Get(row.Name)
		switch {
		case v.IsSet() && row.Kind == option.KindInt && !option.Of(v.Int()).Equal(v):
			return option.Null(), fmt.Errorf("the id must have the form %s, in which %s is a number, not %q", k.Identity.Form, row.Name, v.Text())
		case v.IsSet():
			names = append(names, row)
		case row.Spec.Role == option.Input:
			object = object.With(row.Spec.Default, row.Name)
		}
	}
	if faults := names.Validate(object); faults != nil {
		return option.Null(), fmt.Errorf("the id must have the form %s, in which %w", k.Identity.Form, faults[0])
	}
	return object.With(k.ID(object), ID).With(option.Of(true), Imported), nil
}
