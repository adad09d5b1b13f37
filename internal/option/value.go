package option

import (
	"maps"
	"slices"
	"strconv"
)

// Value is an attribute's value: null, unknown, a scalar, a list, or named
// fields (an object or a map). It is immutable, and its zero is null. A scalar
// is held as text, booleans as "1" and "0"; the row says which type it has.
type Value struct {
	form   form
	text   string
	items  []Value
	fields Fields
}

// Fields are the members of an object or the entries of a map.
type Fields map[string]Value

type form uint8

const (
	null form = iota
	unknown
	scalar
	list
	named
)

// Null is the value of an attribute that is left out.
func Null() Value { return Value{} }

// Unknown is a value that only the apply will tell.
func Unknown() Value { return Value{form: unknown} }

// Scalar is a Go type that Of turns into a Value.
type Scalar interface {
	string | bool | int | int64 | float64
}

// Of returns a scalar value.
func Of[T Scalar](v T) Value {
	var text string
	switch v := any(v).(type) {
	case string:
		text = v
	case bool:
		text = "0"
		if v {
			text = "1"
		}
	case int:
		text = strconv.Itoa(v)
	case int64:
		text = strconv.FormatInt(v, 10)
	case float64:
		text = strconv.FormatFloat(v, 'f', -1, 64)
	}
	return Value{form: scalar, text: text}
}

// OrNull returns the text as a value, or null if it is empty.
func OrNull(text string) Value {
	if text == "" {
		return Null()
	}
	return Of(text)
}

// ListOf returns a list or set of the items.
func ListOf(items ...Value) Value { return Value{form: list, items: items} }

// TextsOf returns a list or set of strings.
func TextsOf[T ~string](texts ...T) Value {
	items := make([]Value, len(texts))
	for i, text := range texts {
		items[i] = Of(string(text))
	}
	return ListOf(items...)
}

// ObjectOf returns an object or a map, and takes ownership of fields.
func ObjectOf(fields Fields) Value { return Value{form: named, fields: fields} }

// IsNull reports whether the value is left out.
func (v Value) IsNull() bool { return v.form == null }

// IsUnknown reports whether the value as a whole is unknown.
func (v Value) IsUnknown() bool { return v.form == unknown }

// IsSet reports whether the value is neither null nor unknown as a whole.
func (v Value) IsSet() bool { return v.form > unknown }

// HasUnknown reports whether the value or any part of it is unknown.
func (v Value) HasUnknown() bool {
	for _, field := range v.fields {
		if field.HasUnknown() {
			return true
		}
	}
	return v.form == unknown || slices.ContainsFunc(v.items, Value.HasUnknown)
}

// Text returns a scalar's text, and "" for anything else.
func (v Value) Text() string { return v.text }

// Bool reports whether the value is true.
func (v Value) Bool() bool { return v.text == "1" }

// Int returns a whole number, and 0 for anything else.
func (v Value) Int() int {
	n, _ := strconv.Atoi(v.text)
	return n
}

// Items returns the items of a list or set.
func (v Value) Items() []Value { return v.items }

// Texts returns the texts of the known items of a list or set.
func (v Value) Texts() []string {
	var texts []string
	for _, item := range v.items {
		if item.IsSet() {
			texts = append(texts, item.text)
		}
	}
	return texts
}

// Has reports whether a list or set holds the text.
func (v Value) Has(text string) bool {
	return slices.ContainsFunc(v.items, func(item Value) bool { return item.IsSet() && item.text == text })
}

// Names returns the names of an object's or a map's fields, in slot order.
func (v Value) Names() []string { return slices.SortedFunc(maps.Keys(v.fields), CompareSlots) }

// Get descends into objects and maps. Below an unknown all is unknown, and a missing field is null.
func (v Value) Get(path ...string) Value {
	for _, name := range path {
		if v.form == unknown {
			return v
		}
		v = v.fields[name]
	}
	return v
}

// With returns a copy that has the field at path, making the objects on the way.
func (v Value) With(field Value, path ...string) Value {
	if len(path) == 0 {
		return field
	}
	fields := make(Fields, len(v.fields)+1)
	maps.Copy(fields, v.fields)
	fields[path[0]] = fields[path[0]].With(field, path[1:]...)
	return ObjectOf(fields)
}

// Without returns a copy of a map that lacks the entry.
func (v Value) Without(name string) Value {
	if v.form != named {
		return v
	}
	fields := maps.Clone(v.fields)
	delete(fields, name)
	return ObjectOf(fields)
}

// Or returns the value, or fallback if it is null.
func (v Value) Or(fallback Value) Value {
	if v.form == null {
		return fallback
	}
	return v
}

// Fill returns the value with each unknown part taken from the same place in known.
func (v Value) Fill(known Value) Value {
	switch {
	case v.form == named:
		fields := make(Fields, len(v.fields))
		for name, field := range v.fields {
			fields[name] = field.Fill(known.fields[name])
		}
		return ObjectOf(fields)
	case v.HasUnknown():
		return known
	}
	return v
}

// Equal reports whether both are spelled the same. Option.Same compares meaning.
func (v Value) Equal(other Value) bool {
	if v.form != other.form || v.text != other.text || !slices.EqualFunc(v.items, other.items, Value.Equal) {
		return false
	}
	for name, field := range v.fields {
		if !field.Equal(other.fields[name]) {
			return false
		}
	}
	for name, field := range other.fields {
		if _, compared := v.fields[name]; !compared && !field.IsNull() {
			return false
		}
	}
	return true
}
