package guest

import (
	"context"
	"errors"
	"fmt"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/pve"
)

// A whole reading of a guest takes two requests, for its config and its power. Around a write, an apply can do with one.

// read brings the record up to date before a comparison.
func (j *job) read(ctx context.Context) error {
	seen := j.h.Record.Seen
	if j.outcomeUnknown {
		// If the node is gone, reading the guest says so, or finds it elsewhere.
		if err := j.m.client.WaitIdle(ctx, seen.Node(), seen.ID()); err != nil && !errors.Is(err, pve.ErrUnreachable) {
			return err
		}
		j.outcomeUnknown = false
	}
	if !j.powerHolds {
		return j.m.reread(ctx, j.h)
	}
	return j.m.rereadWith(ctx, j.h, func() (Observed, error) {
		now, err := j.m.readConfig(ctx, seen.Node(), seen.ID(), seen)
		if err == nil {
			now.Current[KeyRunning], now.Process, now.Uptime, now.HA = seen.Current[KeyRunning], seen.Process, seen.Uptime, seen.HA
			now.Current.Put(KeyPool, seen.Current[KeyPool])
		}
		return now, err
	})
}

// keepsPower reports whether a step that has succeeded leaves no reason to ask about the guest's power again.
// A write starts and stops nothing, but a guest may go down during one that takes a task.
func (j *job) keepsPower(step Step) bool {
	write, isWrite := step.(Write)
	return isWrite && !j.starting && !(j.h.Record.Seen.Running() && write.takesTask(j.h)) && isSafeAtAnyPower(firstOf(j.delta.Steps[1:]))
}

// isSafeAtAnyPower holds for the end of an apply, and for a start, which does no harm to a guest that runs.
func isSafeAtAnyPower(next Step) bool { return next == nil || next == startStep{} }

func firstOf(steps []Step) Step {
	if len(steps) == 0 {
		return nil
	}
	return steps[0]
}

// writeAsPlanned begins an update on the config that its plan was made on, since the digest makes Proxmox refuse
// the write if that has changed. It reports false, with the job as it was, if the guest must be read first.
func (j *job) writeAsPlanned(ctx context.Context) (sent bool, err error) {
	// Its process proves that it is the same guest. A stopped one has none, so its config must tell.
	if j.h.Record.Seen.Process.PID == 0 || !j.beginsWithWrite() || !j.runsAsPlanned(ctx) {
		return false, nil
	}
	before, record := *j, j.h.Record.clone()
	if j.compare(ctx) == nil {
		if write, isWrite := firstOf(j.delta.Steps).(Write); isWrite {
			if err := j.run(ctx, write); !errors.Is(err, pve.ErrDigestMismatch) {
				return true, contract.Failed(fmt.Sprintf("%s: cannot %s", j.h.label, write), err)
			}
		}
	}
	*j, *j.h.Record = before, record
	return false, nil
}

// beginsWithWrite reports whether the plan's first step is a write that needs no preparation, and leaves the guest recognisable.
func (j *job) beginsWithWrite() bool {
	in := j.in
	if in.Record = *j.h.Record; in.Record.Seen.Digest == "" || in.Record.Seen.Node() != in.targetNode() {
		return false
	}
	d := Diff(in)
	write, isWrite := firstOf(d.Steps).(Write)
	return isWrite && len(write.madeVolumes(j.h.Traits)) == 0 && in.Record.matches(j.m.Kind, d.Target)
}

// runsAsPlanned reports whether the guest still has the process and the HA entry that the plan saw, and no lock.
func (j *job) runsAsPlanned(ctx context.Context) bool {
	seen := j.h.Record.Seen
	now, err := j.m.readStatus(ctx, seen.Node(), seen.ID())
	return err == nil && now.Lock == "" && now.running() && int(now.PID) == seen.Process.PID && now.underHA() == seen.HA
}
