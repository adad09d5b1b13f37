package option

import (
	"maps"
	"slices"
	"strconv"
)

// Rows is a table of options.
type Rows []*Option

// Find returns the row at the path of names, or nil.
func (rows Rows) Find(path ...string) *Option {
	for _, row := range rows {
		if row.Name != path[0] {
			continue
		}
		if len(path) == 1 {
			return row
		}
		return row.Fields().Find(path[1:]...)
	}
	return nil
}

// Outputs returns, as outputs, the rows that can be read from Proxmox: all but the inputs and those that drop selects, at any depth.
func (rows Rows) Outputs(drop func(*Option) bool) (outputs Rows) {
	for _, row := range rows {
		if row.Spec.Role == Input || drop(row) {
			continue
		}
		output := *row
		output.Spec.Rows, output.Spec.Required = Rows(row.Spec.Rows).Outputs(drop), false
		if row.Spec.Elem != nil {
			element := Rows{row.Spec.Elem}.Outputs(drop)
			if element == nil {
				continue
			}
			output.Spec.Elem = element[0]
		}
		outputs = append(outputs, output.Output())
	}
	return outputs
}

// Omit returns the value with the attributes that drop selects made null, at any depth.
func (rows Rows) Omit(v Value, drop func(*Option) bool) Value {
	for _, row := range rows {
		switch field := v.fields[row.Name]; {
		case field.IsNull():
		case drop(row):
			v = v.With(Null(), row.Name)
		case field.IsSet() && row.Fields() != nil:
			if kept := row.omitBelow(field, drop); !kept.Equal(field) {
				v = v.With(kept, row.Name)
			}
		}
	}
	return v
}

func (o *Option) omitBelow(v Value, drop func(*Option) bool) Value {
	if o.Spec.Elem == nil {
		return o.Fields().Omit(v, drop)
	}
	v.items, v.fields = slices.Clone(v.items), maps.Clone(v.fields)
	for i, item := range v.items {
		v.items[i] = o.Fields().Omit(item, drop)
	}
	for name, entry := range v.fields {
		v.fields[name] = o.Fields().Omit(entry, drop)
	}
	return v
}

// Fits reports whether a known value has the row's type. It does not look inside lists, maps and objects.
func (o *Option) Fits(v Value) bool {
	switch o.Type {
	case TypeString:
		return v.form == scalar
	case TypeBool:
		return v.text == "0" || v.text == "1"
	case TypeInt, TypeFloat:
		_, err := strconv.ParseFloat(v.text, 64)
		return err == nil
	case TypeList, TypeSet:
		return v.form == list
	}
	return v.form == named
}
