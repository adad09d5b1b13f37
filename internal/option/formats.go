package option

import (
	"encoding/base64"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pve"
)

// Text declares free text, in which line ends and the space around lines mean nothing.
func Text(name string) *Option {
	return String(name).Fold(func(text string) string {
		lines := strings.Split(text, "\n")
		for i, line := range lines {
			lines[i] = strings.TrimRight(line, " \t\r")
		}
		return strings.TrimSpace(strings.Join(lines, "\n"))
	})
}

// GuestID declares the id of a VM or container.
func GuestID(name string) *Option { return Int(name).Range(pve.MinGuestID, pve.MaxGuestID) }

// Hostname declares a DNS name.
func Hostname(name string) *Option {
	const label = `[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?`
	return String(name).Pattern(label+`(\.`+label+`)*`, "a DNS name: letters, digits, dots and inner hyphens")
}

// MAC declares a unicast hardware address, in either case, with colons or dashes.
func MAC(name string) *Option {
	return String(name).
		Normalize(func(text string) string { return strings.ToUpper(strings.ReplaceAll(text, "-", ":")) }).
		Pattern(`[0-9A-F][02468ACE](:[0-9A-F]{2}){5}`, `a unicast MAC address such as "BC:24:11:00:00:01"`)
}

// Duration declares a length of time such as "90s" or "1h30m".
func Duration(name string) *Option {
	return String(name).Check(func(v Value) error {
		if d, err := time.ParseDuration(v.text); err != nil || d < 0 {
			return fmt.Errorf(`must be a duration such as "90s", "10m" or "1h30m", not %q`, v.text)
		}
		return nil
	})
}

// Duration returns a value of a Duration row, or fallback if it is left out.
func (v Value) Duration(fallback time.Duration) time.Duration {
	if d, err := time.ParseDuration(v.text); err == nil {
		return d
	}
	return fallback
}

// IPVersion restricts an address row.
type IPVersion int

// The versions of an address row.
const (
	AnyIP IPVersion = 0
	IPv4  IPVersion = 4
	IPv6  IPVersion = 6
)

func (version IPVersion) accepts(address netip.Addr) bool {
	return version == AnyIP || address.Is4() == (version == IPv4)
}

func (version IPVersion) example() string {
	if version == IPv6 {
		return "2001:db8::10"
	}
	return "192.0.2.10"
}

// Address declares an IP address.
func Address(name string, version IPVersion) *Option {
	return String(name).Normalize(normalAddress).Check(func(v Value) error {
		if address, err := netip.ParseAddr(normalAddress(v.text)); v.text != "" && (err != nil || !version.accepts(address)) {
			return fmt.Errorf("must be an address such as %q, not %q", version.example(), v.text)
		}
		return nil
	})
}

// CIDR declares an IP address with its prefix length, or one of the words.
func CIDR(name string, version IPVersion, words ...string) *Option {
	return String(name).Normalize(normalAddress).Check(func(v Value) error {
		text := normalAddress(v.text)
		if prefix, err := netip.ParsePrefix(text); text == "" || slices.Contains(words, text) || err == nil && version.accepts(prefix.Addr()) {
			return nil
		}
		example := version.example() + "/24"
		if version == IPv6 {
			example = version.example() + "/64"
		}
		return fmt.Errorf("must be an address with its prefix length, such as %s, not %q",
			Alternatives(append([]string{example}, words...)), v.text)
	})
}

func normalAddress(text string) string {
	text = strings.ToLower(strings.TrimSpace(text))
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return prefix.String()
	}
	if address, err := netip.ParseAddr(text); err == nil {
		return address.String()
	}
	return text
}

// Base64 makes a string travel in base64.
func (o *Option) Base64() *Option {
	return o.Coded(func(v Value) string { return base64.StdEncoding.EncodeToString([]byte(v.text)) }, func(text string) Value {
		if plain, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "=")); err == nil {
			return Of(strings.ToValidUTF8(string(plain), "\uFFFD"))
		}
		return Of(text)
	})
}

// Escaped makes a string travel percent-encoded.
func (o *Option) Escaped() *Option {
	return o.Coded(func(v Value) string { return Escape(v.text) }, func(text string) Value { return Of(Unescape(text)) })
}

// Escape percent-encodes text for PVE, which takes no "+" for a space.
func Escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// Unescape undoes Escape, and returns text that is not well encoded as it is.
func Unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return strings.ToValidUTF8(plain, "\uFFFD")
	}
	return text
}

// Ranges declares a set of numbers that PVE stores as runs, such as "0-3;8".
func Ranges(name, separator string, lowest, highest int) *Option {
	encode := func(v Value) string {
		numbers := make([]int, len(v.items))
		for i, item := range v.items {
			numbers[i] = item.Int()
		}
		slices.Sort(numbers)
		return strings.Join(runs(slices.Compact(numbers)), separator)
	}
	decode := func(text string) Value {
		var items []Value
		seen := map[int]bool{}
		for _, run := range pve.SplitList(text) {
			from, to, _ := strings.Cut(run, "-")
			first := Of(from).Int()
			for n := first; n <= min(max(first, Of(to).Int()), highest); n++ {
				if !seen[n] {
					seen[n], items = true, append(items, Of(n))
				}
			}
		}
		return ListOf(items...)
	}
	return Set(name, Int("").Range(float64(lowest), float64(highest))).Coded(encode, decode)
}

func runs(sorted []int) []string {
	var texts []string
	for start := 0; start < len(sorted); {
		end := start
		for end+1 < len(sorted) && sorted[end+1] == sorted[end]+1 {
			end++
		}
		text := strconv.Itoa(sorted[start])
		if end > start {
			text += "-" + strconv.Itoa(sorted[end])
		}
		texts, start = append(texts, text), end+1
	}
	return texts
}

// Alternatives prints the choices quoted, as in `"a", "b" or "c"`.
func Alternatives(choices []string) string {
	quoted := make([]string, len(choices))
	for i, choice := range choices {
		quoted[i] = strconv.Quote(choice)
	}
	return Enumerate(quoted, "or")
}

// Enumerate prints the words as in "a, b and c".
func Enumerate(words []string, conjunction string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " " + conjunction + " " + words[len(words)-1]
}
