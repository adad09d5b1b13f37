package engine_test

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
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

// An edit is a step that sets an attribute, a migration, or else an edit of a disk.
type edit struct {
	set step
	// nodesOn is 1 for the node after the guest's, and 2 for the one after that.
	nodesOn int
	disk    diskEdit
}

// A diskEdit adds a disk if its slot has no entry, and otherwise makes its change.
type diskEdit struct {
	slot    string
	newDisk string
	change  diskChange
	// prefersEntry takes another slot, if that has an entry and this one has none.
	prefersEntry bool
	// The rest are the particulars of each change.
	otherSlot, storage, format, flag, flagValue string
	growthMiB                                   int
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

// A scope bounds what scripts may ask of a cluster.
type scope struct {
	// unit is the size of the smallest disk.
	unit option.Size
	// A script has minRounds or more. With a maxRounds of -1 it has six on average.
	minRounds, maxRounds int
	// leftOut matches the edits that are not drawn.
	leftOut func(step) bool
}

var anyScript = scope{unit: option.GiB, minRounds: 1, maxRounds: -1, leftOut: func(step) bool { return false }}

// draw gives rounds of about two edits. Two in five have a change by hand, and one in three also changes the node.
func (s scope) draw(t *rapid.T) script {
	kind := oneOf(t, "vm", "vm", "container")
	start := step{verbClone, kind, s.drawDisk(t, kind)}
	if start.verb = oneOf(t, verbCreate, verbCreate, verbClone); start.verb == verbCreate {
		start.value = ""
	}
	byHand := rapid.Custom(func(t *rapid.T) step { return s.drawChangeByHand(t, kind) })
	edits := rapid.Custom(func(t *rapid.T) edit { return s.drawEdit(t, kind) }).Filter(func(e edit) bool { return !s.leftOut(e.set) })
	rounds := rapid.Custom(func(t *rapid.T) round {
		r := round{rapid.SliceOfN(byHand, 0, 1).Draw(t, "by hand"), rapid.SliceOfN(edits, 1, 4).Draw(t, "edits")}
		if oneOf(t, false, false, true) {
			r.edits = append(s.drawMigration(t, kind), r.edits...)
		}
		return r
	})
	return script{start, rapid.SliceOfN(rounds, s.minRounds, s.maxRounds).Draw(t, "rounds")}
}

// drawMigration changes the node, and mostly with it the power or a disk that the guest has.
func (s scope) drawMigration(t *rapid.T, kind string) []edit {
	disk := s.drawDiskEdit(t, kind)
	disk.change, disk.prefersEntry = oneOf(t, changeStorage, changeStorage, changeStorage, changeSize, removeDisk), true
	power := edit{set: step{verbSet, "running", oneOf(t, "true", "false")}}
	return append([]edit{{nodesOn: oneOf(t, 1, 2)}}, oneOf(t, nil, []edit{{disk: disk}}, []edit{{disk: disk}}, []edit{power}, []edit{power, {disk: disk}})...)
}

func (s scope) drawChangeByHand(t *rapid.T, kind string) step {
	name, slot := oneOf(t, slices.Sorted(maps.Keys(changesByHand(pvesim.Guest{}, "", "", nodes)))...), oneOf(t, diskSlots[kind]...)
	return step{verbByHand, name, map[string]string{"grow": slot + " " + s.unit.String(), "detach": slot}[name]}
}

func (s scope) drawEdit(t *rapid.T, kind string) edit {
	own := vmEdits
	if kind == "container" {
		own = append([][]string{{"root_disk.size", s.size(2), s.size(3)}}, containerEdits...)
	}
	if oneOf(t, true, false) {
		attribute := oneOf(t, oneOf(t, commonEdits, own)...)
		return edit{set: step{verbSet, attribute[0], oneOf(t, slices.Concat(attribute[1:], []string{"null"})...)}}
	}
	return edit{disk: s.drawDiskEdit(t, kind)}
}

func (s scope) drawDiskEdit(t *rapid.T, kind string) diskEdit {
	e := diskEdit{
		slot:      oneOf(t, diskSlots[kind]...),
		newDisk:   s.drawDisk(t, kind),
		change:    oneOf(t, removeDisk, changeSlot, changeSlot, changeSize, changeSize, changeStorage, changeFlag, changeFlag),
		otherSlot: oneOf(t, diskSlots[kind]...),
		storage:   drawStorage(t),
		flag:      oneOf(t, map[string]string{"vm": "discard", "container": "read_only"}[kind], "backup"),
		flagValue: oneOf(t, "true", "false", "null"),
		growthMiB: oneOf(t, 0, 1, 2, 3, 4, -1) * int(s.unit/option.MiB) / 2,
	}
	e.format = drawFormat(t, kind, e.storage)
	return e
}

func (s scope) size(units option.Size) string { return strconv.Quote((units * s.unit).String()) }

func drawStorage(t *rapid.T) string { return oneOf(t, `"local-lvm"`, `"data"`, `"shared"`) }

func drawFormat(t *rapid.T, kind, storage string) string {
	if kind != "vm" || storage == `"local-lvm"` {
		return "null"
	}
	return oneOf(t, "null", "null", `"raw"`, `"qcow2"`)
}

// mountPath is replaced as a mount is added, so that no two have the same path.
const mountPath = "/mnt/data"

func (s scope) drawDisk(t *rapid.T, kind string) string {
	storage, extra := drawStorage(t), oneOf(t, "", "", `, on_remove = "delete"`)
	if format := drawFormat(t, kind, storage); format != "null" {
		extra += ", format = " + format
	}
	if kind == "vm" {
		extra += oneOf(t, "", "", "", ", import_from = "+image)
	} else {
		extra += fmt.Sprintf(", path = %q", mountPath)
	}
	return fmt.Sprintf(`{ storage = %s, size = %s%s }`, storage, s.size(oneOf[option.Size](t, 1, 2, 3)), extra)
}

// Each edit is an attribute and its values.
var (
	commonEdits = [][]string{
		{"cores", "1", "2"}, {"memory", "136", "144"}, {"description", `"a"`, `"b\n"`}, {"tags", `["a"]`, `["B", "a"]`}, {"name", `"a"`, `"b"`},
		{"running", "true", "false"}, {"allow_restart", "true", "false"}, {"protection", "true", "false", "false"}, {"pool", `"one"`, `""`},
		{"node", `"pve"`, `"pve2"`, `"pve3"`}, {"nics.net1", `{ bridge = "vmbr1" }`, `{ bridge = "vmbr0", mtu = 1400 }`}, {"nics.net0.vlan", "10", "20"},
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
		{"root_disk.storage", `"data"`, `"local-lvm"`},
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
			for _, next := range edit.steps(p) {
				p.do(next)
			}
		}
		p.apply()
	}
}

// steps returns what the edit means for the guest as it is now.
func (e edit) steps(p *player) sequence {
	switch {
	case e.set.verb != "":
		return sequence{e.set}
	case e.nodesOn > 0:
		return sequence{{verbSet, "node", strconv.Quote(p.nodesFrom(p.r.Server())[e.nodesOn])}}
	}
	return e.disk.steps(p)
}

func (e diskEdit) steps(p *player) sequence {
	disks := p.r.Config.Get(p.diskMap())
	if entries := disks.Names(); e.prefersEntry && len(entries) > 0 && disks.Get(e.slot).IsNull() {
		e.slot = entries[slices.Index(diskSlots[p.played[0].subject], e.slot)%len(entries)]
	}
	set := func(attribute, value string) sequence {
		return sequence{{verbSet, p.diskMap() + "." + e.slot + attribute, value}}
	}
	entry := disks.Get(e.slot)
	switch {
	case p.hasEdited(e.slot), e.prefersEntry && e.change == removeDisk && e.slot == p.bootDisk():
		return nil
	case entry.IsNull() && p.want.inSlot[e.slot] != "":
		return set("", "{}")
	case entry.IsNull():
		return set("", strings.Replace(e.newDisk, mountPath, fmt.Sprint(mountPath, len(p.played)), 1))
	case e.change == removeDisk:
		return set("", "null")
	case e.change == changeSlot && e.otherSlot != e.slot:
		if !p.canMove(e.slot, e.otherSlot) {
			return nil
		}
		return sequence{{verbMove, e.slot, e.otherSlot}}
	case e.change == changeStorage && e.format == "null" && entry.Get("format").IsNull():
		return set(".storage", e.storage)
	case e.change == changeStorage:
		return append(set(".storage", e.storage), set(".format", e.format)...)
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
