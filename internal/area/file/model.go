package file

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// model is a file's configuration, plan or state.
type model struct{ option.Value }

func (m model) text(name string) string { return m.Get(name).Text() }

func (m *model) set(name string, v option.Value) { m.Value = m.With(v, name) }

// agrees reports whether both have the same values in all of the attributes.
func (m model) agrees(other model, names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !m.Get(name).Equal(other.Get(name)) })
}

// originAttributes are those of which one says what the file is made from.
var originAttributes = []string{"url", "source", "content", "cloud_init_files"}

func (m model) hasOrigin() bool {
	return slices.ContainsFunc(originAttributes, func(name string) bool { return !m.Get(name).IsNull() })
}

func (m model) originKnown() bool {
	return !slices.ContainsFunc(originAttributes, func(name string) bool { return m.Get(name).HasUnknown() })
}

func (m model) origin() Origin {
	// Validation has reported a checksum that cannot be read.
	checksum, _ := ParseChecksum(m.text("checksum"))
	o := Origin{URL: m.text("url"), Path: m.text("source"), Text: m.text("content"), Checksum: checksum, Insecure: m.Get("insecure").Bool()}
	if seed := m.Get("cloud_init_files"); !seed.IsNull() {
		o.Seed = map[string][]byte{}
		for _, name := range seed.Names() {
			if text := seed.Get(name).Text(); text != "" {
				o.Seed[name] = []byte(text)
			}
		}
	}
	return o
}

// followsURL is false with a checksum, which leaves the file nothing to change to.
func (m model) followsURL() bool {
	return m.Get("follow_changes").Bool() && m.Get("url").IsSet() && m.Get("checksum").IsNull()
}

// contentType is empty unless the attribute is set.
func (m model) contentType() pve.ContentType {
	return pve.ContentType(strings.ToLower(m.text("content_type")))
}

// target is valid only if id and node are known.
func (m model) target() Target { return targetAt(m.text("node"), m.text("id")) }

// resolve returns the content type and stored name that a configuration leads to, or none while they cannot be known.
func (m model) resolve(ctx context.Context, content pve.ContentType) (t Target, err error) {
	switch name := m.text("name"); {
	case m.Get("name").IsUnknown() || m.Get("content_type").IsUnknown():
	case !m.originKnown() && !NameSuffices(name) && (name == "" || !m.Get("content").IsUnknown()):
	default:
		if t.Content, t.Name, err = m.origin().Resolve(ctx, name, content); err != nil {
			return Target{}, err
		}
	}
	return t, nil
}

// resolveAfter is resolve for a file whose state may be null. An ISO image named .img stays one.
func (m model) resolveAfter(ctx context.Context, prior model) (Target, error) {
	if m.Get("content_type").IsNull() && prior.contentType() == pve.ContentISO {
		if t, err := m.resolve(ctx, pve.ContentISO); err == nil {
			return t, nil
		}
	}
	return m.resolve(ctx, m.contentType())
}

// setTarget sets id, and name and content_type unless they are set. They become unknown if the target has no name.
func (m *model) setTarget(t Target) {
	name, content, id := option.Unknown(), option.Unknown(), option.Unknown()
	if t.Name != "" {
		name, content = option.Of(t.Name), option.Of(string(t.Content))
		if t.Storage = m.text("storage"); t.Storage != "" {
			id = option.Of(string(t.ID()))
		}
	}
	m.set("id", id)
	if !m.Get("name").IsSet() {
		m.set("name", name)
	}
	if !m.Get("content_type").IsSet() {
		m.set("content_type", content)
	}
}

// imported returns the state of a stored file about which nothing else is known.
func imported(t Target) model {
	m := model{option.ObjectOf(option.Fields{"node": option.Of(t.Node), "storage": option.Of(t.Storage)})}
	m.setTarget(t)
	return m
}

func (m model) importID() string { return m.text("node") + "/" + m.text("id") }

func (m model) label() string {
	if m.Get("id").IsSet() {
		return "File " + m.text("id")
	}
	return "File from " + m.origin().String()
}

func (m model) waysAround() string {
	return fmt.Sprintf("Choose another name, import it with the id %q, or set overwrite = true to replace it.", m.importID())
}

// record is the private state: what was stored, and from what.
type record struct {
	// Key is that of the origin's Identity. It is empty after an import.
	Key string `json:"key,omitempty"`
	// Version is what the URL's server said, if changes were followed.
	Version string `json:"version,omitempty"`
	Stamp   Stamp  `json:"stamp"`
	// Drifted is set by a refresh that found other bytes than Stamp's.
	Drifted bool `json:"drifted,omitempty"`
	// Unfinished is set by a refresh that found the file of a write that the state never heard of.
	Unfinished bool `json:"unfinished,omitempty"`
	// Traces has the resource's former files, and those of writes whose end is not known.
	Traces []trace `json:"traces,omitempty"`
	// OnlyFormer is set by a plan that deletes former files, and does not write the present one.
	OnlyFormer bool `json:"only_former,omitempty"`
}

func (r record) revision() option.Value { return option.Of(Digest(r.Key, r.Version)[:16]) }
