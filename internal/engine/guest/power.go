package guest

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Switch turns a guest on and off outside of any plan, in the way that an apply does: through HA if that is in charge.
type Switch struct{ *Handle }

// SwitchOf finds a VM or container, and reads its power state.
func SwitchOf(ctx context.Context, run *contract.Run, id int) (s Switch, err error) {
	err = run.Client.ReadGuest(ctx, id, func(g pve.Guest) error {
		now, err := readStatus(ctx, run.Client, g.Path())
		seen := Observed{Current: option.Config{KeyID: strconv.Itoa(id), KeyNode: g.Node}, Uptime: now.uptime(), HA: now.underHA()}
		seen.setPower(now.Status, int(now.PID))
		s.Handle = &Handle{
			Client: run.Client, Traits: &Traits{Type: g.Type}, Record: &Record{Seen: seen}, Sent: map[string]bool{}, run: run, label: "Guest " + strconv.Itoa(id),
		}
		return err
	})
	return s, err
}

// Guest returns the guest's type, id and node.
func (s Switch) Guest() pve.Guest {
	return pve.Guest{ID: s.Record.Seen.ID(), Type: s.Traits.Type, Node: s.Record.Seen.Node()}
}

// WasRunning reports the power state that SwitchOf found.
func (s Switch) WasRunning() bool { return s.Record.Seen.Running() }

// Warnings returns those of the tasks that have run.
func (s Switch) Warnings() contract.Problems { return s.warnings }

// Start starts the guest, unless it runs.
func (s Switch) Start(ctx context.Context) error {
	return whenUnlocked(ctx, func() error { return startStep{}.Run(ctx, s.Handle) })
}

// Shutdown asks the guest to power off. If it takes longer than timeout, hard cuts its power, and otherwise it runs on.
func (s Switch) Shutdown(ctx context.Context, timeout time.Duration, hard bool) error {
	return whenUnlocked(ctx, func() error { return shutdownStep{Timeout: timeout, Hard: hard}.await(ctx, s.Handle) })
}

// RollBack returns the guest to a snapshot. It is off afterwards, unless the snapshot has its memory.
func (s Switch) RollBack(ctx context.Context, snapshot string) error {
	return whenUnlocked(ctx, func() error { return s.task(ctx, http.MethodPost, nil, "snapshot", snapshot, "rollback") })
}

// whenUnlocked waits out others' work on the guest. A rollback that broke off keeps its lock for good.
func whenUnlocked(ctx context.Context, try func() error) error {
	return pve.Retry(ctx, func(err error) bool {
		failure, ok := errors.AsType[*pve.Error](err)
		return ok && pve.Contended(err) && failure.Lock != "rollback"
	}, try)
}
