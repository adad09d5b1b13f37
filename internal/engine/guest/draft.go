package guest

import (
	"cmp"
	"slices"

	"terraform.local/pve/proxmox/internal/option"
)

// Draft is the target while it is being built, and all that a Kind can see of Diff. A Kind edits
// Target, reports through the Reporter, and asks for steps with the methods of this file.
type Draft struct {
	Comparison
	Reporter
	// Record is a copy of the input's. Edits of it become part of Delta.Record.
	Record Record
	// Renamed maps the old key of each disk that begins to change its slot to the new one.
	Renamed map[string]string
	// Former has the old value of each key that a killed apply of this configuration may have written.
	Former option.Config
	// Changed has the old value of each key that anybody has changed since the last apply.
	Changed option.Config
	// ResumesMove says that such an apply has taken a disk of Renamed out of its slot.
	ResumesMove bool

	requests   requests
	attributes attributes
}

// RestoreAfter saves the target's value of a key, so that it is written again if a step disturbs it.
func (d *Draft) RestoreAfter(key string) { d.Record.RestoreAfter[key] = d.Target[key] }

// RememberFormer keeps the old value of a key for the next comparison, be that of this apply or of a later one.
func (d *Draft) RememberFormer(key, text string) { d.Record.Former = option.Config{key: text} }

// WriteAfter holds a key back until the guest no longer has what is under vacated. That may be the same key.
func (d *Draft) WriteAfter(key, vacated string) { d.requests.blockers.add(d.Current, key, vacated) }

// WriteFirst has a key take another value on the way to its target.
func (d *Draft) WriteFirst(key, text string) { d.requests.interim[key] = text }

// WriteLast has a key sent after all other steps.
func (d *Draft) WriteLast(key string) { d.requests.last[key] = true }

// DescribeKey says what messages call a key that no attribute stands for.
func (d *Draft) DescribeKey(key, name string) { d.requests.names[key] = name }

// RestartFor adds a reason to restart the guest, if it runs.
func (d *Draft) RestartFor(reason string) {
	d.requests.restartFor = include(d.requests.restartFor, reason)
}

// Position is a place in the order of steps.
type Position uint8

// The places at which a Kind can add steps.
const (
	First        Position = iota // before all other steps, a migration among them
	AfterWrite                   // after the options are sent, and before any restart
	WhileRunning                 // near the end, and only for a guest that runs throughout
	positions
)

// AddStep adds a step of the Kind's own.
func (d *Draft) AddStep(at Position, step Step) {
	d.requests.steps[at] = append(d.requests.steps[at], step)
}

// HasSteps reports whether the Kind has added a step at a position.
func (d *Draft) HasSteps(at Position) bool { return len(d.requests.steps[at]) > 0 }

// MarkWritten makes WasWritten true for an attribute after the apply.
func (d *Draft) MarkWritten(path option.Path) {
	d.attributes.written = append(d.attributes.written, path.String())
}

// WasWritten reports whether the last apply set an attribute, which is then reset if its line is gone.
func (d *Draft) WasWritten(path option.Path) bool {
	return slices.Contains(d.Record.Written, path.String())
}

// PinDefaultStorage returns where a new volume goes if its storage is left out. It keeps
// the answer in the record, so that the apply uses what the plan showed even if the boot disk moves.
func (d *Draft) PinDefaultStorage() option.Value {
	storage := option.OrNull(d.Record.Notes.DefaultStorage).Or(d.bootStorage())
	if storage.IsSet() && d.Phase == Existing {
		d.Record.Notes.DefaultStorage = storage.Text()
	}
	return storage
}

// bootStorage is the storage of the boot disk, or else of the first disk.
func (d *Draft) bootStorage() option.Value {
	boot := d.Kind.BootDisk(d.Base)
	for _, key := range append([]string{cmp.Or(d.Renamed[boot], boot), d.Kind.BootDisk(d.Target)}, d.Target.Keys()...) {
		if device, found := d.traits.layout.deviceAt(d.Target, key); found && device.has("size") {
			if storage := d.Want.Get(device.Path...).Get("storage").Or(d.CloneStorage()).Or(StorageOf(d.Target[key])); !storage.IsNull() {
				return storage
			}
		}
	}
	return d.CloneStorage()
}

// ReturningBootDisk returns the key into which the plan puts back the disk that the guest used to start from, or "".
func (d *Draft) ReturningBootDisk() string {
	for key, disk := range d.Record.Disks {
		if disk.Boots && VolumeOf(d.Target[key]) == disk.volume() && d.Changes(key) && d.slotOf(d.effective, disk.volume()) == "" {
			return key
		}
	}
	return ""
}
