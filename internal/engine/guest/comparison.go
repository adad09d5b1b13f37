package guest

import (
	"cmp"
	"maps"
	"slices"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Comparison is a guest beside its target. The target stage fills it in, and all
// that comes later only reads it. None of its methods changes anything.
type Comparison struct {
	// These are the Input's. In Want, an empty string that means "left out" is null.
	Kind         Kind
	Phase        Phase
	Want, Prior  option.Value
	Seen         Observed
	Sent         map[string]bool
	Offline      bool
	Passage      Passage
	Nonce        string
	LacksSecrets bool

	// Current is the config in effect. Base is what the guest would come to without this plan, and Target with it.
	Current, Base, Target option.Config
	// Booted is Record.Booted, as the input has it.
	Booted option.Config
	// DevicesUnknown says that the plan cannot tell yet which devices the guest will have.
	DevicesUnknown bool

	traits *Traits
	// effective is Current with its pending changes made.
	effective option.Config
	// rawWant is Want as it was written.
	rawWant option.Value
	// managed is Record.Managed, and hasSource says that Record.CloneSource is set.
	managed, hasSource bool
}

// Label names the guest.
func (c *Comparison) Label() string {
	name := c.Want.Get("name").Text()
	if c.Phase == NotCreated {
		return c.traits.Label(c.Want.Get("vm_id").Int(), name)
	}
	return c.traits.Label(c.Seen.ID(), cmp.Or(name, c.effective[c.traits.NameKey]))
}

// LastApplied returns what the last apply managed at a path, and null after an import.
func (c *Comparison) LastApplied(path ...string) option.Value {
	if !c.managed {
		return option.Null()
	}
	return c.Prior.Get(path...)
}

// IsAdopted reports whether this is the first plan after an import or a move from another provider.
func (c *Comparison) IsAdopted() bool { return c.Phase == Existing && !c.managed }

// IsFresh reports whether the guest is yet to be created, and neither as a clone nor from a backup.
func (c *Comparison) IsFresh() bool { return c.Phase == NotCreated && sourceBlock(c.Want).IsNull() }

// isNewClone counts a guest that is yet to be restored too.
func (c *Comparison) isNewClone() bool { return c.Phase == NotCreated && !c.IsFresh() }

func (c *Comparison) allowsRestart() bool { return c.Want.Get("allow_restart").Text() != "0" }

func (c *Comparison) cloneSourceUnread() bool {
	return c.isNewClone() && !c.hasSource
}

// IsRunning reports whether the guest runs now.
func (c *Comparison) IsRunning() bool { return c.Phase != NotCreated && isRunning(c.Current) }

// WillRun reports whether the guest is known to be running after the plan.
func (c *Comparison) WillRun() bool {
	return isRunning(c.Target) && !option.HasUnknown(c.Target[KeyRunning]+c.Target[KeyTemplate])
}

// Changes reports whether the plan writes any of the keys.
func (c *Comparison) Changes(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return !c.traits.layout.same(key, c.effective[key], c.Target[key]) })
}

// Keys returns every key that the guest has or will have.
func (c *Comparison) Keys() []string {
	all := c.Current.Clone()
	maps.Copy(all, c.effective)
	maps.Copy(all, c.Target)
	return all.Keys()
}

// slotOf returns the key under which a config has a volume attached, or "".
func (c *Comparison) slotOf(config option.Config, volume pve.VolumeID) string {
	for _, key := range config.Keys() {
		if volume != "" && c.traits.IsDrive(key) && VolumeOf(config[key]) == volume {
			return key
		}
	}
	return ""
}

func (c *Comparison) isElsewhere(volume pve.VolumeID, key string) bool {
	return c.slotOf(c.Target, volume) != "" && c.slotOf(c.Target, volume) != key
}

// Owns reports whether destroying the guest frees the volume.
func (c *Comparison) Owns(volume pve.VolumeID) bool {
	return c.Phase == NotCreated && c.slotOf(c.Current, volume) != "" || isUnnamed(volume) || volume.Owner() == c.Seen.ID() && volume.Owner() != 0
}

// IsShared reports whether all nodes see a storage. It is known only for a guest that migrates.
func (c *Comparison) IsShared(storage string) bool { return c.Passage.To[storage].Shared }

// CloneStorage is clone.storage or restore.storage, which counts only at creation.
func (c *Comparison) CloneStorage() option.Value {
	if c.Phase == Existing {
		return option.Null()
	}
	return sourceBlock(c.Want).Get("storage")
}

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

// Plug returns the row's hot-plug rule.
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

// pendingChanges lists the changes of a key that would stay pending on a running guest.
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

// hotplugs reports whether a running guest can plug in the device that a config has under the key, or unplug the one that it lacks.
func (c *Comparison) hotplugs(key string, config option.Config) bool {
	return c.Kind.Effect(Change{Key: key, Path: option.Path{key}, Whole: true}, c.Current, config) == AtOnce
}
