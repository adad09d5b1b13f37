package pve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Grant is an ACL entry. Proxmox removes those on a guest's or a storage's path together with it.
type Grant struct {
	Path      string `json:"path"`
	Role      string `json:"roleid"`
	Kind      string `json:"type"` // "user", "group" or "token"
	Subject   Text   `json:"ugid"`
	Propagate Bool   `json:"propagate"`
}

func (g Grant) String() string {
	return fmt.Sprintf("the role %s of %s on %s", g.Role, g.Subject, g.Path)
}

const aclPath = "/access/acl"

// Grants returns the entries that the login may see.
func (c *Client) Grants(ctx context.Context) (all []Grant, err error) {
	err = c.Get(ctx, aclPath, nil, &all)
	return all, err
}

// GrantsOn returns the entries on one path. A login that may remove what is there sees them all.
func (c *Client) GrantsOn(ctx context.Context, path string) (grants []Grant, err error) {
	all, err := c.Grants(ctx)
	for _, g := range all {
		if g.Path == path {
			grants = append(grants, g)
		}
	}
	return grants, err
}

// CachedGrantsOn is GrantsOn from a cached list. Do not change the result.
func (c *Client) CachedGrantsOn(ctx context.Context, path string) ([]Grant, error) {
	byPath, err := cached(ctx, c, "grants", aboutAccess, func(ctx context.Context) (map[string][]Grant, error) {
		all, err := c.Grants(ctx)
		byPath := map[string][]Grant{}
		for _, g := range all {
			byPath[g.Path] = append(byPath[g.Path], g)
		}
		return byPath, err
	})
	return byPath[path], err
}

// MayGrant reports whether the login can make an entry, given what it lacks on that path. Without PermissionsModify it can pass on only what it has.
func (c *Client) MayGrant(ctx context.Context, g Grant, lacks func(Privilege) bool) bool {
	if !lacks(PermissionsModify) {
		return true
	}
	var role map[Privilege]Bool
	_ = c.Get(ctx, Path("access", "roles", g.Role), nil, &role) // A check that cannot be made is skipped.
	return g.Role != "NoAccess" && !slices.ContainsFunc(slices.Collect(maps.Keys(role)), lacks)
}

// GrantAgain puts back the entries of a path that has nothing below it. Those that can lessen
// the login's own rights go last, and all of one subject's at once.
func (c *Client) GrantAgain(ctx context.Context, grants []Grant) error {
	roles := map[Grant][]string{}
	for _, g := range grants {
		role := g.Role
		g.Role = ""
		roles[g] = append(roles[g], role)
	}
	rank := func(g Grant) int {
		if strings.HasPrefix(c.Identity()+"!", string(g.Subject)+"!") {
			return 2
		}
		return map[string]int{"group": 1}[g.Kind]
	}
	for _, g := range slices.SortedFunc(maps.Keys(roles), func(a, b Grant) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Subject, b.Subject)) }) {
		params := Params{}.Set("path", g.Path).SetList("roles", roles[g]...).Set(g.Kind+"s", string(g.Subject)).SetBool("propagate", bool(g.Propagate))
		err := c.Put(ctx, aclPath, params, nil)
		if errors.Is(err, ErrInvalidParameters) { // Rights through a pool cannot be passed on to propagate, which here makes no difference.
			err = c.Put(ctx, aclPath, params.SetBool("propagate", false), nil)
		}
		// A user, token or role that has been deleted since would have lost the entry anyway.
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	return nil
}
