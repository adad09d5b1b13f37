package guest

import (
	"slices"

	"terraform.local/pve/proxmox/internal/option"
)

// A killed apply saves no record of its unfinished work, and its writes make the guest's config look right.
// What it left undone has to follow from what the guest had before.

// noteChanges records what a refresh is about to lose. before and state are the guest as it was last known.
func (r *Record) noteChanges(l layout, before Observed, state option.Value) {
	if before.Current == nil {
		return
	}
	was, is := before.Effective(), r.Seen.Effective()
	for _, config := range []option.Config{was, is} {
		for key := range config {
			if _, noted := r.Former[key]; !noted && (isOption(key) || key == KeyNode) && was[key] != is[key] {
				r.Former[key] = was[key]
			}
		}
	}
	if !r.Managed || len(r.Seen.Removing) == 0 {
		return
	}
	// If the configuration still has a device that is being removed, the plan takes the removal back. If not, it asks for it.
	for _, device := range l.named(state) {
		if slices.Contains(r.Seen.Removing, device.Key) {
			r.ClaimPending(device.Key)
		}
	}
}

// ClaimPending counts the pending change of a key, if it has one, as the provider's own. It is then a reason to restart.
func (r *Record) ClaimPending(key string) {
	if r.Seen.IsPending(key) {
		r.OwnPendingKeys = include(r.OwnPendingKeys, key)
	}
}

// takeFormer moves Record.Former into the draft, so that only the first Diff of an apply acts on it.
// If the configuration is the one last applied, no apply can have been cut short, and the changes are somebody else's.
func (b *builder) takeFormer() {
	if len(b.Record.Former) > 0 && digests(b.traits.Rows, b.Want)[""] != b.Record.Applied[""] {
		b.Former = b.Record.Former
	}
	b.Changed, b.Record.Former = b.Record.Former, nil
}

// begunMove returns the drive that a killed apply has taken out of from, to put it into key, or "" if none has.
func (b *builder) begunMove(from, key string) string {
	l, volume := b.traits.layout, VolumeOf(b.Former[from])
	switch at := b.slotOf(b.Base, volume); {
	case !l.holdsData(b.Former, from):
	case at == key:
		return b.Base[key]
	case at != "":
	case !b.isRenamed(from):
		// It is between two slots, unless somebody has put another disk in its place.
		if mover := b.Want.Get(b.traits.DiskMap, from, "moved_from").Text(); b.Base[from] == "" || VolumeOf(b.Base[from]) == VolumeOf(b.Former[mover]) {
			if last := b.Record.Disks[from]; last.volume() == volume { // That is the later reading.
				return last.Drive
			}
			return b.Former[from]
		}
	// An apply moves a volume to another storage or node only once it is in its new slot.
	case l.holdsData(b.Base, key) && b.hasOtherVolume(key) && (b.Base[from] == "" || b.slotOf(b.Base, VolumeOf(b.Former[key])) != ""):
		return b.Base[key]
	}
	return ""
}

func (b *builder) hasOtherVolume(key string) bool {
	drive, changed := b.Former[key]
	return changed && VolumeOf(drive) != VolumeOf(b.Base[key])
}

// isRenamed reports whether the guest no longer has a volume of the name that a slot formerly held.
func (b *builder) isRenamed(key string) bool {
	volume := VolumeOf(b.Former[key])
	return volume != "" && b.slotOf(b.Base, volume)+b.slotOf(b.Current, volume)+unusedKey(b.Base, volume) == ""
}

// mayBeSwapped reports whether both slots are full, and the names of their volumes do not show whether a killed apply has made the move.
func (b *builder) mayBeSwapped(from, key string) bool {
	one, other := VolumeOf(b.Base[from]), VolumeOf(b.Base[key])
	if one == "" || other == "" {
		return false
	}
	// A migration may give two volumes of a storage each other's names.
	if node := b.Former[KeyNode]; node != "" && node != b.Current[KeyNode] && one.Storage() == other.Storage() {
		allowed, _ := allowedNodes(b.Want)
		if ownMigration := len(allowed) > 0 && !slices.Contains(allowed, node); ownMigration || b.hasOtherVolume(key) {
			return true
		}
	}
	return b.isRenamed(from) && b.isRenamed(key)
}
