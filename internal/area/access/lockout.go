package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
)

// guard keeps a run's edits from locking its login out. Edits that are harmless alone may not be so together,
// so it lets one at a time be checked and made.
type guard struct {
	sync.Mutex
	// planned has the steps that the run's plans have accepted, and seen the rights that they start from.
	planned []step
	seen    *rights
}

func guardOf(c *object.Cluster) *guard {
	return contract.Shared(c.Session, func() *guard { return &guard{} })
}

// lockout is the refusal of an edit that the login could not undo.
type lockout string

func (l lockout) Error() string { return string(l) }

const lockoutSummary = "this would lock the provider out"

// check returns a lockout if the login could not get back from next.
func check(ctx context.Context, c *object.Cluster, now, next *rights) error {
	if next.barred != "" {
		return barred(c, next.barred)
	}
	if now.lacksToUndo(next) == "" {
		return nil
	}
	// A role on a pool may make up for what is lost on one of its members.
	if err := now.addPools(ctx, c); err != nil {
		return err
	}
	next.pools = now.pools
	if lacks := now.lacksToUndo(next); lacks != "" {
		return lockout(fmt.Sprintf("The provider logs in as %s, which would lose %s, and so could not undo this change. "+
			"First grant that privilege in another way and apply, or make this change with another login. "+
			"Note that an ACL entry on a deeper path overrides those above it, that a user's own entry overrides those of its groups, "+
			"and that a token with privilege separation has only the privileges that both it and its user have.", c.Identity(), lacks))
	}
	return nil
}

func barred(c *object.Cluster, why string) lockout {
	return lockout(fmt.Sprintf("The provider logs in as %s, and %s. Proxmox would refuse every later request. Give the provider another login first. "+
		"To stop managing the resource without destroying it, use a removed block or `state rm`.", c.Identity(), why))
}

// unlessLockedOut refuses a check that ends in a lockout, once no other resource of the run is left to avert that.
// It calls try under the guard's lock.
func unlessLockedOut(ctx context.Context, c *object.Cluster, try func(*guard) error) (err error) {
	g := guardOf(c)
	c.Session.Await(ctx, func() bool {
		g.Lock()
		defer g.Unlock()
		err = try(g)
		_, refused := errors.AsType[lockout](err)
		return !refused
	})
	return err
}

// reviewRights holds a planned step against the rights that the run's earlier plans leave.
func reviewRights(ctx context.Context, c *object.Cluster, s step) contract.Problems {
	err := unlessLockedOut(ctx, c, func(g *guard) (err error) {
		if g.seen == nil {
			if g.seen, err = readRights(ctx, c); err != nil {
				return err
			}
		}
		now := g.seen.after(g.planned...)
		if err = check(ctx, c, now, now.after(s)); err == nil {
			g.planned = append(g.planned, s)
		}
		return err
	})
	if refusal, refused := errors.AsType[lockout](err); refused {
		return object.Refuse(lockoutSummary, "%s", refusal)
	}
	return nil // What cannot be read now is checked before the write.
}

// permit checks steps against the rights as they are now. The caller holds the lock, and writes next.
func (g *guard) permit(ctx context.Context, c *object.Cluster, steps ...step) error {
	now, err := readRights(ctx, c)
	if err != nil {
		return fmt.Errorf("cannot tell whether this would lock the provider out: %w", err)
	}
	g.seen = nil
	return check(ctx, c, now, now.after(steps...))
}

// permitEntries is permit for steps that only add or remove the entries. If none
// of those is the login's own, it reads at most the login's groups, and not all of its rights.
func (g *guard) permitEntries(ctx context.Context, c *object.Cluster, entries []entry, steps ...step) error {
	for _, e := range entries {
		if own, err := e.isOwn(ctx, c); own || err != nil {
			return g.permit(ctx, c, steps...)
		}
	}
	if g.seen != nil { // A later plan may put the login into their group.
		for _, s := range steps {
			s(g.seen)
		}
	}
	return nil
}

// guarded makes a write, unless its step locks the login out.
func guarded(ctx context.Context, c *object.Cluster, s step, write func() error) error {
	return unlessLockedOut(ctx, c, func(g *guard) error {
		if err := g.permit(ctx, c, s); err != nil {
			return err
		}
		return write()
	})
}

// mayBeOwn reports whether any of the entries could bear on the login's rights.
func mayBeOwn(c *object.Cluster, entries ...entry) bool {
	return !c.IsRoot() && slices.ContainsFunc(entries, func(e entry) bool {
		return e.Kind == ofGroup || e.Subject == loginUser(c) || e.Subject == c.Identity()
	})
}
