package guest

import (
	"slices"

	"terraform.local/pve/proxmox/internal/option"
)

// Change is one attribute or device that differs between two configs.
type Change struct {
	Key string
	// Path is the attribute's, or only the key if no attribute stands for it.
	Path option.Path
	// Row is nil if no attribute stands for the key. Device is the enclosing device's row, if any.
	Row, Device *option.Option
	// Whole says that a device comes, goes or is exchanged.
	Whole bool
}

// Plug returns when the rows say that the change takes effect.
func (c Change) Plug() option.Plug {
	if c.Row == nil {
		return ""
	}
	return c.Row.Spec.Plug
}

// changes lists how a key differs between two configs.
func (c *Comparison) changes(key string, from, to option.Config) []Change {
	l := c.traits.layout
	if l.same(key, from[key], to[key]) {
		return nil
	}
	old, had := l.deviceAt(from, key)
	device, has := l.deviceAt(to, key)
	if !has {
		device = old
	}
	fields := l.byKey[key]
	switch {
	case (had || has) && (device.Row.Spec.MayBeEmpty || had && has && old.Row == device.Row && !(device.hasVolume() && VolumeOf(from[key]) != VolumeOf(to[key]))):
		fields = device.Fields()
	case had || has:
		return []Change{{Key: key, Path: device.Path, Row: device.Row, Device: device.Row, Whole: true}}
	case fields == nil:
		return []Change{{Key: key, Path: option.Path{key}}}
	}
	var changes []Change
	for _, field := range fields {
		if field.IsPlain() && !field.Row.Same(field.Read(from), field.Read(to)) {
			changes = append(changes, Change{Key: key, Path: field.Path, Row: field.Row, Device: device.Row})
		}
	}
	return changes
}

// pendingChanges lists the changes of a key that a running guest would be left with.
func (c *Comparison) pendingChanges(key string) []Change {
	if !isOption(key) {
		return nil
	}
	sent := !c.Changes(key)
	return slices.DeleteFunc(c.changes(key, c.Current, c.Target), func(change Change) bool {
		effect := c.Kind.Effect(change, c.Current, c.Target)
		return effect == Irrelevant || effect == AtOnce && !sent
	})
}

// hotplugs reports whether a running guest takes at once the device that a config has under the key, or its absence.
func (c *Comparison) hotplugs(key string, config option.Config) bool {
	return c.Kind.Effect(Change{Key: key, Path: option.Path{key}, Whole: true}, c.Current, config) == AtOnce
}
