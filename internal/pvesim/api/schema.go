package api

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Schema declares the parameters of a call or the keys of a property string.
type Schema map[string]Prop

// With returns a schema that also has the others' entries. Later ones win.
func (s Schema) With(others ...Schema) Schema {
	merged := make(Schema, len(s))
	maps.Copy(merged, s)
	for _, other := range others {
		maps.Copy(merged, other)
	}
	return merged
}

// Input is a request's parameters before validation. A value is a string, a
// bool, nil, a []any or a map[string]any, as a form or JSON can carry.
type Input map[string]any

const unknownKey = "property is not defined in schema and the schema does not allow additional properties"

var (
	isInteger = matcher(`^[+-]?\d+\n?$`)
	isNumber  = matcher(`^[+-]?(\d+\.\d+|\d+\.|\.\d+|\d+)([eE][+-]?\d+)?\n?$`)
)

// Validate checks a request's parameters and returns them as text. A JSON
// null counts as not sent.
func (s Schema) Validate(input Input) (Params, error) {
	params, reasons := s.check("", input)
	if len(reasons) > 0 {
		return nil, BadParams(reasons)
	}
	return params, nil
}

func (s Schema) check(prefix string, input Input) (Params, map[string]string) {
	params, reasons := make(Params, len(input)), map[string]string{}
	for name, value := range input {
		prop, known := s[name]
		switch {
		case !known:
			reasons[prefix+name] = unknownKey
			continue
		case value == nil:
			continue
		case prop.alias != "":
			if input[prop.alias] != nil {
				reasons[prefix+name] = fmt.Sprintf("cannot set both '%s' and its alias target '%s'", name, prop.alias)
			}
			name, prop = prop.alias, s[prop.alias]
		}
		params[name] = prop.checkValue(prefix+prop.variant+name, value, reasons)
		if prop.requires != "" && input[prop.requires] == nil {
			reasons[prefix+prop.requires] = fmt.Sprintf("missing property required by '%s'", prefix+name)
		}
	}
	for name, prop := range s {
		if prop.required && !params.Has(name) {
			reasons[prefix+prop.variant+name] = "property is missing and it is not optional"
		}
	}
	return params, reasons
}

// checkValue records what is wrong with value and returns it as text.
func (p Prop) checkValue(path string, value any, reasons map[string]string) string {
	items, isArray := value.([]any)
	if p.kind == KindArray {
		if !isArray {
			items = []any{value}
		}
		texts := make([]string, len(items))
		for i, item := range items {
			texts[i] = p.items.checkValue(fmt.Sprintf("%s[%d]", path, i), item, reasons)
		}
		return strings.Join(texts, "\x00")
	}
	if isArray && p.list {
		texts := make([]string, len(items))
		for i, item := range items {
			texts[i] = fmt.Sprint(item)
		}
		value = strings.Join(texts, ",")
	}
	got := "HASH"
	switch typed := value.(type) {
	case string:
		if reason := p.Check(path, typed); reason != "" {
			reasons[path] = reason
		}
		return typed
	case bool:
		if p.kind == KindBoolean {
			return strconv.Itoa(Flag(typed))
		}
		got = "JSON::PP::Boolean"
	case []any:
		got = "ARRAY"
	}
	reasons[path] = fmt.Sprintf("type check ('%s') failed - got %s", p.kind, got)
	return ""
}

// Check returns PVE's reason for rejecting value as the parameter path, or "".
func (p Prop) Check(path, value string) string {
	if !p.kind.accepts(value) {
		return fmt.Sprintf("type check ('%s') failed - got '%s'", p.kind, value)
	}
	if err := p.checkFormat(path, value); err != nil {
		return "invalid format - " + err.Error() + "\n"
	}
	switch length := utf8.RuneCountInString(value); {
	case p.pattern != nil && !p.pattern(value):
		return "value does not match the regex pattern"
	case p.maxLen > 0 && length > p.maxLen:
		return fmt.Sprintf("value may only be %d characters long", p.maxLen)
	case length < p.minLen:
		return fmt.Sprintf("value must be at least %d characters long", p.minLen)
	}
	if reason := p.checkRange(value); reason != "" {
		return reason
	}
	if p.enum != nil && !slices.Contains(p.enum, value) {
		return fmt.Sprintf("value '%s' does not have a value in the enumeration '%s'", value, strings.Join(p.enum, ", "))
	}
	return ""
}

func (k Kind) accepts(value string) bool {
	switch k {
	case KindBoolean:
		return value == "0" || value == "1"
	case KindInteger:
		return isInteger(value)
	case KindNumber:
		return isNumber(value)
	default:
		return true
	}
}

func (p Prop) checkRange(value string) string {
	if p.min == nil && p.max == nil || !isNumber(value) {
		return ""
	}
	n, _ := strconv.ParseFloat(strings.TrimSpace(value), 64)
	if p.max != nil && n > *p.max {
		return "value must have a maximum value of " + strconv.FormatFloat(*p.max, 'f', -1, 64)
	}
	if p.min != nil && n < *p.min {
		return "value must have a minimum value of " + strconv.FormatFloat(*p.min, 'f', -1, 64)
	}
	return ""
}

func (p Prop) checkFormat(path, value string) error {
	if p.props != nil {
		if _, err := p.props.parse(path+".", value); err != nil {
			return err
		}
	}
	if p.format == nil {
		return nil
	}
	if !p.list {
		return p.format(value)
	}
	for _, item := range SplitList(value) {
		if err := p.format(item); err != nil {
			return err
		}
	}
	return nil
}

// JSON gives stored text the JSON type that the declaration implies.
func (p Prop) JSON(value string) any {
	if p.kind == KindArray {
		return strings.Split(value, "\x00")
	}
	if p.kind != KindString {
		if n, err := strconv.ParseInt(value, 10, 64); err == nil {
			return n
		}
		if n, err := strconv.ParseFloat(value, 64); err == nil {
			return n
		}
	}
	return value
}

// JSON gives each stored value its declared type. Undeclared keys stay text.
func (s Schema) JSON(values Params) Object {
	object := make(Object, len(values))
	for name, value := range values {
		object[name] = value
		if prop, ok := s[name]; ok {
			object[name] = prop.JSON(value)
		}
	}
	return object
}

// Optional returns the schema with nothing required, as an update has it.
func (s Schema) Optional() Schema {
	relaxed := make(Schema, len(s))
	for name, prop := range s {
		relaxed[name] = prop.Optional()
	}
	return relaxed
}

// Variant returns the schema as the alternative for one type of object. Errors
// then name its parameters as "oneOf[type].name".
func (s Schema) Variant(kind string) Schema {
	marked := make(Schema, len(s))
	for name, prop := range s {
		prop.variant = "oneOf[" + kind + "]."
		marked[name] = prop
	}
	return marked
}
