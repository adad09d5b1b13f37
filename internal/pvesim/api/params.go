package api

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// Params are validated parameters, or the keys of a property string, as text.
// Booleans are "0" or "1". The items of an array are joined with NUL.
type Params map[string]string

// Has reports whether the parameter was sent, even if empty.
func (p Params) Has(name string) bool {
	_, ok := p[name]
	return ok
}

// Or returns the parameter, or fallback if it was not sent.
func (p Params) Or(name, fallback string) string {
	if value, ok := p[name]; ok {
		return value
	}
	return fallback
}

// Bool applies Perl's idea of truth: sent, not empty and not "0".
func (p Params) Bool(name string) bool { return p[name] != "" && p[name] != "0" }

// BoolOr is Bool with a default for a parameter that was not sent.
func (p Params) BoolOr(name string, fallback bool) bool {
	if !p.Has(name) {
		return fallback
	}
	return p.Bool(name)
}

// Int returns an integer parameter, or 0.
func (p Params) Int(name string) int { return p.IntOr(name, 0) }

// IntOr returns an integer parameter, or fallback.
func (p Params) IntOr(name string, fallback int) int {
	if n, err := strconv.Atoi(p[name]); err == nil {
		return n
	}
	return fallback
}

// Float returns a numeric parameter, or 0.
func (p Params) Float(name string) float64 {
	n, _ := strconv.ParseFloat(p[name], 64)
	return n
}

// List splits a parameter of a list format.
func (p Params) List(name string) []string { return SplitList(p[name]) }

// Array returns the items of an array parameter.
func (p Params) Array(name string) []string {
	if !p.Has(name) {
		return nil
	}
	return strings.Split(p[name], "\x00")
}

// Take removes a parameter and returns it.
func (p Params) Take(name string) string {
	value := p[name]
	delete(p, name)
	return value
}

// SplitList splits at NUL if there is one, else at commas, semicolons and spaces.
func SplitList(text string) []string {
	if strings.Contains(text, "\x00") {
		return strings.Split(strings.TrimRight(text, "\x00"), "\x00")
	}
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
}

// Flag is a boolean as PVE usually writes it in JSON.
func Flag(on bool) int {
	if on {
		return 1
	}
	return 0
}

// ParseBool reads the spellings that a property string allows for a boolean.
func ParseBool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "1", "on", "yes", "true":
		return true, true
	case "0", "off", "no", "false":
		return false, true
	}
	return false, false
}

// Binary size units.
const (
	KiB int64 = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

const sizeUnits = "KMGT"

var sizePattern = regexp.MustCompile(`^(\d+(?:\.\d+)?)(?:([KMGT])(?:iB)?)?$`)

// ParseSize reads a disk size such as "1.5G" as bytes.
func ParseSize(text string) (int64, bool) {
	match := sizePattern.FindStringSubmatch(text)
	if match == nil {
		return 0, false
	}
	size, _ := strconv.ParseFloat(match[1], 64)
	if match[2] != "" {
		size *= float64(KiB << (10 * strings.Index(sizeUnits, match[2])))
	}
	return int64(size), true
}

// FormatSize writes bytes in the largest unit that divides them.
func FormatSize(size int64) string {
	suffix := ""
	for _, unit := range sizeUnits {
		if size%KiB != 0 {
			break
		}
		size, suffix = size/KiB, string(unit)
	}
	return strconv.FormatInt(size, 10) + suffix
}

// RoundUp rounds size up to a multiple of unit.
func RoundUp(size, unit int64) int64 { return (size + unit - 1) / unit * unit }
