package access

import (
	"context"
	"errors"
	"slices"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/pve"
)

// The CLI replaces an ACL entry by destroying it, then changing what it referred to, and then creating the new one.
// Where the gap would hurt, the destruction leaves the old entry in place, and the creation revokes it after its own grant.

// succession is an entry that no state has any more, and that stays until its successor is granted.
type succession struct {
	Old entry
	New grant
}

// successions has all of them in one note. It is edited under the guard's lock.
const successions contract.Note[[]succession] = "successions"

func findSuccessions(c *object.Cluster, match func(succession) bool) []succession {
	all, _ := successions.Get(c.Session, "")
	return slices.DeleteFunc(all, func(s succession) bool { return !match(s) })
}

func dropSuccessions(c *object.Cluster, match func(succession) bool) {
	switch rest := findSuccessions(c, func(s succession) bool { return !match(s) }); {
	case len(rest) == 0:
		successions.Drop(c.Session, "")
	case len(findSuccessions(c, match)) > 0:
		successions.Put(c.Session, "", rest)
	}
}

func (e entry) isOld(s succession) bool { return s.Old == e }

// stayFor leaves an entry in place for its successor, if it may be the login's own or if
// the successor's role is not there yet, as when that is being renamed. It reports whether it does.
func (e entry) stayFor(ctx context.Context, c *object.Cluster, successor grant) (bool, error) {
	entries, err := readEntries(ctx, c)
	if err != nil || successor.isIn(entries) { // Under create_before_destroy no creation follows.
		return false, err
	}
	stays, err := e.isOwn(ctx, c)
	if err == nil && !stays {
		stays, err = isMissing(ctx, c, rolesPath+pve.Path(successor.Role))
	}
	if err != nil || !stays {
		return false, err
	}
	g := guardOf(c)
	g.Lock()
	defer g.Unlock()
	successions.Put(c.Session, "", append(findSuccessions(c, func(s succession) bool { return s.Old != e }), succession{e, successor}))
	c.Session.HandOver(aclType, e.id()) // The change may fail, and be taken back.
	return true, nil
}

func (e entry) isOwn(ctx context.Context, c *object.Cluster) (bool, error) {
	if own := mayBeOwn(c, e); !own || e.Kind != ofGroup {
		return own, nil
	}
	user, err := readAccount(ctx, c, loginUser(c))
	if errors.Is(err, pve.ErrForbidden) {
		return true, nil
	}
	return slices.Contains(user.Groups, e.Subject), err
}

func isMissing(ctx context.Context, c *object.Cluster, path string) (bool, error) {
	err := c.Get(ctx, path, nil, nil)
	if errors.Is(err, pve.ErrNotFound) {
		return true, nil
	}
	return false, err
}

// succeed grants an entry, and then revokes those that stayed for it.
func (g grant) succeed(ctx context.Context, c *object.Cluster) error {
	return unlessLockedOut(ctx, c, func(guard *guard) error {
		dropSuccessions(c, g.isOld)
		isNew := func(s succession) bool { return s.New.entry == g.entry }
		ending, steps, edited := findSuccessions(c, isNew), []step{g.added}, []entry{g.entry}
		for _, s := range ending {
			steps, edited = append(steps, s.Old.removed), append(edited, s.Old)
		}
		if err := guard.permitEntries(ctx, c, edited, steps...); err != nil {
			return err
		}
		if err := g.put(ctx, c); err != nil || len(ending) == 0 {
			return err
		}
		entries, err := readEntries(ctx, c)
		for _, s := range ending {
			if err == nil && s.Old.isIn(entries) {
				err = s.Old.revoke(ctx, c)
			}
		}
		if err == nil {
			dropSuccessions(c, isNew)
		}
		return err
	})
}

// removeWithEntries removes a role or a group, which takes the matching entries along. It grants the successors of those first.
// s is all else that the writes do to the rights, and prepare, which may be nil, is the write that comes before the grants.
func removeWithEntries(ctx context.Context, c *object.Cluster, goes func(entry) bool, s step, prepare, remove func() error) error {
	return unlessLockedOut(ctx, c, func(g *guard) error {
		ending := findSuccessions(c, func(s succession) bool { return goes(s.Old) })
		err := g.permit(ctx, c, s, func(r *rights) {
			// The others may name a role or a subject that is not there yet.
			ending = slices.DeleteFunc(ending, func(s succession) bool {
				_, found := r.roles[s.New.Role]
				return !found || s.New.Subject != s.Old.Subject && !r.isOwn(s.New.entry)
			})
			for _, s := range ending {
				s.New.added(r)
			}
			r.dropEntries(goes)
		})
		if err == nil && prepare != nil {
			err = prepare()
		}
		for _, s := range ending {
			if err == nil {
				c.Session.HandOver(aclType, s.New.id())
				err = s.New.put(ctx, c)
			}
		}
		if err != nil {
			return err
		}
		return remove()
	})
}
