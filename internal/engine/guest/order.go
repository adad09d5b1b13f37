package guest

import (
	"slices"

	"terraform.local/pve/proxmox/internal/pve"
)

// schedule is the result of the second stage.
type schedule struct {
	steps    []Step
	power    Power
	findings Findings

	// restoreAfter has the keys to add to Record.RestoreAfter. The other lists replace the record's.
	restoreAfter                []string
	deleteAfterDetach           []pve.VolumeID
	tempVolumes, heldBySnapshot []TempVolume
}

// scheduler is the working type of the second stage. It reads the target, and changes only its own Reporter.
type scheduler struct {
	target
	Reporter
	keys []string
	// offFirst says that the guest is known to be shut down before it migrates.
	offFirst bool
}

// orderSteps turns the difference between a guest and its target into steps.
func orderSteps(t target, noRestart bool) schedule {
	s := scheduler{target: t, Reporter: Reporter{about: &t.Comparison}, keys: t.Keys()}
	out := s.order(noRestart)
	if out.power.stopsFirst() && t.Changes(KeyNode) { // The volumes of a guest that is off may need another route.
		s.Reporter, s.offFirst = Reporter{about: &t.Comparison}, true
		out = s.order(noRestart)
	}
	return out
}

func (s *scheduler) order(noRestart bool) schedule {
	out := schedule{deleteAfterDetach: s.stillToDelete()}
	var deletions []Step
	deletions, out.tempVolumes, out.heldBySnapshot = s.deleteSteps(out.deleteAfterDetach)
	migration, dropped := s.migrationWithoutOthersUnused()
	deletions = append(deletions, dropped...)
	blockers := s.blockers()
	w := s.writes(blockers, migration != nil)
	volumes := s.moveAndGrowSteps(migration)

	down := downtime{restartFor: s.restartReasons(), offFor: s.slotsToEmptyWhileOff(blockers)}
	if migration != nil && !s.migratesLive() {
		down.offFor = append(down.offFor, "migrating")
	}
	refused := s.refusedWhileRunning()
	down.offFor = slices.Concat(down.offFor, volumes.down.offFor, refused)
	down.beforeWrite = volumes.down.beforeWrite || len(refused) > 0 || migration != nil && len(down.offFor)+len(out.deleteAfterDetach) > 0
	out.power = s.choosePower(down, noRestart)

	// The order of these decides only the order of messages.
	s.reportVolumeRemoval(out.deleteAfterDetach)
	s.reportMigration(migration)
	for _, key := range s.keys {
		if isOption(key) && s.Changes(key) {
			s.requireForKey(key)
		}
	}
	s.reportPower(out.power, down)
	s.reportTemplate()
	s.requirePool()

	add := func(needed bool, steps ...Step) {
		if needed {
			out.steps = append(out.steps, steps...)
		}
	}
	add(true, s.requests.steps[First]...)
	out.restoreAfter = slices.Clone(volumes.revert)
	if out.power.restarts() {
		out.restoreAfter = append(out.restoreAfter, KeyRunning)
	}
	if s.protectionBlocks(w, volumes.revert, deletions) {
		out.restoreAfter = append(out.restoreAfter, KeyProtection)
		add(true, Write{Delete: []string{KeyProtection}})
	}
	revert, shutdown := Write{Revert: volumes.revert}, shutdownOf(s.Want, s.Target)
	shutdown.Restart = out.power.restarts()
	if out.power.stopsFirst() { // A stop makes all pending changes, so unwanted ones are taken back before it.
		revert.Revert = include(revert.Revert, slices.Concat(s.unwantedPending(w.preMigration), s.unwantedPending(w.main))...)
	}
	if s.Seen.Restarting {
		s.keepMarked(&w)
	}
	migrates := migration != nil && out.power != PowerBlocked
	add(!revert.isEmpty(), revert)
	add(out.power.stopsFirst(), shutdown)
	add(!w.preMigration.isEmpty(), w.preMigration)
	if migrates { // Deleting first spares the migration from copying those volumes.
		add(true, deletions...)
		for _, move := range migration.First {
			add(true, move)
		}
		add(true, *migration)
	}
	add(true, volumes.steps...)
	add(!w.main.isEmpty(), w.main)
	add(true, s.requests.steps[AfterWrite]...)
	add(out.power == PowerRestartLate, shutdown)
	add(!migrates, deletions...)
	add(true, s.templateSteps()...)
	add(s.Current[KeyPool] != s.Target[KeyPool] && s.Phase != NotCreated, poolStep{From: s.Current[KeyPool], To: s.Target[KeyPool]})
	add(s.IsRunning() && out.power != PowerStop && !out.power.restarts(), s.requests.steps[WhileRunning]...)
	add(out.power.starts(), startStep{})
	add(!w.last.isEmpty(), w.last)
	out.findings = s.found
	return out
}
