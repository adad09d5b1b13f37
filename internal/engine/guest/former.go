package guest

import (
	"slices"

	"terraform.local/pve/proxmox/internal/option"
)

// A killed apply saves no record of its unfinished work, and its writes make the guest's config look right.
// What it left undone has to follow from what the guest had before.

// noteChanges records what a refresh is about to lose. before and state are the guest as it was last known.
func (r *Record) noteChanges(traits *Traits, before Observed, state option.Value) {
	if before.Current == nil {
		return
	}
	was, is := before.Effective(), r.Seen.Effective()
	for _, key := range slices.Concat(was.Keys(), is.Keys()) {
		if _, noted := r.Former[key]; !noted && isOption(key) && was[key] != is[key] {
			r.Former[key] = was[key]
		}
	}
	// If the configuration still has a device that is being removed, the plan takes the removal back. If not, it asks for it.
	for _, device := range traits.layout.named(state) {
		if r.Managed && slices.Contains(r.Seen.Removing, device.Key) {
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
	b.Record.Former = nil
}
