package object

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"terraform.local/pve/proxmox/internal/option"
)

// Name declares the name of an entry in one of PVE's configuration files.
func Name(name string) *option.Option {
	return option.String(name).Pattern(`[a-zA-Z][a-zA-Z0-9_-]+`, "a letter followed by one or more letters, digits, - or _")
}

// Node declares the name of a node.
func Node(name string) *option.Option {
	return option.String(name).Pattern(`[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?`, `the name of a node, such as "pve"`)
}

// Storage declares the name of a storage.
func Storage(name string) *option.Option {
	return option.String(name).Pattern(`[a-zA-Z][a-zA-Z0-9._-]*[a-zA-Z0-9]`, "a letter followed by letters, digits, ., - or _, ending in a letter or digit")
}

// Pool declares the name of a pool.
func Pool(name string) *option.Option {
	return option.String(name).Pattern(`[A-Za-z0-9._-]+(/[A-Za-z0-9._-]+){0,2}`, `letters, digits, ., - or _, in at most three levels such as "teams/web"`).Check(NotZero)
}

// The patterns of the two parts of an email address.
const (
	MailUser   = `[\w+~-]+(\.[\w+~-]+)*`
	MailDomain = `[a-zA-Z0-9-]+(\.[a-zA-Z0-9-]+)*`
)

// Remark declares free text of any number of lines.
func Remark(name string) *option.Option { return option.Text(name).Check(NotZero) }

// Line declares one line of free text.
func Line(name string) *option.Option {
	row := option.String(name).Normalize(strings.TrimSpace).Check(NotZero)
	return row.Check(func(v option.Value) error {
		switch text := row.Encode(v); {
		case strings.ContainsAny(text, "\r\n"):
			return errors.New("must be one line, because Proxmox cannot store more here")
		case text == "" && row.Spec.Required:
			return errors.New("cannot be empty")
		}
		return nil
	})
}

// Comment declares the usual one-line comment.
func Comment() *option.Option { return Line("comment").Doc("A comment, on one line.") }

// NotZero refuses the one text that is false in Perl.
func NotZero(v option.Value) error {
	if strings.TrimSpace(v.Text()) == "0" {
		return errors.New(`cannot be "0", because Proxmox treats that as empty`)
	}
	return nil
}

// NotEndingIn is for a file whose lines Proxmox trims before it decodes them. It cuts off a character's last byte if that is one of these.
func NotEndingIn(spaces ...byte) func(option.Value) error {
	return func(v option.Value) error {
		for line := range strings.Lines(strings.TrimSpace(v.Text())) {
			if line = strings.TrimRight(line, " \t\r\n"); line != "" && slices.Contains(spaces, line[len(line)-1]) {
				last, _ := utf8.DecodeLastRuneInString(line)
				return fmt.Errorf("cannot end in %q, which Proxmox garbles at the end of a line; add a full stop", last)
			}
		}
		return nil
	}
}

// AtMost limits the length of a text.
func AtMost(characters int) func(option.Value) error {
	return func(v option.Value) error {
		if n := len([]rune(v.Text())); n > characters {
			return fmt.Errorf("must have at most %d characters, not %d", characters, n)
		}
		return nil
	}
}

// NotEmpty demands an item in a list, set or map.
func NotEmpty(v option.Value) error {
	if len(v.Items())+len(v.Names()) == 0 {
		return errors.New("needs at least one entry")
	}
	return nil
}

// On declares a boolean that PVE takes as true when it is absent.
func On(name string) *option.Option { return option.Bool(name).Default(option.Of(true)) }

// Explicit declares a boolean for which absence is a third state, so that both values are sent.
func Explicit(name string) *option.Option { return option.Bool(name).Default(option.Null()) }

// Enabled declares the usual switch.
func Enabled() *option.Option { return Unless("enabled", "disable") }

// Unless declares a boolean that PVE keeps the other way round.
func Unless(name, key string) *option.Option {
	return On(name).Key(key).Coded(
		func(v option.Value) string { return option.Of(!v.Bool()).Text() },
		func(text string) option.Value { return option.Of(text == "0") })
}

// Sequence declares a block that can be repeated, in an order that matters. The
// blocks are managed as one: those that are not written are removed.
func Sequence(name string, rows ...*option.Option) *option.Option {
	return repeated(option.List(name, option.Block("", rows...)))
}

// Collection is Sequence for blocks whose order means nothing.
func Collection(name string, rows ...*option.Option) *option.Option {
	return repeated(option.Set(name, option.Block("", rows...)))
}

func repeated(row *option.Option) *option.Option {
	return row.Coded(func(v option.Value) string {
		lines := make([]string, len(v.Items()))
		for i, item := range v.Items() {
			lines[i] = JoinItems([]option.Config{EncodeItem(row.Fields(), item)})
		}
		if row.Type == option.TypeSet {
			slices.Sort(lines)
		}
		return strings.Join(lines, "\n")
	}, func(text string) option.Value {
		var items []option.Value
		for _, config := range SplitItems(text) {
			items = append(items, DecodeItem(row.Fields(), config))
		}
		return row.Collect(items)
	})
}

// EncodeItem returns an object of the rows under PVE's keys, with its defaults written out.
func EncodeItem(rows option.Rows, item option.Value) option.Config {
	config := option.Config{}
	for _, f := range option.Leaves(rows, nil, "") {
		f.Write(config, item.Get(f.Path...).Or(f.Row.Spec.Default))
	}
	return config
}

// DecodeItem reads an object of the rows.
func DecodeItem(rows option.Rows, config option.Config) option.Value {
	item := option.Null()
	for _, f := range option.Leaves(rows, nil, "") {
		item = item.With(f.Read(config), f.Path...)
	}
	return item
}

// JoinItems returns the text that stands for repeated blocks under their key of a Config.
func JoinItems(items []option.Config) string {
	lines := make([]string, len(items))
	for i, item := range items {
		values := url.Values{}
		for key, text := range item {
			values.Set(key, text)
		}
		lines[i] = values.Encode()
	}
	return strings.Join(lines, "\n")
}

// SplitItems undoes JoinItems.
func SplitItems(text string) []option.Config {
	var items []option.Config
	for line := range strings.FieldsSeq(text) {
		values, _ := url.ParseQuery(line) // JoinItems wrote it.
		item := option.Config{}
		for key := range values {
			item[key] = values.Get(key)
		}
		items = append(items, item)
	}
	return items
}

// UniqueBy refuses two repeated blocks that agree in all of the named attributes.
func UniqueBy(row *option.Option, names ...string) *option.Option {
	return row.Check(func(v option.Value) error {
		seen := map[string]bool{}
		for _, item := range v.Items() {
			var parts []string
			for _, name := range names {
				if text := row.Fields().Find(name).Encode(item.Get(name)); text != "" {
					parts = append(parts, fmt.Sprintf("%s %q", name, text))
				}
			}
			key := option.Enumerate(parts, "and")
			if seen[key] {
				return fmt.Errorf("has two blocks with %s; remove one of them", key)
			}
			seen[key] = true
		}
		return nil
	})
}
