package pve

import (
	"context"
	"path"
	"strings"
)

// Verdict answers whether a privilege is held.
type Verdict int

// The verdicts. Only Denied is grounds for refusing something.
const (
	CannotTell Verdict = iota
	Allowed
	Denied
)

// Permissions holds the caller's effective privileges on each path that has an
// ACL entry or is a pool member, and whether each propagates. The zero value
// answers CannotTell.
type Permissions map[string]map[Privilege]Bool

// Permissions returns the caller's privileges, cached. Do not change the map.
func (c *Client) Permissions(ctx context.Context) (Permissions, error) {
	return cached(ctx, c, "permissions", aboutAccess, func(ctx context.Context) (Permissions, error) {
		p := Permissions{}
		if err := c.Get(ctx, "/access/permissions", nil, &p); err != nil {
			return nil, err
		}
		return p, nil
	})
}

// Allows says whether the privilege is held on an ACL path such as "/vms/100".
// For a guest that may yet be created in a pool that grants it, the answer is
// CannotTell; AllowsInPool settles that. Proxmox does not list paths with
// NoAccess, so Allowed can be too hopeful.
func (p Permissions) Allows(aclPath string, privilege Privilege) Verdict {
	verdict := p.inherited(aclPath, privilege)
	if _, listed := p[aclPath]; verdict == Denied && !listed && strings.HasPrefix(aclPath, "/vms/") {
		for other, held := range p {
			if _, ok := held[privilege]; ok && strings.HasPrefix(other+"/", "/pool/") {
				return CannotTell
			}
		}
	}
	return verdict
}

// AllowsInPool is Allows for a guest or storage that is, or will be, in the
// given pool. An empty pool means none.
func (p Permissions) AllowsInPool(aclPath, pool string, privilege Privilege) Verdict {
	own := p.inherited(aclPath, privilege)
	if own == Allowed || pool == "" {
		return own
	}
	if viaPool := p.inherited("/pool/"+pool, privilege); viaPool != Denied {
		return viaPool
	}
	return own
}

// inherited follows the path upwards. The nearest entry that propagates
// replaces all above it; one that does not propagate hides what passes through.
func (p Permissions) inherited(aclPath string, privilege Privilege) Verdict {
	if p == nil {
		return CannotTell
	}
	aclPath = path.Clean("/" + aclPath)
	if held, listed := p[aclPath]; listed {
		if _, ok := held[privilege]; ok {
			return Allowed
		}
		return Denied
	}
	found := Allowed
	for aclPath != "/" {
		aclPath = path.Dir(aclPath)
		held, listed := p[aclPath]
		switch {
		case !listed:
		case bool(held[privilege]):
			return found
		case allPropagate(held):
			return Denied
		default:
			found = CannotTell
		}
	}
	return Denied
}

func allPropagate(held map[Privilege]Bool) bool {
	for _, propagates := range held {
		if !propagates {
			return false
		}
	}
	return true
}
