package core

import (
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
)

// Root is the one caller that passes every check. Its tokens do not.
const Root = "root@pam"

// User is an account.
type User struct {
	// Fields holds comment, email, firstname, lastname and keys, where set.
	Fields   api.Params
	Disabled bool
	Expire   int64
	Password string
	// TOTPSecret, if set, makes a login ask for a second factor.
	TOTPSecret []byte
	Groups     []string
	Tokens     map[string]*Token
}

// Token is an API token of a user.
type Token struct {
	Secret, Comment string
	Expire          int64
	// Separated tokens have only the rights of their own ACL entries.
	Separated bool
}

// Pool is a named set of guests and storages.
type Pool struct {
	Comment  string
	Storages []string
}

// SubjectType says whom an ACL entry names.
type SubjectType string

// The kinds of subject, in the order in which they override each other.
const (
	SubjectToken SubjectType = "token"
	SubjectUser  SubjectType = "user"
	SubjectGroup SubjectType = "group"
)

// ACLEntry grants one role to one subject on one path.
type ACLEntry struct {
	Path      string
	Type      SubjectType
	Subject   string
	Role      string
	Propagate bool
}

// Access is PVE's user.cfg.
type Access struct {
	Users map[string]*User
	// Groups maps each group to its comment.
	Groups map[string]string
	// Roles maps each role, built-in ones too, to its privileges.
	Roles map[string][]string
	ACL   []ACLEntry
	Pools map[string]*Pool
	// GuestPools maps a guest to the pool that it is in.
	GuestPools map[int]string
}

// Grants maps each role or privilege that is held to whether it propagates.
type Grants map[string]bool

// Has reports whether the role or privilege is held.
func (g Grants) Has(name string) bool {
	_, ok := g[name]
	return ok
}

func newAccess(version Version) Access {
	return Access{
		Users: map[string]*User{}, Groups: map[string]string{}, Roles: BuiltinRoles(version),
		Pools: map[string]*Pool{}, GuestPools: map[int]string{},
	}
}

// RemoveACL drops the entries that match.
func (a *Access) RemoveACL(match func(ACLEntry) bool) { a.ACL = slices.DeleteFunc(a.ACL, match) }

// RemoveStorage drops a deleted storage's ACL entries and pool memberships.
func (a *Access) RemoveStorage(id string) {
	a.RemoveACL(func(e ACLEntry) bool { return e.Path == "/storage/"+id })
	for _, pool := range a.Pools {
		pool.Storages = slices.DeleteFunc(pool.Storages, func(member string) bool { return member == id })
	}
}

// Privileges returns what a user or token may do on a path.
func (a *Access) Privileges(caller, path string) Grants {
	if caller == Root {
		return a.privilegesOf(Grants{"Administrator": true})
	}
	owner, tokenName, isToken := strings.Cut(caller, "!")
	user := a.Users[owner]
	if path == "" || user == nil || isToken && user.Tokens[tokenName] == nil {
		return Grants{}
	}
	if !isToken {
		return a.privilegesOf(a.rolesWithPools(caller, path))
	}
	ownerHas := a.Privileges(owner, path)
	if !user.Tokens[tokenName].Separated {
		return ownerHas
	}
	both := Grants{}
	for name, propagates := range a.privilegesOf(a.rolesWithPools(caller, path)) {
		if ownerHas.Has(name) {
			both[name] = propagates && ownerHas[name]
		}
	}
	return both
}

func (a *Access) privilegesOf(roles Grants) Grants {
	privileges := make(Grants, 64)
	for role, propagates := range roles {
		for _, name := range a.Roles[role] {
			privileges[name] = privileges[name] || propagates
		}
	}
	return privileges
}

// rolesWithPools adds the roles on the pools that a guest or storage is in.
func (a *Access) rolesWithPools(caller, path string) Grants {
	roles := a.roles(caller, path)
	for _, pool := range a.poolsOf(path) {
		for role := range a.roles(caller, "/pool/"+pool) {
			if !roles.Has(role) {
				roles[role] = false
			}
		}
	}
	if roles.Has("NoAccess") {
		return Grants{}
	}
	return roles
}

func (a *Access) poolsOf(path string) []string {
	var pools []string
	if id, ok := strings.CutPrefix(path, "/vms/"); ok {
		if pool, member := a.GuestPools[api.Params{"id": id}.Int("id")]; member {
			pools = append(pools, pool)
		}
	} else if id, ok := strings.CutPrefix(path, "/storage/"); ok {
		for name, pool := range a.Pools {
			if slices.Contains(pool.Storages, id) {
				pools = append(pools, name)
			}
		}
	}
	return pools
}

// roles finds the deepest level of the tree that names the caller. There, its
// own entries hide those of its groups.
func (a *Access) roles(caller, path string) Grants {
	var groups []string
	if user := a.Users[caller]; user != nil {
		groups = user.Groups
	}
	roles, best := Grants{}, 0
	for _, e := range a.ACL {
		own := e.Type != SubjectGroup && e.Subject == caller
		viaGroup := e.Type == SubjectGroup && slices.Contains(groups, e.Subject)
		if !own && !viaGroup {
			continue
		}
		if inherited := e.Propagate && (e.Path == "/" || strings.HasPrefix(path, e.Path+"/")); e.Path != path && !inherited {
			continue
		}
		rank := 2*len(e.Path) + api.Flag(own)
		if rank > best {
			roles, best = Grants{}, rank
		}
		if rank == best {
			roles[e.Role] = e.Propagate
		}
	}
	return roles
}

// IsRoot reports whether the caller is root@pam logged in with a ticket.
func (w *Worker) IsRoot() bool { return w.User == Root }

// Can reports whether the caller has all the privileges on path.
func (w *Worker) Can(path string, privileges ...string) bool {
	return w.Check(path, privileges...) == nil
}

// CanAny reports whether the caller has one of the privileges on path.
func (w *Worker) CanAny(path string, privileges ...string) bool {
	return slices.ContainsFunc(privileges, w.Access.Privileges(w.User, path).Has)
}

// Check fails with 403 unless the caller has all the privileges on path.
func (w *Worker) Check(path string, privileges ...string) error {
	held := w.Access.Privileges(w.User, path)
	for _, name := range privileges {
		if !held.Has(name) {
			return api.Forbidden(path + ", " + name)
		}
	}
	return nil
}

// CheckAny fails with 403 unless the caller has one of the privileges on path.
func (w *Worker) CheckAny(path string, privileges ...string) error {
	if !w.CanAny(path, privileges...) {
		return api.Forbidden(path + ", " + strings.Join(privileges, "|"))
	}
	return nil
}

// CheckGuest is Check on a guest, or on the pool, if not "", that it is about to join.
func (w *Worker) CheckGuest(id int, pool string, privileges ...string) error {
	if pool != "" && w.Can("/pool/"+pool, privileges...) {
		return nil
	}
	return w.Check(GuestPath(id), privileges...)
}

// CheckGuestAny is CheckGuest for one of several privileges.
func (w *Worker) CheckGuestAny(id int, pool string, privileges ...string) error {
	if pool != "" && w.CanAny("/pool/"+pool, privileges...) {
		return nil
	}
	return w.CheckAny(GuestPath(id), privileges...)
}

// CheckPool fails with 403, as create and clone do, if there is no such pool.
func (w *Worker) CheckPool(pool string) error {
	if w.Access.Pools[pool] == nil {
		return api.Forbidden("pool '" + pool + "' does not exist")
	}
	return nil
}
