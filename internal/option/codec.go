package option

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/pve"
)

// Codec holds the ways in which a row's text on the wire differs from its value.
type Codec struct {
	Separator string
	Normalize func(string) string // the spelling that is sent and compared
	Fold      func(string) string // the spelling that is only compared
	Encode    func(Value) string
	Decode    func(string) Value
}

// Joined sets what stands between the items of a list or set on the wire.
func (o *Option) Joined(separator string) *Option { o.Spec.Codec.Separator = separator; return o }

// Normalize sets the spelling in which a string is checked, sent and compared.
func (o *Option) Normalize(normal func(string) string) *Option {
	o.Spec.Codec.Normalize = normal
	return o
}

// Fold makes texts on the wire mean the same when fold makes them equal. They are still sent as written.
func (o *Option) Fold(fold func(string) string) *Option { o.Spec.Codec.Fold = fold; return o }

// Coded sets how the whole value is written and read.
func (o *Option) Coded(encode func(Value) string, decode func(string) Value) *Option {
	o.Spec.Codec.Encode, o.Spec.Codec.Decode = encode, decode
	return o
}

// Words makes a boolean travel as two words.
func (o *Option) Words(yes, no string) *Option {
	return o.Coded(func(v Value) string {
		if v.Bool() {
			return yes
		}
		return no
	}, func(text string) Value { return Of(text == yes) })
}

// Encode returns a known value as PVE takes it. "" means that the key is to be absent.
func (o *Option) Encode(v Value) string {
	switch {
	case !v.IsSet():
		return ""
	case o.Spec.Codec.Encode != nil:
		return o.Spec.Codec.Encode(v)
	case o.Type == TypeList || o.Type == TypeSet:
		return strings.Join(o.eachItem(v, o.Spec.Elem.Encode), cmp.Or(o.Spec.Codec.Separator, ","))
	case o.Type == TypeFloat:
		return Of(number(v.text)).text
	}
	return o.Normal(v.text)
}

// Decode reads PVE's text. A blank text is an absent key: the default, an empty list, or null.
func (o *Option) Decode(text string) Value {
	blank := strings.TrimSpace(text) == ""
	switch {
	case text == unknownText:
		return Unknown()
	case blank && (o.Type == TypeList || o.Type == TypeSet):
		return o.Spec.Default.Or(ListOf())
	case blank:
		return o.Spec.Default
	case o.Spec.Codec.Decode != nil:
		return o.Spec.Codec.Decode(text)
	}
	switch o.Type {
	case TypeBool:
		return Of(slices.Contains([]string{"1", "on", "yes", "true"}, strings.ToLower(text)))
	case TypeInt, TypeFloat:
		return o.decodeNumber(text)
	case TypeList, TypeSet:
		return o.decodeItems(text)
	default:
		return Of(text)
	}
}

func (o *Option) decodeNumber(text string) Value {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	switch {
	case err != nil || n-n != 0: // not a finite number
		return Null()
	case o.Type == TypeInt:
		return Of(int64(n))
	}
	return Of(n)
}

func (o *Option) decodeItems(text string) Value {
	var items []Value
	for _, word := range pve.SplitList(text) {
		if item := o.Spec.Elem.Decode(word); item.IsSet() {
			items = append(items, item)
		}
	}
	return o.Collect(items)
}

// Collect returns the items as the row's list or set, and takes ownership of them. A set drops those that repeat an earlier one.
func (o *Option) Collect(items []Value) Value {
	if o.Type == TypeList {
		return ListOf(items...)
	}
	seen := make(map[string]bool, len(items))
	return ListOf(slices.DeleteFunc(items, func(item Value) bool {
		spelling, _ := item.MarshalJSON() // A Value always encodes.
		repeats := seen[string(spelling)]
		seen[string(spelling)] = true
		return repeats
	})...)
}

// Meaning returns a text that is equal for all spellings of one known value.
// Null, "" and an empty list all mean the row's default.
func (o *Option) Meaning(v Value) string {
	meaning := o.meaning(v)
	if meaning == "" {
		return o.meaning(o.Spec.Default)
	}
	return meaning
}

func (o *Option) meaning(v Value) string {
	var text string
	switch {
	case !v.IsSet():
		return ""
	case o.Spec.Codec.Encode != nil || o.Type < TypeList:
		text = o.Encode(v)
	case o.Type == TypeList || o.Type == TypeSet:
		text = strings.Join(o.eachItem(v, o.Spec.Elem.Meaning), "\x00")
	case o.Type == TypeMap:
		var entries []byte
		for _, name := range v.Names() {
			entries = strconv.AppendQuote(strconv.AppendQuote(entries, name), o.Spec.Elem.Meaning(v.Get(name)))
		}
		text = string(entries)
	default:
		for _, row := range o.Spec.Rows {
			text += strconv.Quote(row.Meaning(v.Get(row.Name)))
		}
	}
	if fold := o.Spec.Codec.Fold; fold != nil {
		return fold(text)
	}
	return text
}

// Same reports whether two values mean the same. An unknown value is like no other.
func (o *Option) Same(a, b Value) bool {
	return !a.HasUnknown() && !b.HasUnknown() && (a.Equal(b) || o.Meaning(a) == o.Meaning(b))
}

// Keep returns prior if it is set and means the same as fresh, so that a spelling never shows as a change.
func (o *Option) Keep(prior, fresh Value) Value {
	if prior.IsSet() && o.Same(prior, fresh) {
		return prior
	}
	return fresh
}

func (o *Option) eachItem(v Value, text func(Value) string) []string {
	texts := make([]string, 0, len(v.items))
	for _, item := range v.items {
		if t := text(item); t != "" {
			texts = append(texts, t)
		}
	}
	if o.Type == TypeSet {
		slices.Sort(texts)
		return slices.Compact(texts)
	}
	return texts
}

// Normal returns a text in the spelling that Normalize set.
func (o *Option) Normal(text string) string {
	if normalize := o.Spec.Codec.Normalize; normalize != nil {
		return normalize(text)
	}
	return text
}

func number(text string) float64 {
	n, _ := strconv.ParseFloat(text, 64)
	return n
}
