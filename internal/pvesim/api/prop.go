package api

import (
	"regexp"
	"sync"
)

// Kind is the declared type of a parameter.
type Kind string

// The types of PVE's schemas.
const (
	KindString  Kind = "string"
	KindInteger Kind = "integer"
	KindNumber  Kind = "number"
	KindBoolean Kind = "boolean"
	KindArray   Kind = "array"
)

// Prop declares a parameter or a key of a property string. It is optional
// unless Required. Each method returns a changed copy.
type Prop struct {
	kind           Kind
	required       bool
	min, max       *float64
	minLen, maxLen int
	enum           []string
	pattern        func(string) bool
	format         Format
	list           bool
	props          Schema
	items          *Prop
	requires       string
	defaultKey     bool
	alias          string
	keyAlias       string
	variant        string
}

// String declares text.
func String() Prop { return Prop{kind: KindString} }

// Int declares an integer.
func Int() Prop { return Prop{kind: KindInteger} }

// Number declares a decimal number.
func Number() Prop { return Prop{kind: KindNumber} }

// Bool declares a boolean.
func Bool() Prop { return Prop{kind: KindBoolean} }

// Enum declares text that is one of values, in the order that errors list them.
func Enum(values ...string) Prop { return Prop{kind: KindString, enum: values} }

// Array declares a repeated parameter.
func Array(item Prop) Prop { return Prop{kind: KindArray, items: &item} }

// Alias declares another name for the key target.
func Alias(target string) Prop { return Prop{alias: target} }

// KeyAlias declares a key whose value goes to target and whose own name goes
// to nameKey, as in "virtio=MAC".
func KeyAlias(nameKey, target string) Prop { return Prop{alias: target, keyAlias: nameKey} }

// Kind returns the declared type.
func (p Prop) Kind() Kind { return p.kind }

// Required makes the parameter mandatory.
func (p Prop) Required() Prop { p.required = true; return p }

// IsRequired reports whether the parameter is mandatory.
func (p Prop) IsRequired() bool { return p.required }

// Optional undoes Required.
func (p Prop) Optional() Prop { p.required = false; return p }

// Min sets the lowest value.
func (p Prop) Min(n float64) Prop { p.min = &n; return p }

// Max sets the highest value.
func (p Prop) Max(n float64) Prop { p.max = &n; return p }

// Range sets the lowest and the highest value.
func (p Prop) Range(lowest, highest float64) Prop { return p.Min(lowest).Max(highest) }

// MinLen sets the least number of characters.
func (p Prop) MinLen(n int) Prop { p.minLen = n; return p }

// MaxLen sets the greatest number of characters.
func (p Prop) MaxLen(n int) Prop { p.maxLen = n; return p }

// OneOf restricts a parameter of any type to values.
func (p Prop) OneOf(values ...string) Prop { p.enum = values; return p }

// Pattern sets a regular expression. Like PVE it puts ^ and $ around it
// without grouping, so "a|b" is anchored at one end of each alternative only.
func (p Prop) Pattern(expr string) Prop { p.pattern = matcher("^" + expr + `\n?$`); return p }

// PatternFunc stands in for a pattern that Go's regexp cannot express.
func (p Prop) PatternFunc(matches func(string) bool) Prop { p.pattern = matches; return p }

// Format sets the check of the value.
func (p Prop) Format(check Format) Prop { p.format = check; return p }

// List makes the value a list whose items pass check, which may be nil.
func (p Prop) List(check Format) Prop { p.format, p.list = check, true; return p }

// Props makes the value a property string. Errors name its keys as "param.key".
func (p Prop) Props(keys Schema) Prop { p.props = keys; return p }

// Without takes keys out of a property string, as an older release has it.
func (p Prop) Without(keys ...string) Prop {
	p.props = p.props.With()
	for _, key := range keys {
		delete(p.props, key)
	}
	return p
}

// Requires names a parameter that must come with this one.
func (p Prop) Requires(name string) Prop { p.requires = name; return p }

// DefaultKey marks the key of a property string whose name may be left out.
func (p Prop) DefaultKey() Prop { p.defaultKey = true; return p }

// patterns holds each expression once. They are compiled when they are declared, so that a bad one fails every test.
var patterns sync.Map

func matcher(expr string) func(string) bool {
	compiled, found := patterns.Load(expr)
	if !found {
		compiled, _ = patterns.LoadOrStore(expr, regexp.MustCompile(expr))
	}
	return compiled.(*regexp.Regexp).MatchString
}
