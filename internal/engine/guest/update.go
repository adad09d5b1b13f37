package guest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// update reconciles a guest that is in state, as its plan left it in private state.
func (m Manager) update(ctx context.Context, change contract.Change, saved private) (Result, error) {
	traits := m.Kind.Traits()
	m.applying = true
	record, err := m.ensureSeen(ctx, change.Prior, saved.clone(), "cannot read it")
	want := withSecrets(traits.Rows, saved.Want.Or(change.Config), change.Planned, change.Config)
	j := &job{
		m: m, h: m.handle(&record, traits.LabelOf(change.Planned)), permitted: saved.Permitted, unread: true,
		in: Input{Kind: m.Kind, Want: want, Prior: change.Prior, Nonce: rand.Text()},
	}
	defer m.releaseVolumes(j.in.Nonce)
	if err == nil {
		err = j.reconcile(ctx)
	}
	if s, found := m.leftBehind(record.Seen); found && err == nil {
		err = m.restoreJobs(ctx, j.h, s, !want.Get("running").IsNull())
	}
	switch {
	case err == nil:
		return j.finish(ctx, change.Config, change.Planned), nil
	case !j.wrote:
		return Result{State: change.Prior, Record: saved.Record, Warnings: j.h.warnings}, err
	}
	j.cleanUp(ctx)
	record.Written = include(record.Written, j.delta.attributes.written...)
	model := change.Prior
	if record.Managed {
		model = modelAfterFailure(traits, change.Prior, change.Planned.Fill(option.Null()))
	}
	return Result{State: stateOf(m.Kind, model, record), Record: record, Warnings: j.h.warnings}, err
}

// job is one guest's apply.
type job struct {
	m     Manager
	h     *Handle
	in    Input
	delta Delta
	// permitted are the actions that the plan listed.
	permitted []ActionKey

	checked, wrote, marked bool
	// unread says that the record still holds the plan's reading, and powerHolds that the next reading can leave out the power.
	unread, powerHolds bool
	// outcomeUnknown says that the last step may still be running on the node.
	outcomeUnknown bool
	// restarting says that the job holds one of the max_restarts places, and starting that it has yet to wait for the guest.
	restarting, starting, awaited bool
	// wentDown says that the guest has been asked to shut down.
	wentDown bool
	done     map[string]int
}

// reconcile runs one step after another, reading the guest and comparing anew
// before each. So a step never rests on a guess, and a failed one is simply planned again.
func (j *job) reconcile(ctx context.Context) error {
	j.done = map[string]int{}
	defer j.releaseRestart()
	again := pve.RetryPolicy()
	for finished := false; !finished; {
		var blocked error
		err := pve.Retry(ctx, again, func() (err error) {
			if finished, err = j.advance(ctx); pve.Contended(err) {
				blocked = err
			}
			return err
		})
		if err != nil && blocked != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = errors.Join(blocked, ctx.Err()) // Whichever request was cut short, the lock is the cause.
		}
		if err != nil && j.isRolling() && (j.wentDown || j.awaited) {
			j.noteReturn(false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (j *job) advance(ctx context.Context) (finished bool, err error) {
	if j.unread {
		j.unread = false
		if sent, err := j.writeAsPlanned(ctx); sent {
			return false, err
		}
	}
	err = j.read(ctx)
	withoutPower := j.powerHolds
	if j.powerHolds = false; err != nil {
		return false, contract.Failed(j.h.label+": cannot read it", err)
	}
	if j.starting && j.h.Record.Seen.Running() {
		j.starting, j.awaited, j.in.NoRestart = false, true, true
		if err := j.m.await(ctx, j.h, j.in.Want, j.isRolling()); err != nil {
			return false, err
		}
		j.noteReturn(true)
		j.releaseRestart()
	}
	if err := j.compare(ctx); err != nil {
		return false, err
	}
	step := firstOf(j.delta.Steps)
	if withoutPower && !isSafeAtAnyPower(step) {
		return false, nil // The write has left more to do than was foreseen, so the guest is read in whole.
	}
	if step == nil && j.delta.Power == PowerBlocked || j.repeatsRefusal(step) {
		return false, j.needsGuestOff()
	}
	if step == nil {
		if j.wrote && !j.awaited && j.in.Phase == Existing {
			j.m.refreshLeases(ctx, j.h)
		}
		return true, nil
	}
	return false, contract.Failed(fmt.Sprintf("%s: cannot %s", j.h.label, step), j.run(ctx, step))
}

// compare makes the next delta, and refuses one that the plan did not announce.
func (j *job) compare(ctx context.Context) error {
	j.in.Record, j.in.Sent = *j.h.Record, j.h.Sent
	if option.HasUnknown(j.in.targetNode()) {
		node, problems := j.m.chooseNewNode(ctx, j.in, false)
		if node == "" {
			return problems.Blocking()
		}
		j.in.Node = node
	}
	d := j.m.diff(ctx, j.in)
	if d.Power.restarts() && d.Phase == Existing && !slices.Contains(j.permitted, ActionKey{Kind: ActionRestart}) {
		j.in.NoRestart = true
		d = j.m.diff(ctx, j.in)
	}
	problems := d.Problems.Blocking()
	for _, action := range d.Actions {
		if !slices.Contains(j.permitted, action.Key) {
			problems.Add(contract.Problem{Severity: contract.Error, Summary: j.h.label + " has changed since the plan",
				Detail: fmt.Sprintf("It would now take a step that the plan did not list: %q. Plan again.", action.Text)})
		}
	}
	if !j.checked && j.in.Phase == Existing && len(problems) == 0 && d.needsPreflight() {
		problems = j.m.preflight(ctx, d, false).Blocking()
	}
	if len(problems) > 0 {
		return problems
	}
	j.checked, j.delta, *j.h.Record = true, d, d.Record
	return nil
}

// maxRepeats is how often a step may succeed without bringing the guest closer.
const maxRepeats = 2

func (j *job) run(ctx context.Context, step Step) error {
	if j.done[step.String()] > maxRepeats {
		return j.stalled(step)
	}
	switch step := step.(type) {
	case shutdownStep:
		if step.Restart && !j.restarting && j.m.restarts != nil {
			// The wait for a place can be long, so the guest is read again before it goes down.
			return j.takePlace(ctx)
		}
		if step.Restart && j.in.Phase == Existing && !j.h.Record.Seen.Restarting && !j.marked {
			j.wrote = true
			err := markRestart(ctx, j.h)
			j.marked = err == nil
			return err
		}
		j.wentDown = true
	case startStep:
		j.starting = true
	}
	j.wrote = true
	j.h.Record.changingFingerprints = !j.h.Record.matches(j.m.Kind, j.delta.Target)
	if write, _ := step.(Write); j.in.Phase == Creating && slices.Contains(write.keys(), KeyDescription) {
		j.m.noteFinished(j.in.Want, j.h.Record.Seen, j.in.Nonce)
	}
	var err error
	if write, isWrite := step.(Write); isWrite {
		err = j.m.withImportable(ctx, j.h, j.h.Record.Seen.Node(), write.Set, func(set option.Config) error {
			write.Set = set
			return write.Run(ctx, j.h)
		})
	} else {
		err = step.Run(ctx, j.h)
	}
	j.outcomeUnknown = errors.Is(err, pve.ErrOutcomeUnknown)
	if err == nil {
		j.done[step.String()]++
		j.powerHolds = j.keepsPower(step)
	}
	return err
}

func (j *job) stalled(step Step) error {
	if j.h.hotplugError != nil {
		return j.h.hotplugError
	}
	if write, _ := step.(Write); len(write.Set) > 0 {
		if key := write.Set.Keys()[0]; !j.in.Want.Get("extra_config", key).IsNull() {
			return fmt.Errorf("Proxmox stores %s as %q; write it that way in extra_config", key, j.delta.effective[key])
		}
	}
	return errors.New("Proxmox reports success, but the guest does not change; see whether something else changes it back")
}

func (j *job) finish(ctx context.Context, written, planned option.Value) Result {
	record := j.h.Record.applied(&j.delta, written)
	j.m.refreshExtras(ctx, &record)
	j.m.followContent(ctx, planned, &record)
	state := stateOf(j.m.Kind, planned, record)
	for _, f := range families {
		if was, is := planned.Get(f.first), state.Get(f.first); was.IsSet() && is.IsSet() && !was.Equal(is) {
			j.h.Warn("it has another address now", fmt.Sprintf("It was %s, and is now %s. Apply again to update the resources that use the address.", was.Text(), is.Text()))
		}
	}
	if j.h.hotplugError != nil {
		j.h.Warn("a change could not be made while it runs", j.h.hotplugError.Error())
	}
	warnings := j.h.warnings
	if j.in.NoRestart {
		warnings = slices.Concat(warnings, j.delta.Problems)
	}
	return Result{State: planned.Fill(state), Record: record, Warnings: warnings}
}

// cleanUp reads a guest again after a failed apply. It removes the creation marker, or starts a guest that was off for a restart.
func (j *job) cleanUp(parent context.Context) {
	ctx, cancel := pve.CleanupContext(parent)
	defer cancel()
	if j.m.reread(ctx, j.h) != nil {
		return
	}
	record := j.h.Record
	_, marked := readCreationMarker(record.Seen.Current)
	switch {
	case record.Seen.Current[KeyLock] != "" || j.outcomeUnknown:
		return
	case marked:
		// The guest is in state now, so no later creation may take it up.
		_ = Write{Delete: []string{KeyDescription}}.Run(ctx, j.h)
	case record.RestoreAfter.restarting() && !record.Seen.Running() && !j.starting:
		// It is better off running with its old options.
		if _, err := j.m.client.Start(ctx, "POST", j.h.Path("status", "start"), nil); err == nil {
			_ = j.m.client.WaitIdle(ctx, record.Seen.Node(), record.Seen.ID())
		}
	case record.Seen.Restarting && record.Seen.Running():
		_ = describe(record.Seen.Current[KeyDescription]).Run(ctx, j.h)
	default:
		return
	}
	_ = j.m.reread(ctx, j.h) // If this fails, the next refresh corrects the record.
}
