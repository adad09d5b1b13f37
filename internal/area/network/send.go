package network

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/pve"
)

// send stages one edit: a creation if it has no Have, and a removal if it has no Want. It repeats a request that got no
// reply, and lets one that is under way finish after an interruption, so that the caller knows what is staged.
func send(ctx context.Context, c *object.Cluster, endpoint object.Store, edit object.Edit) error {
	cleanup, cancel := pve.CleanupContext(ctx)
	defer cancel()
	mayHaveRun := false
	err := pve.Retry(ctx, pve.RetryPolicy(), func() (err error) {
		var done error
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case edit.Have == nil:
			_, err = endpoint.Create(cleanup, c, edit)
			done = pve.ErrAlreadyExists
		case edit.Want == nil:
			err, done = endpoint.Delete(cleanup, c, edit), pve.ErrNotFound
		default:
			err = endpoint.Update(cleanup, c, edit)
		}
		if mayHaveRun && errors.Is(err, done) {
			return nil
		}
		mayHaveRun = mayHaveRun || errors.Is(err, pve.ErrOutcomeUnknown)
		return err
	})
	if err != nil && mayHaveRun && !errors.Is(err, pve.ErrOutcomeUnknown) {
		return fmt.Errorf("%w (an earlier try: %w)", err, pve.ErrOutcomeUnknown)
	}
	return err
}

// startReload starts the task that applies all that is staged, once check has found only this run's edits there.
// A second reload does no harm, so a request that got no reply is checked and sent again.
func startReload(ctx context.Context, c *object.Cluster, path string, check func(again bool) error) (task pve.UPID, err error) {
	cleanup, cancel := pve.CleanupContext(ctx)
	defer cancel()
	again := false
	err = pve.Retry(ctx, pve.RetryPolicy(), func() (err error) {
		if err = check(again); err == nil {
			again = true
			task, err = c.Start(cleanup, http.MethodPut, path, nil)
		}
		return err
	})
	return task, err
}
