package access

import (
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

func groupRoutes(rt *core.Router) {
	const path = "/access/groups/{groupid}"
	allocate := core.Need("/access/groups", "Group.Allocate")
	name := api.Schema{"groupid": api.String().Format(groupID).Required()}
	settings := name.With(api.Schema{"comment": api.String()})
	rt.Get("/access/groups", core.Anyone, nil, listGroups)
	rt.Post("/access/groups", allocate, settings, Edit("create group failed", func(r *core.Request) error {
		id := r.Params["groupid"]
		if checkGroup(r, id) == nil {
			return api.Failf("group '%s' already exists", id)
		}
		r.Access.Groups[id] = Stored(r.Params["comment"])
		return nil
	}))
	rt.Get(path, core.NeedAny("/access/groups", "Sys.Audit", "Group.Allocate"), name, func(r *core.Request) (any, error) {
		id := r.Params["groupid"]
		return WithComment(api.Object{"members": members(r, id)}, r.Access.Groups[id]), checkGroup(r, id)
	})
	rt.Put(path, allocate, settings, Edit("update group failed", func(r *core.Request) error {
		id := r.Params["groupid"]
		if err := checkGroup(r, id); err != nil {
			return err
		}
		r.Access.Groups[id] = Stored(r.Params.Or("comment", r.Access.Groups[id]))
		return nil
	}))
	rt.Delete(path, allocate, name, Edit("delete group failed", deleteGroup))
}

func checkGroup(r *core.Request, id string) error {
	if _, ok := r.Access.Groups[id]; !ok {
		return api.Failf("group '%s' does not exist", id)
	}
	return nil
}

func members(r *core.Request, group string) []string {
	ids := []string{}
	for _, id := range sortedKeys(r.Access.Users) {
		if slices.Contains(r.Access.Users[id].Groups, group) {
			ids = append(ids, id)
		}
	}
	return ids
}

func listGroups(r *core.Request) (any, error) {
	rows := []api.Object{}
	for _, id := range sortedKeys(r.Access.Groups) {
		if r.CanAny("/access/groups/"+id, "User.Modify", "Sys.Audit", "Group.Allocate") {
			rows = append(rows, WithComment(api.Object{"groupid": id, "users": strings.Join(members(r, id), ",")}, r.Access.Groups[id]))
		}
	}
	return rows, nil
}

func deleteGroup(r *core.Request) error {
	id := r.Params["groupid"]
	if err := checkGroup(r, id); err != nil {
		return err
	}
	delete(r.Access.Groups, id)
	for _, user := range r.Access.Users {
		user.Groups = slices.DeleteFunc(user.Groups, func(group string) bool { return group == id })
	}
	r.Access.RemoveACL(func(e core.ACLEntry) bool { return e.Type == core.SubjectGroup && e.Subject == id })
	return nil
}
