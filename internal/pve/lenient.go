package pve

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Proxmox does not check its replies against its schema: one field can be a
// number, a string or a boolean. These types take any of them, and null as zero.
type (
	// Text is a string. A number keeps its digits, a boolean becomes "1" or
	// "0", and an array or object stays JSON.
	Text string
	// Int is a whole number. A fraction is cut off.
	Int int64
	// Float is a number.
	Float float64
	// Bool is a boolean.
	Bool bool
	// List is a sorted set of words, from an array or from a string that
	// SplitList splits.
	List []string
)

// UnmarshalJSON implements json.Unmarshaler.
func (t *Text) UnmarshalJSON(data []byte) error {
	switch text := string(data); {
	case strings.HasPrefix(text, `"`):
		return json.Unmarshal(data, (*string)(t))
	case text == "null":
		*t = ""
	case text == "true":
		*t = "1"
	case text == "false":
		*t = "0"
	default:
		*t = Text(text)
	}
	return nil
}

// scalar reads a value as text, in which nothing counts as 0.
func scalar(data []byte) (string, error) {
	var t Text
	err := t.UnmarshalJSON(data)
	if text := strings.TrimSpace(string(t)); text != "" {
		return text, err
	}
	return "0", err
}

// UnmarshalJSON implements json.Unmarshaler.
func (f *Float) UnmarshalJSON(data []byte) error {
	text, err := scalar(data)
	if err != nil {
		return err
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return fmt.Errorf("%s is not a number", data)
	}
	*f = Float(n)
	return nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (i *Int) UnmarshalJSON(data []byte) error {
	if n, err := strconv.ParseInt(strings.Trim(string(data), `"`), 10, 64); err == nil {
		*i = Int(n)
		return nil
	}
	var f Float
	if err := f.UnmarshalJSON(data); err != nil {
		return err
	}
	if math.Abs(float64(f)) >= math.MaxInt64 {
		return fmt.Errorf("%s is too large", data)
	}
	*i = Int(f)
	return nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (b *Bool) UnmarshalJSON(data []byte) error {
	text, err := scalar(data)
	if err != nil {
		return err
	}
	value, err := ParseBool(text)
	*b = Bool(value)
	return err
}

// UnmarshalJSON implements json.Unmarshaler.
func (l *List) UnmarshalJSON(data []byte) error {
	if !strings.HasPrefix(string(data), "[") {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	var items []Text
	if err := json.Unmarshal(data, &items); err != nil {
		return err
	}
	var words []string
	for _, item := range items {
		words = append(words, SplitList(string(item))...)
	}
	slices.Sort(words)
	*l = slices.Compact(words)
	return nil
}

// Has reports whether word is in the list.
func (l *List) Has(word string) bool { return slices.Contains(*l, word) }

// ParseBool reads the spellings of a boolean that Proxmox knows, in any case.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "1", "true", "yes", "on":
		return true, nil
	case "0", "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

// RepairUTF8 undoes PVE's reading of UTF-8 as Latin-1, which befalls every entry of
// some files once one of them has a character beyond Latin-1.
func RepairUTF8(text string) string {
	var raw []byte
	for _, r := range text {
		if r > unicode.MaxLatin1 {
			return text
		}
		raw = append(raw, byte(r))
	}
	if len(raw) == len(text) || !utf8.Valid(raw) {
		return text
	}
	return RepairUTF8(string(raw))
}
