package access

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

const (
	root       = "root@pam"
	noAccess   = "NoAccess"
	groupsPath = "/access/groups"
)

// rights is the part of Proxmox's user.cfg that decides what the provider's login may do.
type rights struct {
	// login is the user, or one of its tokens.
	login, user string
	// barred says why the login is refused, or is "".
	barred string
	// separated is set for a token with privilege separation.
	separated bool
	groups    []string
	// entries has those of everyone, and whether each propagates.
	entries map[entry]bool
	roles   map[string][]string
	// pools has the pools of a guest or storage, by its ACL path, once addPools has run.
	pools map[string][]string
}

func loginUser(c *object.Cluster) string {
	user, _, _ := strings.Cut(c.Identity(), "!")
	return user
}

// readRights reads as much as the login may see.
func readRights(ctx context.Context, c *object.Cluster) (*rights, error) {
	r := &rights{login: c.Identity(), user: loginUser(c), entries: map[entry]bool{}, roles: map[string][]string{}}
	roles, err := c.List(ctx, rolesPath, nil)
	if err != nil {
		return nil, err
	}
	for _, role := range roles {
		r.roles[role["roleid"]] = pve.SplitList(role["privs"])
	}
	if c.IsRoot() {
		return r, nil
	}
	entries, err := readEntries(ctx, c)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		r.entries[e.entry] = e.Propagate
	}
	switch user, err := readAccount(ctx, c, r.user); {
	case errors.Is(err, pve.ErrForbidden):
		// Only a separated token has any use for entries of its own.
		r.separated = slices.ContainsFunc(entries, func(e grant) bool { return e.Kind == ofToken && e.Subject == r.login })
	case err != nil:
		return nil, err
	default:
		r.groups, r.separated = user.Groups, bool(user.Tokens[strings.TrimPrefix(r.login, r.user+"!")].Privsep)
	}
	if err := r.addHidden(ctx, c); err != nil {
		return nil, err
	}
	return r, nil
}

// account is what a user has beside its settings.
type account struct {
	Groups []string
	Tokens map[string]struct{ Privsep pve.Bool }
}

func readAccount(ctx context.Context, c *object.Cluster, user string) (found account, err error) {
	err = c.Get(ctx, usersPath+pve.Path(user), nil, &found)
	return found, err
}

// addHidden stands in for the entries on the paths where Proxmox lists none to this login, with what it says that they come to.
func (r *rights) addHidden(ctx context.Context, c *object.Cluster) error {
	if r.has("/access", pve.SysAudit) {
		return nil
	}
	permissions, err := c.Permissions(ctx)
	for at, held := range permissions {
		if slices.ContainsFunc(grantingPrivileges(at), func(p pve.Privilege) bool { _, has := held[p]; return has }) {
			continue
		}
		for privilege, propagates := range held {
			role := "only " + string(privilege) // No real role has a space in its name.
			r.roles[role] = []string{string(privilege)}
			r.entries[entry{at, ofUser, r.user, role}] = bool(propagates)
			r.entries[entry{at, ofToken, r.login, role}] = bool(propagates)
		}
	}
	return err
}

// addPools takes a request for each pool.
func (r *rights) addPools(ctx context.Context, c *object.Cluster) error {
	list, err := c.List(ctx, poolPath, nil)
	r.pools = map[string][]string{}
	for _, listed := range list {
		pool, err := readPool(ctx, c, listed["poolid"])
		if err != nil && !errors.Is(err, pve.ErrGone) {
			return err
		}
		for key, prefix := range map[string]string{"vm_ids": "/vms/", "storages": "/storage/"} {
			for _, member := range pve.SplitList(pool[key]) {
				r.pools[prefix+member] = append(r.pools[prefix+member], pool["poolid"])
			}
		}
	}
	return err
}

// A step does to a copy of the rights what a write would do to Proxmox's.
type step func(*rights)

func (r *rights) after(steps ...step) *rights {
	next := *r
	next.groups, next.entries, next.roles = slices.Clone(r.groups), maps.Clone(r.entries), maps.Clone(r.roles)
	for _, s := range steps {
		s(&next)
	}
	return &next
}

func (r *rights) dropEntries(match func(entry) bool) {
	maps.DeleteFunc(r.entries, func(e entry, _ bool) bool { return match(e) })
}

func (r *rights) barIfExpired(what string, expires option.Value) {
	if seconds, _ := unixTime(expires.Text()); seconds > 0 && seconds <= time.Now().Unix() {
		r.barred = what + " would have expired"
	}
}

// isOwn reports whether an entry is for the login, its user or one of that user's groups.
func (r *rights) isOwn(e entry) bool {
	if e.Kind == ofGroup {
		return slices.Contains(r.groups, e.Subject)
	}
	return e.Subject == r.user || e.Subject == r.login
}

// rolesOn returns the roles of the user or the token, and whether each propagates. The deepest path that has
// entries for it counts alone, and there the user's own hide those of its groups. A token is in no group.
func (r *rights) rolesOn(subject, at string) map[string]bool {
	for level := at; ; level = path.Dir(level) {
		own, viaGroups := map[string]bool{}, map[string]bool{}
		for e, propagates := range r.entries {
			switch {
			case e.Path != level || level != at && !propagates:
			case e.Kind != ofGroup && e.Subject == subject:
				own[e.Role] = propagates
			case e.Kind == ofGroup && subject == r.user && r.isOwn(e):
				viaGroups[e.Role] = viaGroups[e.Role] || propagates
			}
		}
		if len(own) > 0 {
			return own
		}
		if len(viaGroups) > 0 || level == "/" {
			return viaGroups
		}
	}
}

// held reports whether the user or the token, taken alone, has a privilege, and whether that propagates.
func (r *rights) held(subject, at string, privilege pve.Privilege) (has, propagates bool) {
	if subject == root {
		return true, true
	}
	roles := r.rolesOn(subject, at)
	for _, pool := range r.pools[at] {
		for role := range r.rolesOn(subject, "/pool/"+pool) {
			if _, direct := roles[role]; !direct {
				roles[role] = false
			}
		}
	}
	if _, denied := roles[noAccess]; denied {
		return false, false
	}
	for role, inherited := range roles {
		if slices.Contains(r.roles[role], string(privilege)) {
			has, propagates = true, propagates || inherited
		}
	}
	return has, propagates
}

// effective is held for the login. A separated token has only what its user has too.
func (r *rights) effective(at string, privilege pve.Privilege) (has, propagates bool) {
	if has, propagates = r.held(r.user, at, privilege); r.separated {
		tokenHas, tokenPropagates := r.held(r.login, at, privilege)
		return has && tokenHas, propagates && tokenPropagates
	}
	return has, propagates
}

func (r *rights) has(at string, privilege pve.Privilege) bool {
	has, _ := r.effective(at, privilege)
	return has
}

// grantingPrivileges lists those of which one lets a login see and edit the entries on a path.
func grantingPrivileges(at string) []pve.Privilege {
	for prefix, privilege := range map[string]pve.Privilege{"/vms/": pve.VMAllocate, "/storage/": pve.DatastoreAllocate, "/pool/": pve.PoolAllocate} {
		if strings.HasPrefix(at, prefix) {
			return []pve.Privilege{pve.PermissionsModify, privilege}
		}
	}
	return []pve.Privilege{pve.PermissionsModify}
}

// mayGrant reports whether the login may add an entry. Removing one takes the same as adding one that does not propagate.
// Without Permissions.Modify, a login can only pass on what it has.
func (r *rights) mayGrant(g grant) bool {
	if r.has(g.Path, pve.PermissionsModify) {
		return true
	}
	return g.Role != noAccess && slices.ContainsFunc(grantingPrivileges(g.Path), func(p pve.Privilege) bool { return r.has(g.Path, p) }) &&
		!slices.ContainsFunc(r.roles[g.Role], func(name string) bool {
			has, propagates := r.effective(g.Path, pve.Privilege(name))
			return !has || g.Propagate && !propagates
		})
}

// mayEditUser reports whether the login may change its own user and tokens, and put that user into the groups.
func (r *rights) mayEditUser(groups []string) bool {
	manages := func(group string) bool { return r.has(groupsPath+"/"+group, pve.UserModify) }
	return r.has(groupsPath, pve.UserModify) ||
		slices.ContainsFunc(r.groups, manages) && !slices.ContainsFunc(groups, func(group string) bool { return !manages(group) })
}

// lacksToUndo returns what the login needs to get back from next to r, has now, and would no longer have.
func (r *rights) lacksToUndo(next *rights) string {
	var lacks []string
	need := func(what string, may func(*rights) bool) {
		if may(r) && !may(next) {
			lacks = append(lacks, what)
		}
	}
	for _, side := range []*rights{r, next} {
		for e := range side.entries {
			propagated, was := r.entries[e]
			if propagates, is := next.entries[e]; side.isOwn(e) && (was != is || propagated != propagates) {
				need(string(pve.PermissionsModify)+" on "+e.Path, func(x *rights) bool { return x.mayGrant(grant{e, propagated}) })
				if e.Path == "/" && was && is { // Once it stops propagating it reaches nothing, and every refresh fails.
					need(string(pve.PermissionsModify)+" on /access", func(x *rights) bool { return x.has("/access", pve.PermissionsModify) })
				}
			}
		}
	}
	if !maps.EqualFunc(r.roles, next.roles, sameSet) {
		need(string(pve.SysModify)+" on /access", func(x *rights) bool { return x.has("/access", pve.SysModify) })
	}
	if !sameSet(r.groups, next.groups) {
		need(string(pve.UserModify)+" on "+groupsPath, func(x *rights) bool { return x.mayEditUser(r.groups) })
	}
	if r.separated != next.separated {
		need(string(pve.UserModify)+" on "+groupsPath, func(x *rights) bool { return x.mayEditUser(nil) })
	}
	slices.Sort(lacks)
	return option.Enumerate(slices.Compact(lacks), "and")
}

func sameSet(a, b []string) bool { return len(missingFrom(a, b))+len(missingFrom(b, a)) == 0 }
