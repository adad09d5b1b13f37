// Package access simulates /access: logins, users, groups, roles, tokens, ACLs and realms.
package access

import (
	"maps"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// Area is /access.
var Area = core.Area{Routes: func(rt *core.Router) {
	loginRoutes(rt)
	userRoutes(rt)
	tokenRoutes(rt)
	groupRoutes(rt)
	roleRoutes(rt)
	aclRoutes(rt)
	realmRoutes(rt)
}}

const (
	namePattern = `[A-Za-z][A-Za-z0-9._-]+`
	userPattern = `[^\s:/]+@` + namePattern
)

var (
	userIDChars = api.Matching(userPattern, "value '%s' does not look like a valid user name")
	tokenID     = api.Matching(userPattern+"!"+namePattern, "value '%s' does not look like a valid token ID")
	groupID     = api.Matching(`[A-Za-z0-9._-]+`, "group name '%s' contains invalid characters")
	roleID      = api.Matching(`[A-Za-z0-9._-]+`, "role name '%s' contains invalid characters")
	userParam   = api.Schema{"userid": api.String().Format(userID).MaxLen(64).Required()}
)

func userID(id string) error {
	switch {
	case len(id) < 3:
		return api.Failf("user name '%s' is too short", id)
	case len(id) > 64:
		return api.Failf("user name '%s' is too long (%d > 64)", id, len(id))
	}
	return userIDChars(id)
}

func realmOf(user string) string { return user[strings.LastIndex(user, "@")+1:] }

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// Edit changes user.cfg under its lock. A failure gets the prefix, and so
// becomes a 500 whatever it was.
func Edit(prefix string, change func(r *core.Request) error) core.Handler {
	return func(r *core.Request) (any, error) {
		if err := r.WithClusterLock("file-user_cfg", func() error { return change(r) }); err != nil {
			return nil, api.Failf("%s: %v", prefix, err)
		}
		return nil, nil
	}
}

// Stored is free text as it is read back from user.cfg.
func Stored(text string) string {
	if text == "0" {
		return ""
	}
	return strings.Trim(text, " ")
}

// WithComment adds a comment, unless it is empty.
func WithComment(object api.Object, comment string) api.Object {
	if comment != "" {
		object["comment"] = comment
	}
	return object
}

// MayGrant fails unless the caller may change who has access to path.
func MayGrant(r *core.Request, path string) error {
	privileges := []string{"Permissions.Modify"}
	for prefix, privilege := range map[string]string{"/storage/": "Datastore.Allocate", "/vms/": "VM.Allocate", "/pool/": "Pool.Allocate"} {
		if strings.HasPrefix(path, prefix) {
			privileges = append(privileges, privilege)
		}
	}
	return r.CheckAny(path, privileges...)
}

func findUser(c *core.Cluster, id string) (*core.User, error) {
	if err := userID(id); err != nil {
		return nil, err
	}
	if c.Access.Users[id] == nil {
		return nil, api.Failf("no such user ('%s')", id)
	}
	return c.Access.Users[id], nil
}

// self admits the user that the call is about.
func self(r *core.Request) error {
	if r.User != r.Params["userid"] {
		return api.Forbidden("")
	}
	return nil
}

// allocatesUsers admits those who may add users to the realm of the one named.
func allocatesUsers(r *core.Request) error {
	if err := userID(r.Params["userid"]); err != nil {
		return err
	}
	return r.Check("/access/realm/"+realmOf(r.Params["userid"]), "Realm.AllocateUser")
}

// managesUser admits those with one of the privileges on a group of the user.
func managesUser(privileges ...string) core.Permission {
	return func(r *core.Request) error {
		user, err := findUser(r.Cluster, r.Params["userid"])
		if err != nil {
			return err
		}
		if !seesUser(r, user, privileges...) {
			return api.Forbidden("")
		}
		return nil
	}
}

func seesUser(r *core.Request, user *core.User, privileges ...string) bool {
	return r.CanAny("/access/groups", privileges...) ||
		slices.ContainsFunc(user.Groups, func(group string) bool { return r.CanAny("/access/groups/"+group, privileges...) })
}

// managesGroups admits those who may put users into all the groups named.
func managesGroups(r *core.Request) error {
	everywhere := r.Check("/access/groups", "User.Modify")
	if everywhere == nil || len(r.Params.List("groups")) == 0 {
		return everywhere
	}
	for _, group := range r.Params.List("groups") {
		if err := r.Check("/access/groups/"+group, "User.Modify"); err != nil {
			return err
		}
	}
	return nil
}
