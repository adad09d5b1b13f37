package object

import (
	"context"
	"errors"
	"slices"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// lastsInto reports whether a replacement keeps the object.
func (r *Resource) lastsInto(state, successor option.Value) bool {
	return r.Lasting && !state.IsNull() && !successor.IsNull() && r.ID(state).Equal(r.ID(successor))
}

// takesUp reports whether a change is a creation that edits the object, should that be there.
func (r *Resource) takesUp(change contract.Change) bool { return r.Lasting && change.Prior.IsNull() }

// withUnwrittenUnknown plans an object that is taken up, and so keeps what the configuration leaves out.
func (r *Resource) withUnwrittenUnknown(planned, config option.Value) option.Value {
	for _, f := range r.fields(config) {
		if r.resettable(f) && !r.Authoritative && config.Get(f.Path...).IsNull() {
			planned = planned.With(option.Unknown(), f.Path...)
		}
	}
	return planned
}

// handOver stands in for a destruction. It resets the managed attributes that the successor leaves out.
func (h handler) handOver(ctx context.Context, req *request) error {
	planned := req.Prior
	for _, f := range h.fields(planned) {
		if slices.Contains(req.Private.Managed, f.Path.String()) && req.Successor.Get(f.Path...).IsNull() {
			planned = planned.With(initial(f.Row), f.Path...)
		}
	}
	_, err := h.update(ctx, ClusterOf(req.Run), contract.Change{Prior: req.Prior, Planned: planned})
	if errors.Is(err, pve.ErrGone) {
		return nil
	}
	if err == nil {
		req.HandOver(h.Name, h.ID(req.Prior).Text())
	}
	return err
}
