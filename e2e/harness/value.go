package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A Value is JSON from state, a plan or the API, read by dotted paths such as "disks.scsi0.size" or "tags.0".
// A path goes on into a property string: "net0.bridge" is the bridge= of net0, and "scsi0.0" is its first field.
// The empty path is the value itself.
type Value struct {
	t    *testing.T
	name string
	raw  any
}

func decodeValue(t *testing.T, name string, data []byte) Value {
	t.Helper()
	v := Value{t: t, name: name}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&v.raw); err != nil {
		t.Fatalf("%s: %v in %q", name, err, data)
	}
	return v
}

// At returns the value at a path, which is null where there is none.
func (v Value) At(path string) Value {
	for key := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		v.raw = child(v.raw, key)
	}
	return v
}

func child(parent any, key string) any {
	switch parent := parent.(type) {
	case map[string]any:
		return parent[key]
	case []any:
		if i, err := strconv.Atoi(key); err == nil && i < len(parent) {
			return parent[i]
		}
	case string:
		for i, field := range strings.Split(parent, ",") {
			if key == strconv.Itoa(i) {
				return field
			}
			if value, ok := strings.CutPrefix(field, key+"="); ok {
				return value
			}
		}
	}
	return nil
}

// String gives a string as it is, null as "" and anything else as JSON.
func (v Value) String() string {
	switch raw := v.raw.(type) {
	case nil:
		return ""
	case string:
		return raw
	}
	text, _ := json.Marshal(v.raw) // it came from JSON
	return string(text)
}

// Get returns the value at a path as String gives it.
func (v Value) Get(path string) string { return v.At(path).String() }

// Has reports whether there is something other than null at a path.
func (v Value) Has(path string) bool { return v.At(path).raw != nil }

// Int returns the number at a path, which the API may have sent as a string.
func (v Value) Int(path string) int {
	v.t.Helper()
	n, err := strconv.Atoi(v.Get(path))
	if err != nil {
		v.t.Fatalf("%s: %s is not a whole number in %s", v.name, path, v)
	}
	return n
}

// List returns the items of the list at a path.
func (v Value) List(path string) []Value {
	list, _ := v.At(path).raw.([]any)
	var items []Value
	for _, item := range list {
		items = append(items, Value{v.t, v.name, item})
	}
	return items
}

// Strings returns the items of the list at a path as String gives them.
func (v Value) Strings(path string) []string {
	var items []string
	for _, item := range v.List(path) {
		items = append(items, item.String())
	}
	return items
}

// Keys returns the sorted keys of the object at a path.
func (v Value) Keys(path string) []string {
	object, _ := v.At(path).raw.(map[string]any)
	return slices.Sorted(maps.Keys(object))
}

// Expect checks facts of the form "path=value". "path=" expects nothing there.
func (v Value) Expect(facts ...string) Value {
	v.t.Helper()
	var wrong []string
	for _, fact := range facts {
		path, want, ok := strings.Cut(fact, "=")
		if got := v.Get(path); !ok || got != want {
			wrong = append(wrong, fmt.Sprintf("%s is %q, want %q", path, got, want))
		}
	}
	if len(wrong) > 0 {
		v.t.Fatalf("%s: %s\nin %s", v.name, strings.Join(wrong, "; "), v)
	}
	return v
}

// ExpectSame checks that each path holds something, and the same as in an earlier value.
func (v Value) ExpectSame(earlier Value, paths ...string) Value {
	v.t.Helper()
	for _, path := range paths {
		if !earlier.Has(path) {
			v.t.Fatalf("%s had no %s to compare with in %s", earlier.name, path, earlier)
		}
		v.Expect(path + "=" + earlier.Get(path))
	}
	return v
}
