package file

import (
	"context"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

var usage = &contract.Usage{
	GoesFirst: true,
	Way:       "take it out of their drives and options, or apply keep_on_destroy = true",
	Users: func(ctx context.Context, run *contract.Run, state, successor option.Value) ([]contract.User, error) {
		files, m := managerOf(run), model{state}
		if m.Get("keep_on_destroy").Bool() || files.succeeds(ctx, model{successor}, m.target()) {
			return nil, nil
		}
		users, err := files.users(ctx, m.target())
		if users == nil || err != nil {
			return nil, err
		}
		// A file that was never stored, or is gone, is no loss to them.
		if _, exists, err := files.Stat(ctx, m.target()); err == nil && !exists {
			return nil, nil
		}
		return users, nil
	},
	Outlives: func(ctx context.Context, run *contract.Run, state option.Value) bool {
		cluster, _ := run.Client.Resources(ctx)
		return state.Get("keep_on_destroy").Bool() || len(cluster.Nodes) > 1 && !managerOf(run).Shared(ctx, model{state}.target())
	},
}

// users lists the guests that need a file. An image or a template is needed only to create one.
func (m *Manager) users(ctx context.Context, t Target) ([]contract.User, error) {
	if t.Content != pve.ContentISO && t.Content != pve.ContentSnippets {
		return nil, nil
	}
	if m.Shared(ctx, t) {
		t.Node = ""
	}
	return contract.GuestUsers(m.client.GuestsUsing(ctx, t.Node, pve.WithVolume(t.ID())))
}

// succeeds reports whether a configuration or a plan, which may be null, is known to store its file at the target.
func (m *Manager) succeeds(ctx context.Context, next model, t Target) bool {
	if next.IsNull() || !next.Get("node").IsSet() {
		return false
	}
	if !next.Get("id").IsSet() {
		named, _ := next.resolve(ctx, next.contentType()) // The creation reports a name that will not do.
		next.setTarget(named)
	}
	return next.Get("id").IsSet() && m.key(ctx, next.target()) == m.key(ctx, t)
}
