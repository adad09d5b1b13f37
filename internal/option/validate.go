package option

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Fault is a mistake in a configuration.
type Fault struct {
	Path Path
	// Text completes the sentence that starts with the path.
	Text string
}

func (f Fault) Error() string { return f.Path.String() + " " + f.Text }

// Validate checks what is known of a configuration against the rows.
func (rows Rows) Validate(config Value) []Fault {
	var v validator
	v.object(rows, config, nil, "")
	return v.faults
}

type validator struct{ faults []Fault }

func (v *validator) fault(path Path, format string, args ...any) {
	v.faults = append(v.faults, Fault{path, fmt.Sprintf(format, args...)})
}

func (v *validator) object(rows Rows, object Value, parent Path, device string) {
	for _, row := range rows {
		value := object.Get(row.Name)
		if value.IsNull() && row.Spec.Required {
			v.fault(parent.Child(row.Name), "is required")
		}
		if !value.IsSet() {
			continue
		}
		field := Locate(row, parent, device)
		for _, other := range row.Spec.Excludes {
			if object.Get(other).IsSet() {
				v.fault(field.Path, "cannot be set together with %s; remove one of them", other)
			}
		}
		switch {
		case !row.FitsBus(device) && !row.Same(value, row.Spec.Default):
			v.fault(field.Path, "exists only on %s slots; remove it or use such a slot", Enumerate(row.Spec.Buses, "and"))
		case row.IsDevice():
			v.value(row, value, field.Path, row.Spec.Key)
		case v.value(row, value, field.Path, device) && field.Subs != nil && field.IsPlain() && !row.IsGroup():
			v.subValue(field, value)
		}
	}
}

// subValue keeps a value from ending its item of a property string and starting another.
func (v *validator) subValue(field Field, value Value) {
	forbidden := ",\n"
	if field.Subs[0] == "" {
		forbidden += "="
	}
	text := field.Row.Encode(value)
	if i := strings.IndexAny(text, forbidden); i >= 0 {
		v.fault(field.Path, "cannot contain %q, because Proxmox stores it in a list of options", text[i:i+1])
	}
}

// value checks one value and reports whether it is sound.
func (v *validator) value(row *Option, value Value, path Path, device string) bool {
	before := len(v.faults)
	switch row.Kind {
	case KindObject, KindBlock:
		v.object(row.Spec.Rows, value, path, device)
	case KindList, KindSet:
		for i, item := range value.Items() {
			v.element(row, item, path.Child(strconv.Itoa(i)), "")
		}
	case KindMap:
		v.entries(row, value, path)
	default:
		if row.Spec.Choices != nil && !slices.Contains(row.Spec.Choices, row.normal(value.text)) {
			v.fault(path, "must be %s, not %q", Alternatives(row.Spec.Choices), value.text)
		}
	}
	for _, check := range row.Spec.Checks {
		if len(v.faults) > before || row.Kind < KindMap && value.HasUnknown() {
			break
		}
		if err := check(value); err != nil {
			v.fault(path, "%s", err)
		}
	}
	return len(v.faults) == before
}

func (v *validator) entries(row *Option, value Value, path Path) {
	for _, name := range value.Names() {
		switch {
		case row.Spec.Slots == nil:
			v.element(row, value.Get(name), path.Child(name), "")
		case row.HasSlot(name):
			v.element(row, value.Get(name), path.Child(name), row.KeyOf(name))
		default:
			families := make([]string, len(row.Spec.Slots))
			for i, family := range row.Spec.Slots {
				families[i] = family.String()
			}
			v.fault(path.Child(name), "is not a slot; use %s", Enumerate(families, "or"))
		}
	}
}

func (v *validator) element(parent *Option, element Value, path Path, device string) {
	switch {
	case element.IsNull():
		v.fault(path, "is null; leave the element out instead, with merge() or a for expression that has an if")
	case element.IsSet():
		v.value(parent.Spec.Elem, element, path, device)
	}
}
