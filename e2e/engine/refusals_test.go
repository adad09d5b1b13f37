package engine_test

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/e2e/engine"
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

// refusalsOf returns the messages that keep a plan from being applied.
func refusalsOf(plan engine.Plan, err error) []string {
	problems, isList := errors.AsType[contract.Problems](err)
	if err != nil && !isList {
		return []string{err.Error()}
	}
	if blocking := plan.Problems.Blocking(); len(blocking) > 0 {
		problems = blocking
	}
	var refusals []string
	for _, problem := range problems {
		refusals = append(refusals, problem.Error())
	}
	return refusals
}

// rightfulRefusals are all that a sequence may meet. Each has a condition on what its message names, which
// looks only at the edits and the server: a provider that refused everything would keep every other promise.
var rightfulRefusals = []struct {
	message *regexp.Regexp
	isDue   func(p *player, named string) bool
}{
	{regexp.MustCompile(`(\w+) cannot shrink from`), (*player).shrinks},
	{regexp.MustCompile(`(\w+)\.size must be a size above zero`), func(p *player, slot string) bool {
		size, edited := p.editedSize(slot)
		return edited && (size.Text() == "0M" || strings.HasPrefix(size.Text(), "-"))
	}},
	{regexp.MustCompile(`(\w+) cannot be removed while protection is on`), func(p *player, slot string) bool {
		return p.removes(slot) && p.r.Server().Config["protection"] == "1" && p.r.Config.Get("protection").Bool()
	}},
	{regexp.MustCompile(`(\w+) is the boot disk`), func(p *player, slot string) bool {
		return p.removes(slot) && slot == p.bootDisk()
	}},
	{regexp.MustCompile(`boot_order lists (\w+), which it does not have`), func(p *player, slot string) bool {
		return p.r.Config.Get("boot_order").Has(slot) && p.want.inSlot[slot] == "" && slot != "net0" && p.r.Config.Get("disks", slot).IsNull()
	}},
	{regexp.MustCompile(`snapshot \w+ holds (\S+)\. `), (*player).freesFromSnapshot},
	{regexp.MustCompile(`\(([\w-]+):\S+\), which snapshot \w+ holds, cannot go to`), func(p *player, storage string) bool {
		return p.migrates() && len(p.r.Server().Snapshots) > 0 && storage == p.stage.localize("local-lvm")
	}},
	{regexp.MustCompile(`: (.+) needs the guest off`), (*player).needsForbiddenRestart},
	{regexp.MustCompile(`the disk of (\w+) may be in \w+ already`), func(p *player, slot string) bool {
		g := p.r.Server()
		renamed := p.volumes[slot] != engine.Volumes(g)[slot] // A live migration numbers the disks anew.
		migrated := slices.ContainsFunc(p.played, step.migratesByHand) && (renamed || p.r.Config.Get("node").Text() == g.Node)
		return migrated && slices.ContainsFunc(p.edits, func(s step) bool { return s.verb == verbMove && p.concerns(s, slot) })
	}},
}

func (p *player) expectRightful(refusals []string) {
	for _, refusal := range refusals {
		if !p.isRightful(refusal) {
			p.Fatalf("the edits give no cause for this refusal: %s\nconfiguration: %s\nserver: %v", refusal, engine.Show(p.r.Config), p.r.Server().Config)
		}
	}
}

func (p *player) isRightful(refusal string) bool {
	for _, kind := range rightfulRefusals {
		if match := kind.message.FindStringSubmatch(refusal); match != nil {
			return kind.isDue(p, match[1])
		}
	}
	return false
}

// editedSize returns the size that is written for a volume, and whether it was since the last apply.
func (p *player) editedSize(slot string) (size option.Value, edited bool) {
	for _, s := range p.edits {
		if entry := strings.TrimSuffix(s.subject, ".size"); p.volumeAt(entry) == slot {
			return p.r.Config.Get(strings.Split(entry, ".")...).Get("size"), true
		}
	}
	return option.Null(), false
}

// shrinks also holds for a new entry in a slot whose removal is pending: that takes the removal back.
func (p *player) shrinks(slot string) bool {
	size, edited := p.editedSize(slot)
	attached, _, _ := strings.Cut(p.r.Server().Config[slot], ",")
	return edited && size.IsSet() && slices.ContainsFunc(p.stage.Volumes(), func(volume pvesim.Volume) bool {
		isInSlot := volume.ID == attached || volume.Marker != "" && volume.Marker == p.had.inSlot[slot]
		return isInSlot && option.Size(volume.Size) > size.Size()
	})
}

func (p *player) removes(slot string) bool {
	return slices.ContainsFunc(p.edits, func(s step) bool { return p.volumeAt(s.subject) == slot && s.value == "null" })
}

func (p *player) migrates() bool {
	node := p.r.Config.Get("node")
	return node.IsSet() && node.Text() != p.r.Server().Node
}

// freesFromSnapshot reports whether the guest has a snapshot, and the edits may move or delete the volume.
func (p *player) freesFromSnapshot(volume string) bool {
	g := p.r.Server()
	for slot, attached := range engine.Volumes(g) {
		if attached == volume {
			return len(g.Snapshots) > 0 && slices.ContainsFunc(p.edits, func(s step) bool { return p.concerns(s, slot) })
		}
	}
	return false
}

// needsForbiddenRestart checks a list of work, such as "migrating and growing sata0". Only a VM without
// snapshots or an unused EFI disk is sure to migrate while it runs.
func (p *player) needsForbiddenRestart(work string) bool {
	g, config := p.r.Server(), p.r.Config
	for item := range strings.SplitSeq(strings.ReplaceAll(work, " and ", ", "), ", ") {
		_, slot, isOnDisk := strings.Cut(item, " ")
		isEdited := isOnDisk && slices.ContainsFunc(p.edits, func(s step) bool {
			return p.concerns(s, slot) || s.subject == "cloud_init" && g.Config[slot] != "" && !engine.HoldsData(g, slot)
		})
		migrates := item == "migrating" && p.migrates() && (g.Type == "lxc" || len(g.Snapshots) > 0 || g.Config["efidisk0"] != "" && g.Config["bios"] != "ovmf")
		if !isEdited && !migrates {
			return false
		}
	}
	return g.Running && isFalse(config.Get("allow_restart")) && !isFalse(config.Get("running"))
}

// concerns reports whether a step is about the volume in a slot.
func (p *player) concerns(s step, slot string) bool {
	path := strings.Split(s.subject, ".")
	return strings.HasPrefix(s.value+" ", slot+" ") || slices.Contains(path, slot) || p.volumeAt(path[0]) == slot
}

// bootDisk returns the first disk in the VM's boot order, with its pending changes made.
func (p *player) bootDisk() string {
	g := p.r.Server()
	boot, isPending := g.Pending["boot"]
	if !isPending {
		boot = g.Config["boot"]
	}
	for slot := range strings.SplitSeq(strings.TrimPrefix(boot, "order="), ";") {
		if p.had.inSlot[slot] != "" {
			return slot
		}
	}
	return ""
}
