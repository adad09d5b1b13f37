package access

import (
	"maps"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

var userTexts = api.Schema{
	"comment": api.String().MaxLen(2048), "firstname": api.String().MaxLen(1024), "lastname": api.String().MaxLen(1024),
	"email": api.String().MaxLen(254).Format(api.OrEmpty(api.Email)), "keys": api.String().MaxLen(4096).Pattern(`[0-9a-zA-Z!=]*`),
}

func userRoutes(rt *core.Router) {
	const path = "/access/users/{userid}"
	settings := userParam.With(userTexts, api.Schema{"enable": api.Bool(), "expire": api.Int().Min(0), "groups": api.String().List(groupID)})
	rt.Get("/access/users", core.Anyone, api.Schema{"enabled": api.Bool(), "full": api.Bool()}, listUsers)
	rt.Post("/access/users", core.All(allocatesUsers, managesGroups),
		settings.With(api.Schema{"password": api.String().MinLen(8).MaxLen(64)}), Edit("create user failed", createUser))
	rt.Get(path, managesUser("User.Modify", "Sys.Audit"), userParam, readUser)
	rt.Put(path, core.All(managesUser("User.Modify"), managesGroups),
		settings.With(api.Schema{"append": api.Bool().Requires("groups")}), Edit("update user failed", updateUser))
	rt.Delete(path, core.All(allocatesUsers, managesUser("User.Modify")), userParam, Edit("delete user failed", deleteUser))
}

func describeUser(user *core.User) api.Object {
	object := userTexts.JSON(user.Fields)
	object["enable"], object["expire"] = api.Flag(!user.Disabled), user.Expire
	return object
}

func listUsers(r *core.Request) (any, error) {
	rows := []api.Object{}
	for _, id := range sortedKeys(r.Access.Users) {
		user := r.Access.Users[id]
		if id != r.User && !seesUser(r, user, "User.Modify", "Sys.Audit") || r.Params.BoolOr("enabled", !user.Disabled) == user.Disabled {
			continue
		}
		row := describeUser(user)
		row["userid"] = id
		if kind := realmType(r.Cluster, realmOf(id)); kind != "" {
			row["realm-type"] = kind
		}
		if r.Params.Bool("full") {
			row["groups"], row["tokens"] = strings.Join(user.Groups, ","), nil
			if len(user.Tokens) > 0 {
				row["tokens"] = tokenRows(user)
			}
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func readUser(r *core.Request) (any, error) {
	user, err := findUser(r.Cluster, r.Params["userid"])
	if err != nil {
		return nil, err
	}
	object := describeUser(user)
	object["groups"], object["tokens"] = append([]string{}, user.Groups...), nil
	if len(user.Tokens) > 0 {
		tokens := api.Object{}
		for name, token := range user.Tokens {
			tokens[name] = describeToken(token)
		}
		object["tokens"] = tokens
	}
	return object, nil
}

func createUser(r *core.Request) error {
	id := r.Params["userid"]
	if r.Access.Users[id] != nil {
		return api.Failf("user '%s' already exists", id)
	}
	user := &core.User{Tokens: map[string]*core.Token{}}
	if r.Params.Has("password") {
		if err := setPassword(r.Cluster, user, id, r.Params["password"]); err != nil {
			return err
		}
	}
	if err := applyUser(r, user); err != nil {
		return err
	}
	r.Access.Users[id] = user
	return nil
}

func updateUser(r *core.Request) error {
	user, err := findUser(r.Cluster, r.Params["userid"])
	if err != nil {
		return err
	}
	return applyUser(r, user)
}

func applyUser(r *core.Request, user *core.User) error {
	groups := r.Params.List("groups")
	for _, group := range groups {
		if _, ok := r.Access.Groups[group]; !ok {
			return api.Failf("no such group '%s'", group)
		}
	}
	if r.Params.Bool("append") || !r.Params.Has("groups") {
		groups = append(groups, user.Groups...)
	}
	slices.Sort(groups)
	user.Groups = slices.Compact(groups)
	user.Disabled = !r.Params.BoolOr("enable", !user.Disabled)
	user.Expire = int64(r.Params.IntOr("expire", int(user.Expire)))
	fields := api.Params{}
	for name := range userTexts {
		fields[name] = Stored(r.Params.Or(name, user.Fields[name]))
	}
	maps.DeleteFunc(fields, func(_, value string) bool { return value == "" })
	user.Fields = fields
	return nil
}

func deleteUser(r *core.Request) error {
	id := r.Params["userid"]
	if id == core.Root {
		// PVE puts root back whenever it reads the file.
		r.Access.Users[id] = &core.User{Password: r.Access.Users[id].Password, Tokens: map[string]*core.Token{}}
	} else {
		delete(r.Access.Users, id)
	}
	r.Access.RemoveACL(func(e core.ACLEntry) bool { return e.Subject == id || strings.HasPrefix(e.Subject, id+"!") })
	return nil
}
