package engine_test

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/pve/proxmox/internal/option"
)

// A script is all that rapid draws for one sequence. It is drawn before the guest exists, so that rapid can drop any
// part without changing the others. Which steps its disk edits become is settled as it is played.
type script struct {
	start  step
	rounds []round
}

// GoString keeps rapid from printing the script, which says less than the sequence that it became.
func (script) GoString() string { return "see the sequence below" }

// parts lists what the script is made of, in order.
func (s script) parts() []any {
	parts := []any{s.start.subject}
	if s.start.verb == verbClone {
		parts = append(parts, s.start)
	}
	for _, round := range s.rounds {
		for _, change := range round.byHand {
			parts = append(parts, change)
		}
		for _, edit := range round.edits {
			parts = append(parts, edit)
		}
		parts = append(parts, verbApply)
	}
	return parts
}

// isWithin reports whether the script is the other one, or what is left of it when some parts are dropped.
func (s script) isWithin(other script) bool {
	missing := s.parts()
	for _, part := range other.parts() {
		if len(missing) > 0 && missing[0] == part {
			missing = missing[1:]
		}
	}
	return len(missing) == 0
}

// A round ends in an apply.
type round struct {
	byHand []step
	edits  []edit
}

// An edit is a step that sets an attribute, or else an edit of a disk.
type edit struct {
	set  step
	disk diskEdit
}

// A diskEdit adds a disk if its slot has no entry, and otherwise makes its change.
type diskEdit struct {
	slot    string
	newDisk string
	change  diskChange
	// The rest are the particulars of each change.
	otherSlot, storage, flag, flagValue string
	growthMiB                           int
}

type diskChange int

const (
	removeDisk diskChange = iota
	changeSlot
	changeSize
	changeStorage
	changeFlag
)

// oneOf picks evenly, by tossing coins. rapid's own choices favour the first few, which would starve most edits.
func oneOf[T any](t *rapid.T, choices ...T) T {
	tosses, n := bits.Len(uint(len(choices)))+3, 0
	for range tosses {
		if n *= 2; rapid.Bool().Draw(t, "toss") {
			n++
		}
	}
	return choices[n*len(choices)>>tosses]
}

func TestOneOfPicksEvenly(t *testing.T) {
	const each = 500
	choices := strings.Split("abcdefghijkl", "")
	pick, counts := rapid.Custom(func(t *rapid.T) string { return oneOf(t, choices...) }), map[string]int{}
	for seed := range each * len(choices) {
		counts[pick.Example(seed)]++
	}
	if slices.ContainsFunc(choices, func(c string) bool { return counts[c] < each*4/5 || counts[c] > each*6/5 }) {
		t.Errorf("want about %d of each, got %v", each, counts)
	}
}

// drawScript gives six rounds on average. A round has about two edits, and one in three a change by hand.
func drawScript(t *rapid.T) script {
	kind := oneOf(t, "vm", "vm", "container")
	start := step{verbClone, kind, drawDisk(t, kind)}
	if start.verb = oneOf(t, verbCreate, verbCreate, verbClone); start.verb == verbCreate {
		start.value = ""
	}
	byHand := rapid.Custom(func(t *rapid.T) step { return drawChangeByHand(t, kind) })
	edits := rapid.Custom(func(t *rapid.T) edit { return drawEdit(t, kind) })
	rounds := rapid.Custom(func(t *rapid.T) round {
		return round{rapid.SliceOfN(byHand, 0, 1).Draw(t, "by hand"), rapid.SliceOfN(edits, 1, 4).Draw(t, "edits")}
	})
	return script{start, rapid.SliceOfN(rounds, 1, -1).Draw(t, "rounds")}
}

func drawChangeByHand(t *rapid.T, kind string) step {
	name, slot := oneOf(t, slices.Sorted(maps.Keys(changesByHand("", "")))...), oneOf(t, diskSlots[kind]...)
	if name != "grow" && name != "detach" {
		slot = ""
	}
	return step{verbByHand, name, slot}
}

func drawEdit(t *rapid.T, kind string) edit {
	own, flag := containerEdits, "read_only"
	if kind == "vm" {
		own, flag = vmEdits, "discard"
	}
	if oneOf(t, true, false) {
		attribute := oneOf(t, oneOf(t, commonEdits, own)...)
		return edit{set: step{verbSet, attribute[0], oneOf(t, slices.Concat(attribute[1:], []string{"null"})...)}}
	}
	return edit{disk: diskEdit{
		slot:      oneOf(t, diskSlots[kind]...),
		newDisk:   drawDisk(t, kind),
		change:    oneOf(t, removeDisk, changeSlot, changeSlot, changeSize, changeSize, changeStorage, changeFlag, changeFlag),
		otherSlot: oneOf(t, diskSlots[kind]...),
		storage:   drawStorage(t),
		flag:      oneOf(t, flag, "backup"),
		flagValue: oneOf(t, "true", "false", "null"),
		growthMiB: oneOf(t, 0, 512, 1024, 1536, 2048, -512),
	}}
}

func drawStorage(t *rapid.T) string { return oneOf(t, `"local-lvm"`, `"data"`, `"shared"`) }

// mountPath is replaced as a mount is added, so that no two have the same path.
const mountPath = "/mnt/data"

func drawDisk(t *rapid.T, kind string) string {
	extra := oneOf(t, "", "", `, on_remove = "delete"`)
	if kind == "vm" {
		extra += oneOf(t, "", "", "", ", import_from = "+image)
	} else {
		extra += fmt.Sprintf(", path = %q", mountPath)
	}
	return fmt.Sprintf(`{ storage = %s, size = "%dG"%s }`, drawStorage(t), oneOf(t, 1, 2, 3), extra)
}

// Each edit is an attribute and its values.
var (
	commonEdits = [][]string{
		{"cores", "2", "3"}, {"memory", "1024", "1536"}, {"description", `"a"`, `"b\n"`}, {"tags", `["a"]`, `["B", "a"]`}, {"name", `"a"`, `"b"`},
		{"running", "true", "false"}, {"allow_restart", "true", "false"}, {"protection", "true", "false", "false"}, {"pool", `"one"`, `""`},
		{"node", `"pve"`, `"pve2"`}, {"nics.net1", `{ bridge = "vmbr1" }`, `{ bridge = "vmbr0", mtu = 1400 }`}, {"nics.net0.vlan", "10", "20"},
	}
	vmEdits = [][]string{
		{"agent", "true", "false"}, {"hotplug", `["network"]`, `["disk", "network"]`}, {"cdroms.ide0", "{}", `{ file = "shared:iso/tiny.iso" }`},
		{"cdroms.scsi9", "{}"}, {"efi_disk", "{}", `{ storage = "data" }`}, {"tpm", "{}", `{ storage = "data" }`}, {"boot_order", `["net0"]`, `["scsi0", "net0"]`},
		{"cloud_init", `{ user = "a" }`, `{ password = "secret" }`, `{ slot = "scsi8" }`, `{ storage = "data" }`, `{ ip_configs = { net0 = { ipv4 = "192.0.2.9/24" } } }`},
		{"cloud_init", `{ user_data = "#!/bin/sh\n" }`, `{ user_data = "#cloud-config\n{}\n", user = "b" }`, `{ user_data = "#!/bin/sh\n", slot = "ide2" }`},
		{"serial_ports.serial0", "{}"}, {"vga", `{ type = "qxl" }`},
	}
	containerEdits = [][]string{
		{"swap", "0", "256"}, {"features", "{ nesting = true }"}, {"dns_servers", `["192.0.2.1"]`}, {"nics.net0.ipv4", `"dhcp"`, `"192.0.2.9/24"`},
		{"root_disk.storage", `"data"`, `"local-lvm"`}, {"root_disk.size", `"2G"`, `"3G"`},
	}
)

func (s script) play(p *player) {
	p.do(s.start)
	for _, round := range s.rounds {
		for _, change := range round.byHand {
			if p.canChangeByHand(change) {
				p.do(change)
			}
		}
		for _, edit := range round.edits {
			if edit.set.verb != "" {
				p.do(edit.set)
			} else if next, possible := edit.disk.step(p); possible {
				p.do(next)
			}
		}
		p.apply()
	}
}

func (p *player) canChangeByHand(change step) bool {
	// PVE itself mishandles a volume that is changed under a pending entry.
	_, isPending := p.r.Server().Pending[change.value]
	// The provider attaches a disk again only if it has an entry.
	staysDetached := change.subject == "detach" && p.r.Config.Get(p.diskMap(), change.value).IsNull()
	return !isPending && !staysDetached
}

// step returns what the edit means for the guest as it is now.
func (e diskEdit) step(p *player) (next step, possible bool) {
	path := p.diskMap() + "." + e.slot
	set := func(attribute, value string) (step, bool) { return step{verbSet, path + attribute, value}, true }
	hasEntry := p.r.Config.Get(p.diskMap(), e.slot).IsSet()
	switch {
	case p.hasEdited(e.slot):
		return step{}, false
	case !hasEntry && p.want.inSlot[e.slot] != "":
		return set("", "{}")
	case !hasEntry:
		return set("", strings.Replace(e.newDisk, mountPath, fmt.Sprint(mountPath, len(p.played)), 1))
	case e.change == removeDisk:
		return set("", "null")
	case e.change == changeSlot && e.otherSlot != e.slot:
		return step{verbMove, e.slot, e.otherSlot}, p.canMove(e.slot, e.otherSlot)
	case e.change == changeStorage:
		return set(".storage", e.storage)
	case e.change == changeFlag:
		return set("."+e.flag, e.flagValue)
	}
	size := p.r.State.Get(p.diskMap(), e.slot, "size").Size()
	return set(".size", fmt.Sprintf(`"%dM"`, int(size/option.MiB)+e.growthMiB))
}

// hasEdited reports whether a slot's entry was edited since the last apply. The player can follow only one edit of it.
func (p *player) hasEdited(slot string) bool {
	return slices.ContainsFunc(p.edits, func(s step) bool { return s.verb != verbByHand && p.concerns(s, slot) })
}

// canMove rules out a move onto a template's disk, and one whose moved_from is already written and so says nothing new.
func (p *player) canMove(from, to string) bool {
	disks := p.r.Config.Get(p.diskMap())
	isInherited := p.want.inSlot[to] != "" && disks.Get(to).IsNull()
	return !p.hasEdited(to) && !isInherited && disks.Get(to, "moved_from").Text() != from && disks.Get(from, "moved_from").Text() != to
}
