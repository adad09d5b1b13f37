package access

import (
	"path"
	"regexp"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// grantablePath matches the paths on which a role can be granted. N is a name.
var grantablePath = regexp.MustCompile(strings.ReplaceAll(`^/(|access(/(groups|realm)(/N)?)?|(nodes|storage)(/N)?|pool(/N){0,3}|`+
	`vms(/[1-9]\d{2,})?|mapping(/N){0,2}|sdn(/(controllers|dns|fabrics|ipams|prefix-lists|route-maps)(/N)?)?|`+
	`sdn/zones(/N(/N(/[1-9]\d{0,3})?)?)?)$`, "N", `[\w.-]+`))

var subjectTypes = []core.SubjectType{core.SubjectGroup, core.SubjectUser, core.SubjectToken}

func aclRoutes(rt *core.Router) {
	rt.Get("/access/acl", core.Anyone, nil, listACL)
	rt.Put("/access/acl", mayEditACL, api.Schema{
		"path": api.String().Required(), "roles": api.String().List(roleID).Required(),
		"users": api.String().List(userID), "groups": api.String().List(groupID), "tokens": api.String().List(tokenID),
		"propagate": api.Bool(), "delete": api.Bool(),
	}, updateACL)
	rt.Get("/access/permissions", core.Anyone, api.Schema{
		"path": api.String(), "userid": api.String().Pattern(userPattern + "(!" + namePattern + ")?"),
	}, permissions)
}

func mayEditACL(r *core.Request) error {
	// An invalid path is the handler's to refuse.
	if at := core.ACLPath(r.Params["path"]); at != "" {
		return MayGrant(r, at)
	}
	return nil
}

func listACL(r *core.Request) (any, error) {
	rows, audits := []api.Object{}, r.Can("/access", "Sys.Audit")
	for _, e := range r.Access.ACL {
		if audits || MayGrant(r, e.Path) == nil {
			rows = append(rows, api.Object{"path": e.Path, "type": e.Type, "ugid": e.Subject, "roleid": e.Role, "propagate": api.Flag(e.Propagate)})
		}
	}
	return rows, nil
}

func updateACL(r *core.Request) (any, error) {
	if !r.Params.Bool("users") && !r.Params.Bool("groups") && !r.Params.Bool("tokens") {
		const reason = "either 'users', 'groups' or 'tokens' is required."
		return nil, api.BadParams(map[string]string{"users": reason, "groups": reason, "tokens": reason})
	}
	at := core.ACLPath(r.Params["path"])
	if at == "" || !r.Params.Bool("delete") && !grantablePath.MatchString(at) {
		return nil, api.BadParamf("path", "invalid ACL path '%s'", r.Params["path"])
	}
	return Edit("ACL update failed", func(r *core.Request) error {
		entries, err := requestedEntries(r, at)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			r.Access.RemoveACL(func(e core.ACLEntry) bool {
				e.Propagate = entry.Propagate
				return e == entry
			})
			if !r.Params.Bool("delete") && entry.Subject != core.Root {
				r.Access.ACL = append(r.Access.ACL, entry)
			}
		}
		return nil
	})(r)
}

func requestedEntries(r *core.Request, at string) ([]core.ACLEntry, error) {
	var entries []core.ACLEntry
	for _, role := range r.Params.List("roles") {
		if err := checkGrantable(r, at, role); err != nil {
			return nil, err
		}
		for _, kind := range subjectTypes {
			for _, subject := range r.Params.List(string(kind) + "s") {
				if err := checkSubject(r, kind, subject); err != nil {
					return nil, err
				}
				entries = append(entries, core.ACLEntry{Path: at, Type: kind, Subject: subject, Role: role, Propagate: r.Params.BoolOr("propagate", true)})
			}
		}
	}
	return entries, nil
}

// checkGrantable keeps a caller without Permissions.Modify from granting more than it has.
func checkGrantable(r *core.Request, at, role string) error {
	held := r.Access.Privileges(r.User, at)
	if err := checkRole(r, role); err != nil || held.Has("Permissions.Modify") {
		return err
	}
	verb := "add"
	if r.Params.Bool("delete") {
		verb = "remove"
	}
	for _, name := range r.Access.Roles[role] {
		if !held.Has(name) {
			return api.BadParamf("role", "Cannot %s role '%s' - requires 'Permissions.Modify' or superset of privileges.", verb, role)
		}
		if verb == "add" && r.Params.BoolOr("propagate", true) && !held[name] {
			return api.BadParamf("role", "Cannot add role '%s' with propagation - requires 'Permissions.Modify' or propagated superset of privileges.", role)
		}
	}
	if role == "NoAccess" {
		return api.BadParamf("role", "Cannot %s role '%s' - requires 'Permissions.Modify'", verb, role)
	}
	return nil
}

func checkSubject(r *core.Request, kind core.SubjectType, subject string) error {
	switch kind {
	case core.SubjectGroup:
		return checkGroup(r, subject)
	case core.SubjectToken:
		owner, name, _ := strings.Cut(subject, "!")
		_, err := findToken(r.Cluster, owner, name)
		return err
	case core.SubjectUser:
	}
	if r.Access.Users[subject] == nil {
		return api.Failf("user '%s' does not exist", subject)
	}
	return nil
}

// aclPaths lists the paths that have entries, and those above them.
func aclPaths(a *core.Access) []string {
	paths := []string{"/"}
	for _, e := range a.ACL {
		for at := e.Path; at != "/"; at = path.Dir(at) {
			paths = append(paths, at)
		}
	}
	return paths
}

func permissions(r *core.Request) (any, error) {
	subject := r.Params.Or("userid", r.User)
	if subject != r.User && !strings.HasPrefix(subject, r.User+"!") {
		if err := r.Check("/access", "Sys.Audit"); err != nil {
			return nil, err
		}
	}
	held := func(at string) map[string]int {
		flags := map[string]int{}
		for name, propagates := range r.Access.Privileges(subject, at) {
			flags[name] = api.Flag(propagates)
		}
		return flags
	}
	if at := r.Params["path"]; at != "" {
		return api.Object{at: held(at)}, nil
	}
	paths := append(aclPaths(&r.Access), "/access", "/access/groups", "/nodes", "/pool", "/sdn", "/storage", "/vms")
	for id := range r.Access.GuestPools {
		paths = append(paths, core.GuestPath(id))
	}
	for _, pool := range r.Access.Pools {
		for _, id := range pool.Storages {
			paths = append(paths, "/storage/"+id)
		}
	}
	byPath := api.Object{}
	for _, at := range paths {
		if flags := held(at); len(flags) > 0 {
			byPath[at] = flags
		}
	}
	return byPath, nil
}
