package file

import (
	"context"
	"fmt"
	"slices"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
)

// holder is a resource that has a file once the plan is applied.
type holder struct {
	// from is where its state has its file, and zero for a new resource.
	from Target
	// isNew holds if that is another file.
	isNew bool
	// origin is for messages, and key is that of its Identity.
	origin, key string
	overwrites  bool
}

// hold records a holder, in place of an earlier plan of the same resource, and returns the others.
func (m *Manager) hold(ctx context.Context, t Target, next holder) (others []holder) {
	h := m.lock(ctx, t)
	defer h.Unlock()
	others = slices.DeleteFunc(slices.Clone(h.holders), func(other holder) bool { return other.from == next.from && next.from != Target{} })
	h.holders = append(slices.Clone(others), next)
	m.passOn(ctx, t, h)
	return others
}

// giveUp records that a plan deletes the file in a state.
func (m *Manager) giveUp(ctx context.Context, state model, rec record) {
	if state.Get("keep_on_destroy").Bool() {
		return
	}
	h := m.lock(ctx, state.target())
	defer h.Unlock()
	h.leaving = rec.Stamp
	m.passOn(ctx, state.target(), h)
}

// passOn lets a new holder overwrite a file that the same plan deletes, so that the CLI may take the two in either order.
func (m *Manager) passOn(ctx context.Context, t Target, h *history) {
	if h.leaving != (Stamp{}) && slices.ContainsFunc(h.holders, func(next holder) bool { return next.isNew }) {
		traces.Put(m.run, m.key(ctx, t), traceOf(t, h.leaving))
	}
}

// checkClash refuses to give a file to a second resource. Two that have it already, or that may overwrite it with the same bytes, can go on.
func (p *planner) checkClash(ctx context.Context) {
	if p.run.Unknown || !p.Get("id").IsSet() || !p.Get("node").IsSet() {
		return
	}
	own := holder{isNew: true, origin: p.origin().String(), key: p.identity.Key, overwrites: p.Get("overwrite").Bool()}
	if old := p.old(); !old.IsNull() {
		own.from, own.isNew = old.target(), !p.files.succeeds(ctx, p.model, old.target())
	}
	for _, other := range p.files.hold(ctx, p.target(), own) {
		agree := own.key == other.key && (own.overwrites || !own.isNew) && (other.overwrites || !other.isNew)
		if (own.isNew || other.isNew) && !agree {
			p.problems.Add(contract.Problem{Severity: contract.Error, Path: option.Path{"name"}, Summary: p.label() + " is declared twice", Detail: fmt.Sprintf(
				"Two resources would store it, one from %s and one from %s. Give each a name of its own, or let the guests share one resource.", other.origin, own.origin)})
		}
	}
}
