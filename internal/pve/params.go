package pve

import (
	"net/url"
	"strconv"
	"strings"
	"unicode"
)

// Params are a request's parameters. Several values for a key make an array.
// The setters return the receiver, so that calls can be chained.
type Params map[string][]string

// Get returns the first value of key, or "".
func (p Params) Get(key string) string { return url.Values(p).Get(key) }

// Set sets key to value.
func (p Params) Set(key, value string) Params {
	p[key] = []string{value}
	return p
}

// SetNonEmpty sets key unless value is empty.
func (p Params) SetNonEmpty(key, value string) Params {
	if value == "" {
		return p
	}
	return p.Set(key, value)
}

// SetInt sets key to a number.
func (p Params) SetInt(key string, value int) Params { return p.Set(key, strconv.Itoa(value)) }

// SetBool sets key to 1 or 0, the only booleans that a form may hold.
func (p Params) SetBool(key string, value bool) Params {
	if value {
		return p.Set(key, "1")
	}
	return p.Set(key, "0")
}

// SetList sets key to the values joined by commas.
func (p Params) SetList(key string, values ...string) Params {
	return p.Set(key, strings.Join(values, ","))
}

// Add appends a value to the array parameter key.
func (p Params) Add(key, value string) Params {
	p[key] = append(p[key], value)
	return p
}

// Path joins parts into an API path, escaping each.
func Path(parts ...string) string {
	var b strings.Builder
	for _, part := range parts {
		b.WriteString("/" + url.PathEscape(part))
	}
	return b.String()
}

// GuestType tells VMs from containers, as the API's paths do.
type GuestType string

// The types of guest.
const (
	QEMU GuestType = "qemu"
	LXC  GuestType = "lxc"
)

// GuestPath returns /nodes/NODE/TYPE/VMID, followed by parts.
func GuestPath(node string, typ GuestType, vmid int, parts ...string) string {
	return Path("nodes", node, string(typ), strconv.Itoa(vmid)) + Path(parts...)
}

// SplitList splits a list as Proxmox does: at commas, semicolons and spaces.
func SplitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ';' || r == 0 || unicode.IsSpace(r) })
}
