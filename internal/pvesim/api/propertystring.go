package api

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Parse reads and checks a property string such as "virtio=MAC,bridge=vmbr0".
// Aliases are resolved and booleans become "0" or "1".
func (s Schema) Parse(text string) (Params, error) { return s.parse("", text) }

// Check is Parse as a Format. Unlike with Prop.Props, errors name the bare key.
func (s Schema) Check(text string) error {
	_, err := s.Parse(text)
	return err
}

func (s Schema) parse(prefix, text string) (Params, error) {
	input := Input{}
	for part := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(part) == "" {
			continue
		}
		if err := s.parsePart(input, part); err != nil {
			return nil, err
		}
	}
	params, reasons := s.check(prefix, input)
	if len(reasons) > 0 {
		return nil, &Error{Message: "format error\n", Params: reasons}
	}
	return params, nil
}

func (s Schema) parsePart(input Input, part string) error {
	key, value, named := strings.Cut(part, "=")
	if !named {
		if key, value = s.defaultKey(), part; key == "" {
			return Failf("value without key, but schema does not define a default key")
		}
	}
	value = strings.TrimSuffix(value, "\n")
	if key == "" || value == "" || named && strings.Contains(value, "\n") {
		return Failf("missing key in comma-separated list property")
	}
	if input[key] != nil {
		return Failf("duplicate key in comma-separated list property: %s", key)
	}
	if prop := s[key]; prop.alias != "" {
		if prop.keyAlias != "" {
			if input[prop.keyAlias] != nil {
				return Failf("key alias '%s' is already defined", prop.keyAlias)
			}
			input[prop.keyAlias] = key
		}
		if key = prop.alias; input[key] != nil {
			return Failf("key '%s' is already defined (via alias)", key)
		}
	}
	if on, ok := ParseBool(value); ok && s[key].kind == KindBoolean {
		value = strconv.Itoa(Flag(on))
	}
	input[key] = value
	return nil
}

func (s Schema) defaultKey() string {
	for name, prop := range s {
		if prop.defaultKey {
			return name
		}
	}
	return ""
}

// Print writes a property string in PVE's order: the default key, the required
// keys, then the rest, each group sorted. It does not check the values.
func (s Schema) Print(values Params) string {
	rest := maps.Clone(values)
	var parts []string
	add := func(key string) {
		if !rest.Has(key) {
			return
		}
		value := rest.Take(key)
		switch joined := s[value]; {
		case joined.keyAlias == key && rest.Has(joined.alias):
			parts = append(parts, value+"="+rest.Take(joined.alias))
		case s[key].defaultKey:
			parts = append(parts, value)
		default:
			parts = append(parts, key+"="+value)
		}
	}
	add(s.defaultKey())
	keys := slices.Sorted(maps.Keys(rest))
	for _, key := range keys {
		if s[key].required {
			add(key)
		}
	}
	for _, key := range keys {
		add(key)
	}
	return strings.Join(parts, ",")
}
