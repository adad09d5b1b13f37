package access

import (
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

func privilege(version core.Version) api.Format {
	valid := core.BuiltinRoles(version)["Administrator"]
	return api.Satisfying(func(name string) bool { return slices.Contains(valid, name) }, "invalid privilege '%s'")
}

func roleRoutes(rt *core.Router) {
	const path = "/access/roles/{roleid}"
	modify := core.Need("/access", "Sys.Modify")
	name := api.Schema{"roleid": api.String().Format(roleID).Required()}
	settings := name.With(api.Schema{"privs": api.String().List(privilege(rt.Version))})
	rt.Get("/access/roles", core.Anyone, nil, func(r *core.Request) (any, error) {
		rows := []api.Object{}
		for _, id := range sortedKeys(r.Access.Roles) {
			rows = append(rows, api.Object{"roleid": id, "privs": strings.Join(r.Access.Roles[id], ","), "special": api.Flag(builtin(r, id))})
		}
		return rows, nil
	})
	rt.Post("/access/roles", modify, settings, createRole)
	rt.Get(path, core.Anyone, name, func(r *core.Request) (any, error) {
		privileges := api.Object{}
		for _, name := range r.Access.Roles[r.Params["roleid"]] {
			privileges[name] = 1
		}
		return privileges, checkRole(r, r.Params["roleid"])
	})
	rt.Put(path, modify, settings.With(api.Schema{"append": api.Bool().Requires("privs")}), editRole("modified", "update", setPrivileges))
	rt.Delete(path, modify, name, editRole("deleted", "delete", func(r *core.Request, id string) {
		delete(r.Access.Roles, id)
		r.Access.RemoveACL(func(e core.ACLEntry) bool { return e.Role == id })
	}))
}

func builtin(r *core.Request, id string) bool {
	_, ok := core.BuiltinRoles(r.Version)[id]
	return ok
}

func checkRole(r *core.Request, id string) error {
	if _, ok := r.Access.Roles[id]; !ok {
		return api.Failf("role '%s' does not exist", id)
	}
	return nil
}

func setPrivileges(r *core.Request, id string) {
	privileges := r.Params.List("privs")
	if r.Params.Bool("append") {
		privileges = append(privileges, r.Access.Roles[id]...)
	}
	slices.Sort(privileges)
	r.Access.Roles[id] = slices.Compact(privileges)
}

func createRole(r *core.Request) (any, error) {
	id := r.Params["roleid"]
	if strings.HasPrefix(strings.ToUpper(id), "PVE") {
		return nil, api.BadParamf("roleid", "cannot use role ID starting with the (case-insensitive) 'PVE' namespace")
	}
	return Edit("create role failed", func(r *core.Request) error {
		if checkRole(r, id) == nil {
			return api.Failf("role '%s' already exists", id)
		}
		setPrivileges(r, id)
		return nil
	})(r)
}

func editRole(participle, verb string, change func(r *core.Request, id string)) core.Handler {
	return func(r *core.Request) (any, error) {
		id := r.Params["roleid"]
		if builtin(r, id) {
			return nil, api.Failf("auto-generated role '%s' cannot be %s", id, participle)
		}
		return Edit(verb+" role failed", func(r *core.Request) error {
			if err := checkRole(r, id); err != nil {
				return err
			}
			change(r, id)
			return nil
		})(r)
	}
}
