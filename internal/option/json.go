package option

import (
	"bytes"
	"encoding/json"
)

// MarshalJSON writes scalars as strings, an unknown value as true, and leaves null fields out.
func (v Value) MarshalJSON() ([]byte, error) {
	switch v.form {
	case unknown:
		return []byte("true"), nil
	case scalar:
		return json.Marshal(v.text)
	case list:
		return json.Marshal(append([]Value{}, v.items...))
	case named:
		present := Fields{}
		for name, field := range v.fields {
			if !field.IsNull() {
				present[name] = field
			}
		}
		return json.Marshal(present)
	default:
		return []byte("null"), nil
	}
}

// UnmarshalJSON undoes MarshalJSON.
func (v *Value) UnmarshalJSON(data []byte) error {
	*v = Null()
	switch data = bytes.TrimSpace(data); data[0] {
	case 'n':
		return nil
	case 't':
		v.form = unknown
		return nil
	case '[':
		v.form = list
		return json.Unmarshal(data, &v.items)
	case '{':
		v.form = named
		return json.Unmarshal(data, &v.fields)
	}
	v.form = scalar
	return json.Unmarshal(data, &v.text)
}
