package lint

import (
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
)

// A value is one thing that an expression may give. An expression gives a list of them, which is empty where nothing is known.
type value struct {
	// fields are those of an object or a map, and elements are the members without a fixed name.
	fields   map[string]*field
	elements []*value
	isList   bool
	// texts gives the strings that the value may be. It is nil for all else.
	texts func() []text
	// encoded is what jsonencode or yamlencode made this string from.
	encoded []*value

	// merged says that other objects may add to the fields or replace them.
	merged bool
	// escaped says that the value goes whole to where it is not followed, such as an output. Any field may be read there.
	escaped bool
}

type field struct {
	at    hcl.Range
	value func() []*value
	// constant is the value, if it is written as a plain string or number.
	constant string
	// read says that the configuration or the provider has a use for the field.
	read bool
}

// A text is a string, and the place where it starts.
type text struct {
	body string
	at   hcl.Range
	// isOutline marks what a template gives, as far as that is known.
	isOutline bool
}

func listOf(elements []*value) []*value { return []*value{{elements: elements, isList: true}} }

func mapOf(elements []*value) []*value { return []*value{{elements: elements}} }

// stringOf puts off the work, because few strings turn out to name or to hold a document.
func stringOf(texts func() []text) []*value { return []*value{{texts: sync.OnceValue(texts)}} }

func constant(body string, at hcl.Range) []*value {
	return []*value{{texts: func() []text { return []text{{body: body, at: at}} }}}
}

// union returns each value once.
func (t *tracer) union(lists ...[]*value) []*value {
	for _, list := range lists {
		if !t.spend(len(list)) {
			return nil
		}
	}
	seen := map[*value]bool{}
	return slices.DeleteFunc(slices.Concat(lists...), func(v *value) bool {
		repeated := seen[v]
		seen[v] = true
		return repeated
	})
}

// lookup reads what the values hold under a name, or with "" under any.
func (t *tracer) lookup(values []*value, name string) []*value {
	if name == "" {
		return t.elements(values, true)
	}
	var found [][]*value
	named := false
	for _, v := range values {
		if !t.spend(1) {
			return nil
		}
		if f := v.fields[name]; f != nil {
			f.read, named = true, true
			found = append(found, f.value())
		}
		found = append(found, v.elements)
	}
	if !named {
		t.readUntraced[name] = true
	}
	return t.union(found...)
}

// elements returns all that the values hold.
func (t *tracer) elements(values []*value, read bool) []*value {
	var found [][]*value
	for _, v := range values {
		for _, f := range t.fieldsOf(v) {
			f.read = f.read || read
			found = append(found, f.value())
		}
		found = append(found, v.elements)
	}
	return t.union(found...)
}

func (t *tracer) fieldsOf(v *value) map[string]*field {
	if !t.spend(1 + len(v.fields)) {
		return nil
	}
	return v.fields
}

// keys returns the keys of maps and sets.
func (t *tracer) keys(values []*value) []*value {
	return stringOf(func() (keys []text) {
		for _, v := range values {
			for name := range t.fieldsOf(v) {
				keys = append(keys, text{body: name})
			}
			if v.isList {
				keys = append(keys, t.textsOf(v.elements)...)
			}
		}
		return keys
	})
}

// flatten returns the values, with what each list holds in its place.
func (t *tracer) flatten(values []*value) (flat []*value) {
	for len(values) > 0 {
		var inner [][]*value
		for _, v := range values {
			if v.isList {
				inner = append(inner, v.elements)
			} else {
				flat = append(flat, v)
			}
		}
		values = t.union(inner...)
	}
	return t.union(flat)
}

func (t *tracer) escape(values []*value) {
	t.spend(len(values))
	for _, v := range values {
		if !v.escaped {
			v.escaped = true
			t.escape(t.elements([]*value{v}, false))
			t.escape(v.encoded)
		}
	}
}
