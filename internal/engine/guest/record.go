package guest

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Record is what the provider remembers of a guest, in private state. Every
// later release reads its JSON, so fields may be added but never changed.
type Record struct {
	// Seen is the guest at the last refresh or apply. Plans are made on it.
	Seen Observed `json:"seen"`
	// Fingerprints tell the guest from a later one with its id, and KnownSince is when it was first read.
	Fingerprints []string `json:"marks,omitempty"`
	KnownSince   int64    `json:"since,omitempty"`
	// CreationToken is the token in the guest's creation marker.
	CreationToken string `json:"birth,omitempty"`

	// Managed is false until the first apply after an import or a move from another provider.
	Managed bool `json:"managed,omitempty"`
	// Applied holds digests of the last applied configuration: all of it under "", and a part for each word of replace_on.
	Applied map[string]string `json:"applied,omitempty"`
	// Written lists the attributes to reset when their line is deleted.
	Written []string `json:"written,omitempty"`
	// HasAllLines says that no line has been left out of Written because it planned nothing.
	HasAllLines bool `json:"all-lines,omitempty"`
	// CloneSource is the config of the guest that this one was cloned or restored from.
	CloneSource option.Config `json:"origin,omitempty"`
	// Disks are the named volumes, by key.
	Disks map[string]Disk `json:"disks,omitempty"`

	// Contents has what the files and the clone source that replace_on follows held, by kind and name.
	Contents map[string]Content `json:"contents,omitempty"`
	Extras   Extras             `json:"extras,omitzero"`

	// Leases are the last addresses that the guest reported. NoAnswer says that it did not answer the last time.
	Leases   Leases `json:"leases,omitempty"`
	NoAnswer bool   `json:"silent,omitempty"`

	// The rest is unfinished work.

	// Booted is the config that the running guest booted with, once Kind.ReadAtBoot finds a change since.
	Booted option.Config `json:"booted,omitempty"`
	// Former holds what the last apply left in each key that has changed since, and "" where it left nothing.
	Former option.Config `json:"former,omitempty"`
	// OwnPendingKeys lists the keys whose pending change the provider made.
	OwnPendingKeys []string `json:"owed,omitempty"`
	// RefusedLive holds the values that the running guest could not hot-plug, and "" for a removal.
	RefusedLive option.Config `json:"refused,omitempty"`
	// Moving holds the drives that are on their way to another slot, by their new key.
	Moving option.Config `json:"moving,omitempty"`
	// RestoreAfter holds the values to write again after a step that disturbs them.
	RestoreAfter SavedValues `json:"shelved,omitempty"`
	// DeleteAfterDetach lists volumes to free once they are detached.
	DeleteAfterDetach []pve.VolumeID `json:"doomed,omitempty"`
	// TempVolumes lists volumes and files that the provider made, to delete once nothing uses them.
	TempVolumes []TempVolume `json:"litter,omitempty"`
	// HeldBySnapshot lists such files that a snapshot may need for a rollback. They are deleted with the guest.
	HeldBySnapshot []TempVolume `json:"kept,omitempty"`
	// Orphans lists the volumes that a container's write made before it lost quorum.
	Orphans []Orphan `json:"orphans,omitempty"`
	Notes   Notes    `json:"notes,omitzero"`

	// changingFingerprints says that the step under way may change them all.
	changingFingerprints bool
	// restored says that the guest has just been recognised as a restored backup of itself.
	restored bool
}

// SavedValues are values of a guest's config by key, and its power state under KeyRunning.
type SavedValues map[string]string

// HasBootOrder reports whether a boot order is waiting to be restored.
func (s SavedValues) HasBootOrder() bool { return s[KeyBoot] != "" }

// restarting reports whether the guest was shut down only to be started again.
func (s SavedValues) restarting() bool { return s[KeyRunning] == "1" }

// Notes are single facts that a later step or apply needs. Each is stored as a string.
type Notes struct {
	// CreatedBy is the token of the apply that created the guest. It outlives the creation marker.
	CreatedBy string `json:"token,omitempty"`
	// KnownTask is the UPID of the guest's latest task. While the task log has it, the log has all that came after.
	KnownTask string `json:"task,omitempty"`
	// DefaultStorage is set by Draft.PinDefaultStorage, and cleared when the apply ends.
	DefaultStorage string `json:"default-storage,omitempty"`

	// NotBack says that the guest has not come back from a restart under max_restarts.
	NotBack flag `json:"not-back,omitempty"`

	// DestroyFailed says that a task set out to destroy the guest, and may have freed its disks.
	DestroyFailed flag `json:"destroy-failed,omitempty"`

	// CloudInitStale says that the image in a VM's cloud-init drive is older than its settings.
	CloudInitStale flag `json:"cloudinit-stale,omitempty"`
	// These describe the cloud-init drive or seed while it is between two slots or nodes.
	CloudInitStorage    string `json:"cloudinit-storage,omitempty"`
	CloudInitSlot       string `json:"cloudinit-slot,omitempty"`
	CloudInitGeneration string `json:"cloudinit-generation,omitempty"`
	// SeedStale says that a VM needs a new seed, though its digest would be the same.
	SeedStale flag `json:"seed-stale,omitempty"`
	// FormerLogin is the user and public keys that a VM had before the first edit of its seed, as JSON.
	FormerLogin string `json:"former-login,omitempty"`

	// These are the values that a container got from its OCI image.
	ImageEntrypoint  string `json:"image-entrypoint,omitempty"`
	ImageEnvironment string `json:"image-env,omitempty"`
	ImageConsoleMode string `json:"image-cmode,omitempty"`
	ImageLines       string `json:"image-lxc,omitempty"`
	// WrittenLines are the raw lines that the provider has given a container.
	WrittenLines string `json:"written-lxc,omitempty"`
}

// flag is a boolean that is stored as "1" or "0".
type flag bool

func (f flag) MarshalText() ([]byte, error) { return []byte(option.Of(bool(f)).Text()), nil }

func (f *flag) UnmarshalText(text []byte) error {
	*f = string(text) == "1"
	return nil
}

// Disk is what the last apply knew of a named volume.
type Disk struct {
	// Drive is its drive string when it was last attached, and Boots says that it was the boot disk then.
	Drive string `json:"drive,omitempty"`
	Boots bool   `json:"boots,omitempty"`
	// Delete is on_remove = "delete".
	Delete bool `json:"delete,omitempty"`
	// Size, Attached and From are size, volume and moved_from as they were written.
	Size     option.Size  `json:"size,omitempty"`
	Attached pve.VolumeID `json:"attached,omitempty"`
	From     string       `json:"from,omitempty"`
	// Exchanged says that somebody has put another volume in the place of Attached.
	Exchanged bool `json:"exchanged,omitempty"`
}

func (d Disk) volume() pve.VolumeID { return VolumeOf(d.Drive) }

// TempVolume is a volume or file on a node.
type TempVolume struct {
	Node   string       `json:"node"`
	Volume pve.VolumeID `json:"volume"`
}

func (r Record) clone() Record {
	r.Moving, r.RestoreAfter, r.CloneSource = r.Moving.Clone(), cloneMap(r.RestoreAfter), maps.Clone(r.CloneSource)
	r.Disks, r.Former = cloneMap(r.Disks), cloneMap(r.Former)
	r.Fingerprints, r.Written, r.OwnPendingKeys = slices.Clone(r.Fingerprints), slices.Clone(r.Written), slices.Clone(r.OwnPendingKeys)
	r.DeleteAfterDetach, r.TempVolumes, r.HeldBySnapshot = slices.Clone(r.DeleteAfterDetach), slices.Clone(r.TempVolumes), slices.Clone(r.HeldBySnapshot)
	return r
}

func cloneMap[K comparable, V any](m map[K]V) map[K]V {
	clone := make(map[K]V, len(m))
	maps.Copy(clone, m)
	return clone
}

// AddTempVolume notes a volume or file for removal.
func (r *Record) AddTempVolume(node string, volume pve.VolumeID) {
	r.TempVolumes = include(r.TempVolumes, TempVolume{node, volume})
}

// matches reports whether a config has one of the recorded fingerprints.
func (r *Record) matches(kind Kind, config option.Config) bool {
	return pve.SameGuest(pve.Fingerprints(kind.Traits().Type, config), r.Fingerprints)
}

// update brings the record up to date with a new reading of its guest.
func (r *Record) update(kind Kind, now Observed) {
	before := r.Seen
	now.Current.Put(KeyImageEnvironment, r.Notes.ImageEnvironment)
	now.Current.Put(KeyImageLines, r.Notes.ImageLines)
	r.Seen, r.changingFingerprints = now, false
	effective, typ := now.Effective(), kind.Traits().Type
	if now.Restarting && !now.Running() {
		r.RestoreAfter = cloneMap(r.RestoreAfter)
		r.RestoreAfter[KeyRunning] = "1"
	}
	r.Fingerprints = slices.Compact(slices.Sorted(slices.Values(append(pve.Fingerprints(typ, now.Current), pve.Fingerprints(typ, effective)...))))
	r.followBoot(kind, before)
	r.OwnPendingKeys = slices.DeleteFunc(r.OwnPendingKeys, func(key string) bool {
		return !now.IsPending(key) && (r.Booted == nil || r.Booted[key] == now.Current[key])
	})
	maps.DeleteFunc(r.Moving, func(key, drive string) bool { return VolumeOf(effective[key]) == VolumeOf(drive) })
	for key, disk := range r.Disks {
		if _, moving := r.Moving[key]; !moving && kind.Traits().layout.holdsData(effective, key) {
			disk.Exchanged = disk.Attached != "" && (disk.Exchanged || isExchanged(kind.Traits(), before, now, disk.volume(), VolumeOf(effective[key])))
			disk.Drive, disk.Boots = effective[key], key == kind.BootDisk(effective) || disk.Boots && r.RestoreAfter.HasBootOrder()
			r.Disks[key] = disk
		}
	}
}

// applied returns the record at the end of an apply. written is the configuration
// without what ignore_changes put into it, which no deleted line should reset.
func (r Record) applied(d *Delta, written option.Value) Record {
	r.Managed, r.HasAllLines, r.Applied, r.CreationToken = true, true, digests(d.traits.Rows, d.Want), ""
	r.Written = slices.DeleteFunc(slices.Clone(d.attributes.written), func(path string) bool { return written.Get(strings.Split(path, ".")...).IsNull() })
	r.RestoreAfter, r.RefusedLive, r.Notes.DefaultStorage = nil, nil, ""
	r.Disks = map[string]Disk{}
	for _, device := range d.traits.layout.named(d.Want) {
		if want := d.Want.Get(device.Path...); device.hasVolume() {
			r.Disks[device.Key] = Disk{
				Drive: d.Target[device.Key], Boots: device.Key == d.Kind.BootDisk(d.Target), Delete: deletesOnRemove(want), Size: want.Get("size").Size(),
				Attached: pve.VolumeID(want.Get("volume").Text()), From: want.Get("moved_from").Text(),
			}
		}
	}
	// A device that later takes the slot of an inherited one is not inherited.
	maps.DeleteFunc(r.CloneSource, func(key, _ string) bool {
		_, present := d.Target[key]
		return !present && slices.ContainsFunc(d.traits.layout.candidates(key), func(c Device) bool { return !c.Row.Spec.MayBeEmpty })
	})
	return r
}

// digests returns the value of Record.Applied. Secrets are left out, as a digest would allow guessing them.
func digests(rows option.Rows, want option.Value) map[string]string {
	texts := map[string]string{}
	if want.HasUnknown() { // A write-only value that is not known must not make its block count as changed.
		want = rows.Omit(want, func(row *option.Option) bool { return row.Spec.WriteOnly })
	}
	eachValue(rows, want, nil, func(row *option.Option, path option.Path, v option.Value) {
		// A default that is spelled out plans nothing, and so is never recorded.
		if row.Spec.Sensitive || v.IsNull() || !row.IsGroup() && row.Same(v, option.Null()) {
			return
		}
		text := strconv.Quote(path.String())
		if !row.IsGroup() {
			text += strconv.Quote(row.Meaning(v))
		}
		if v.HasUnknown() {
			text += option.Unknown().PlannedText()
		}
		texts[""] += text
		if row.Spec.Trigger != "" {
			texts[row.Spec.Trigger] += text
		}
	})
	for word, text := range texts {
		texts[word] = digest(text)
	}
	return texts
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

// include appends the items that the list lacks. It never writes into the array of the list that it was given.
func include[T comparable](list []T, items ...T) []T {
	list = slices.Clip(list)
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
