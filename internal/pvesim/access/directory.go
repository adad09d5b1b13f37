package access

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// Every LDAP and AD realm finds this directory, whatever its server and DNs. A person's password is "NAME-password".
var (
	people = map[string]api.Params{
		"alice": {"givenName": "Alice", "sn": "Test", "mail": "alice@pvec.test"},
		"bob":   {"givenName": "Bob", "sn": "Test", "mail": "bob@pvec.test"},
		"carol": {"givenName": "Carol", "sn": "Test", "mail": "carol@pvec.test"},
	}
	teams = map[string][]string{"admins": {"alice"}, "devs": {"bob", "carol"}}
)

// nameFilter is the one form of filter that is evaluated. Any other lets all through.
var nameFilter = regexp.MustCompile(`^\((?:uid|cn)=(\w+)\)$`)

func passes(filter, name string) bool {
	match := nameFilter.FindStringSubmatch(filter)
	return match == nil || match[1] == name
}

// bind takes any password that the realm has.
func (st *realms) bind(name string, realm api.Params) error {
	switch {
	case realm["port"] == core.ClosedPort:
		return api.Failf("Connection refused")
	case realm.Has("bind_dn") && st.passwords[name] == "":
		return api.Failf("missing password for realm %s", name)
	}
	return nil
}

// isPassword reports whether the user's realm accepts a password.
func isPassword(c *core.Cluster, id, password string) bool {
	st, name := realmsOf(c), realmOf(id)
	person := strings.TrimSuffix(id, "@"+name)
	switch realm := st.file[name]; realm["type"] {
	case "pam", "pve":
		return password != "" && password == c.Access.Users[id].Password
	case "ldap", "ad":
		reached := st.bind(name, realm) == nil || realm["type"] == "ad" && realm["port"] != core.ClosedPort // AD binds as the user.
		return reached && people[person] != nil && password == person+"-password"
	}
	return false
}

var syncsRealm = core.All(func(r *core.Request) error {
	return r.Check(core.ACLPath("/access/realm/"+r.Params["realm"]), "Realm.AllocateUser")
}, core.Need("/access/groups", "User.Modify"))

func syncRealm(r *core.Request) (any, error) {
	st, name := realmsOf(r.Cluster), r.Params["realm"]
	realm := st.file[name]
	switch {
	case realm == nil:
		return nil, api.BadParamf("realm", "Realm does not exist.")
	case !hasDirectory(realm["type"]):
		return nil, api.Failf("Cannot sync realm type '%s'! Only LDAP/AD realms can be synced.", realm["type"])
	}
	options, _ := syncOptions.Parse(realm[syncDefaults])
	maps.Copy(options, r.Params)
	if !options.Has("scope") {
		return nil, api.BadParamf("scope", "Not passed as parameter and not defined in realm default sync options.")
	}
	kind := "auth-realm-sync"
	if options.Bool("dry-run") {
		kind += "-test"
	}
	return r.Fork(kind, name, func(w *core.Worker) error {
		w.Logf("starting sync for realm %s", name)
		if err := st.bind(name, realm); err != nil {
			return err
		}
		return w.WithClusterLock("file-user_cfg", func() error {
			s := syncing{Worker: w, name: name, realm: realm, options: options}
			if options["scope"] != "groups" {
				s.users()
			}
			if options["scope"] != "users" {
				s.groups()
			}
			return nil
		})
	}).UPID, nil
}

type syncing struct {
	*core.Worker
	name           string
	realm, options api.Params
}

func (s syncing) removes(what string) bool {
	return slices.Contains(s.options.List("remove-vanished"), what)
}

// do logs a change, and makes it unless the run is dry.
func (s syncing) do(format, subject string, change func()) {
	if s.Logf(format, subject); !s.options.Bool("dry-run") {
		change()
	}
}

func (s syncing) vanished(kind core.SubjectType, id string, remove func()) {
	if s.removes("entry") {
		s.do("remove "+string(kind)+" '%s'", id, remove)
	}
	if s.removes("acl") {
		s.do("purge "+string(kind)+"s '%s' ACL entries", id, func() {
			s.Access.RemoveACL(func(e core.ACLEntry) bool { return e.Type == kind && e.Subject == id })
		})
	}
}

func (s syncing) verb(exists bool) string {
	switch {
	case !exists:
		return "adding"
	case s.removes("properties"):
		return "overwriting"
	}
	return "updating"
}

func (s syncing) finds(person string) bool {
	return people[person] != nil && passes(s.realm["filter"], person)
}

func (s syncing) users() {
	for _, id := range sortedKeys(s.Access.Users) {
		if person, ours := strings.CutSuffix(id, "@"+s.name); ours && !s.finds(person) {
			s.vanished(core.SubjectUser, id, func() { delete(s.Access.Users, id) })
		}
	}
	for _, person := range sortedKeys(people) {
		id := person + "@" + s.name
		if !s.finds(person) {
			continue
		}
		s.do(s.verb(s.Access.Users[id] != nil)+" user '%s'", id, func() {
			user := cmp.Or(s.Access.Users[id], &core.User{Disabled: !s.options.BoolOr("enable-new", true), Tokens: map[string]*core.Token{}})
			if s.removes("properties") || user.Fields == nil {
				user.Fields, user.Expire = api.Params{}, 0
			}
			for _, pair := range s.realm.List("sync_attributes") {
				if field, attribute, _ := strings.Cut(pair, "="); people[person].Has(attribute) {
					user.Fields[field] = people[person][attribute]
				}
			}
			s.Access.Users[id] = user
		})
	}
}

func (s syncing) groups() {
	finds := func(team string) bool { return teams[team] != nil && passes(s.realm["group_filter"], team) }
	setMembers := func(group string, members []string) {
		for id, user := range s.Access.Users {
			user.Groups = slices.DeleteFunc(user.Groups, func(other string) bool { return other == group })
			if person, ours := strings.CutSuffix(id, "@"+s.name); ours && s.finds(person) && slices.Contains(members, person) {
				user.Groups = slices.Sorted(slices.Values(append(user.Groups, group)))
			}
		}
	}
	for _, id := range sortedKeys(s.Access.Groups) {
		if team, ours := strings.CutSuffix(id, "-"+s.name); ours && !finds(team) {
			s.vanished(core.SubjectGroup, id, func() {
				delete(s.Access.Groups, id)
				setMembers(id, nil)
			})
		}
	}
	for _, team := range sortedKeys(teams) {
		id := team + "-" + s.name
		if comment, exists := s.Access.Groups[id]; finds(team) {
			s.do(s.verb(exists)+" group '%s'", id, func() {
				if s.Access.Groups[id] = comment; s.removes("properties") {
					s.Access.Groups[id] = ""
				}
				setMembers(id, teams[team])
			})
		}
	}
}
