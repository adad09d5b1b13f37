package guest

import (
	"cmp"
	"slices"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// order turns the difference between the guest and its target into steps.
func (d *Draft) order() {
	d.volumeRemoval()
	d.blockOccupiedSlots()
	migration := d.migration()
	revert, reshaping := d.moveAndGrowSteps(migration)
	preMigration, write, last := d.writes(migration != nil)
	deletions := d.deleteSteps()
	d.offFirst = d.offFirst || migration != nil && len(d.offFor)+len(d.Record.DeleteAfterDetach) > 0
	power := d.power()

	if d.needsUnprotecting(revert, preMigration, write, deletions) {
		d.add(true, Write{Delete: []string{KeyProtection}})
	}
	if power.offFirst { // Stopping would make the changes that are to be taken back.
		for _, key := range slices.Concat(preMigration.Revert, write.Revert) {
			revert.Revert = include(revert.Revert, key)
		}
	}
	d.add(!revert.IsEmpty(), revert)
	d.add(power.offFirst, d.shutdown(power))
	d.add(!preMigration.IsEmpty(), preMigration)
	if migration != nil && !power.stuck {
		d.Steps = append(slices.Concat(d.Steps, deletions), *migration)
		deletions = nil
	}
	d.Steps = append(d.Steps, reshaping...)
	d.add(!write.IsEmpty(), write)
	d.Steps = append(d.Steps, d.extra[AfterWrite]...)
	d.add(power.offLater, d.shutdown(power))
	d.Steps = append(d.Steps, deletions...)
	d.makeTemplate()
	d.joinPool()
	if d.IsRunning() && !power.offFirst && !power.offLater {
		d.Steps = append(d.Steps, d.extra[WhileRunning]...)
	}
	d.add(d.starts, Start{})
	d.add(!last.IsEmpty(), last)
}

func (d *Draft) add(needed bool, step Step) {
	if needed {
		d.Steps = append(d.Steps, step)
	}
}

// blockOccupiedSlots makes a volume leave its slot before anything else enters
// that slot, and before it enters another: PVE would attach it twice.
func (d *Draft) blockOccupiedSlots() {
	l := d.traits.layout
	for key, drive := range d.Target {
		if !d.traits.IsDrive(key) || !d.Changes(key) {
			continue
		}
		volume := VolumeOf(drive)
		if volume != VolumeOf(d.Current[key]) && (l.holdsData(d.Current, key) || l.holdsData(d.Target, key)) {
			d.WriteAfter(key, key)
		}
		if from := d.slotOf(d.Current, volume); from != key && l.holdsData(d.Target, key) {
			d.WriteAfter(key, from)
		}
	}
	for _, key := range d.Target.Keys() {
		for _, vacated := range d.blockers[key] {
			without := d.Current.Clone()
			delete(without, vacated)
			if d.Record.Seen.IsPending(vacated) || !d.hotplugs(vacated, without) {
				d.needOff("emptying "+vacated, false)
			}
		}
	}
}

// hotplugs reports whether a running guest takes at once the device that a config has under the key, or its absence.
func (d *Draft) hotplugs(key string, config option.Config) bool {
	return d.Kind.Effect(Change{Key: key, Path: option.Path{key}, Whole: true}, d.Current, config) == AtOnce
}

// writes sorts the changed keys into those to send before a migration, the main update, and those to send last.
func (d *Draft) writes(migrating bool) (preMigration, main, last Write) {
	for _, key := range d.Keys() {
		if isPseudo(key) || key == KeyTemplate {
			continue
		}
		write := &main
		switch {
		case key == KeyProtection && d.Target[key] == "1", key == KeyDescription && d.Phase == Creating, d.last[key]:
			write = &last
		case migrating && (d.Kind.NodeBinding(key, d.effective[key]) != None || d.shiftsVolume(key)):
			write = &preMigration
		}
		if d.Changes(key) {
			d.requireForKey(key)
		}
		d.send(write, key)
		if d.isOurs(key) {
			for _, change := range d.pendingChanges(key) {
				d.RestartFor(cmp.Or(d.names[key], change.Path.String()))
			}
		}
	}
	return preMigration, main, last
}

// shiftsVolume reports whether a volume that exists leaves or enters the key. That
// is done before a migration, which can rename volumes and should not copy doomed ones.
func (d *Draft) shiftsVolume(key string) bool {
	from, to := VolumeOf(d.effective[key]), VolumeOf(d.Target[key])
	l := d.traits.layout
	return from != to && (l.holdsData(d.effective, key) || l.holdsData(d.Target, key) && !IsUnnamed(to) && d.Owns(to))
}

// send adds to a write what brings a key closer to its target.
func (d *Draft) send(write *Write, key string) {
	target, wanted := d.Target[key]
	_, present := d.effective[key]
	pending := d.Record.Seen.IsPending(key)
	switch {
	// Sending a change again makes a stopped guest apply it.
	case !d.Changes(key) && !(pending && !d.IsRunning() && d.isOurs(key) && len(d.pendingChanges(key)) > 0):
	case pending && d.traits.layout.same(key, target, d.Current[key]):
		write.Revert = append(write.Revert, key)
	case !wanted, slices.Contains(d.blockers[key], key) && (present || !d.IsRunning()):
		write.Delete = append(write.Delete, key)
	case len(d.blockers[key]) > 0, key == KeyBoot && len(d.blockers) > 0:
	default:
		write.put(key, cmp.Or(d.interim[key], target))
	}
}

// moveAndGrowSteps moves and grows volumes. PVE does that only to the entry in
// effect, and a pending one would later undo it, so that is shelved meanwhile.
func (d *Draft) moveAndGrowSteps(migration *Migrate) (revert Write, steps []Step) {
	ready := func(key, what string, live bool) bool {
		attached := VolumeOf(d.Current[key]) == VolumeOf(d.Target[key])
		if !live || !attached && (!d.Changes(key) || !d.hotplugs(key, d.Target)) {
			d.needOff(what+" "+key, attached)
		}
		if attached && d.Record.Seen.IsPending(key) {
			d.RestoreAfter(key)
			revert.Revert = include(revert.Revert, key)
		}
		return attached && (live || !d.IsRunning())
	}
	for _, move := range d.moves {
		carried := migration != nil && migration.Storages[VolumeOf(d.Target[move.Key]).Storage()] == move.Storage
		if !carried && ready(move.Key, "moving", d.traits.MovesLive(move.Key)) {
			steps = append(steps, move)
		}
	}
	for _, grow := range d.grows {
		if ready(grow.Key, "growing", true) {
			steps = append(steps, grow)
		}
	}
	return revert, steps
}

// deleteSteps frees what is doomed, and what the provider made and no longer uses.
func (d *Draft) deleteSteps() []Step {
	var steps []Step
	for _, volume := range d.Record.DeleteAfterDetach {
		if key := unusedKey(d.Current, volume); key != "" {
			steps = append(steps, Free{Key: key, Volume: volume})
		}
	}
	d.Record.TempVolumes = slices.DeleteFunc(d.Record.TempVolumes, func(temp TempVolume) bool {
		key := unusedKey(d.Current, temp.Volume)
		switch {
		case d.slotOf(d.Current, temp.Volume) != "" || d.slotOf(d.effective, temp.Volume) != "":
		case temp.Volume.FileContent() == pve.ContentISO && (d.Current[keySnapshot] != "" || slices.Contains(d.Record.HeldBySnapshot, temp)):
			d.Record.HeldBySnapshot = include(d.Record.HeldBySnapshot, temp)
			return true
		case key != "" || temp.Volume.FileContent() != "":
			steps = append(steps, DeleteTemp{TempVolume: temp, Key: key})
		default:
			return true
		}
		return false
	})
	return steps
}

// needsUnprotecting reports whether protection stands in the way. Removing a
// disk has been refused by now, so it is lifted only where no data is at stake.
func (d *Draft) needsUnprotecting(revert, preMigration, write Write, deletions []Step) bool {
	touched := slices.Concat(preMigration.Delete, write.Delete, preMigration.Revert, write.Revert, revert.Revert)
	if d.traits.ProtectsEdits {
		touched = slices.Concat(touched, preMigration.Set.Keys(), write.Set.Keys())
	}
	frees := slices.ContainsFunc(deletions, func(step Step) bool {
		sweep, isSweep := step.(DeleteTemp)
		return !isSweep || sweep.Key != ""
	})
	if d.Current[KeyProtection] != "1" || !frees && !slices.ContainsFunc(touched, d.traits.IsDrive) {
		return false
	}
	d.RestoreAfter(KeyProtection)
	return true
}

func (d *Draft) makeTemplate() {
	converts := IsTemplate(d.Target) && (d.Phase == NotCreated || !IsTemplate(d.Current))
	if converts || option.HasUnknown(d.Target[KeyTemplate]) {
		d.predictNewNames(d.Owns)
	}
	if option.HasUnknown(d.Target[KeyTemplate]) {
		d.Predict(func(outcome option.Config) { outcome.SetUnknown(KeyRunning) })
	}
	if converts {
		d.guardTemplate()
		d.Need(option.Path{KeyTemplate}, pve.VMAllocate)
		d.listAction("Convert to a template", "there is no way back")
		d.WarnOfUpdate(option.Path{KeyTemplate}, "will become a template", "Proxmox has no way back: a template never runs again, and its volumes are renamed.")
		d.Steps = append(d.Steps, MakeTemplate{})
		return
	}
	// PVE does not convert a disk that is imported into a template, which could then have no linked clones.
	for _, key := range d.Current.Keys() {
		volume := VolumeOf(d.Current[key])
		if IsTemplate(d.Current) && d.traits.ConfigTasks && d.traits.IsDrive(key) && d.Sent[key] && !d.Sent[converted(key)] &&
			d.Owns(volume) && !volume.IsBase() && d.Current.Props(key).Get("media") != "cdrom" {
			d.Steps = append(d.Steps, MakeTemplate{Key: key})
		}
	}
}

func (d *Draft) joinPool() {
	from, to := d.Current[KeyPool], d.Target[KeyPool]
	if from == to {
		return
	}
	path := option.Path{"pool"}
	d.Use(path, contract.RefPool, to)
	if d.Phase != NotCreated {
		for _, pool := range slices.DeleteFunc([]string{from, to}, func(pool string) bool { return pool == "" }) {
			d.NeedOn(path, "/pool/"+pool, pve.PoolAllocate)
		}
		d.Steps = append(d.Steps, JoinPool{From: from, To: to})
	}
}
