package job

import (
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/section"
)

type realmSyncs struct{ file section.File }

func realmSyncsOf(c *core.Cluster) section.File {
	st := core.State[realmSyncs](c)
	if st.file == nil {
		st.file = section.File{}
	}
	return st.file
}

// RealmSyncRoutes declares the jobs that sync a realm. options are those of a sync, and typeOf returns a realm's type, or "".
func RealmSyncRoutes(rt *core.Router, allow core.Permission, options api.Schema, typeOf func(c *core.Cluster, realm string) string) {
	const path = "/cluster/jobs/realm-sync"
	table := section.Table{
		Props: options.With(api.Schema{"schedule": scheduleProp.Required(), "enabled": api.Bool(), "comment": api.String().MaxLen(512)}),
		Types: map[string]section.Options{"realm-sync": section.Takes("schedule* scope* realm! enable-new remove-vanished enabled comment")},
	}
	audit, key := core.Need("/", "Sys.Audit"), api.Schema{"id": api.String().Format(api.ConfigID).MaxLen(64)}
	write := func(change func(r *core.Request, file section.File, id string) error) core.Handler {
		return func(r *core.Request) (any, error) {
			return withJobs(r, func(*state) error { return change(r, realmSyncsOf(r.Cluster), r.Params.Take("id")) })
		}
	}
	describe := func(job api.Params) api.Object {
		object := table.Props.JSON(job)
		object["enabled"] = api.Flag(job.BoolOr("enabled", true))
		return object
	}
	rt.Get(path, audit, nil, func(r *core.Request) (any, error) {
		file, rows := realmSyncsOf(r.Cluster), []api.Object{}
		for _, id := range file.IDs() {
			row := describe(file[id])
			row["id"], row["last-run"] = id, nil
			cal, _ := parseCalendar(file[id]["schedule"])
			if next, ok := cal.next(time.Now()); ok {
				row["next-run"] = next.Unix()
			}
			rows = append(rows, row)
		}
		return rows, nil
	})
	rt.Get(path+"/{id}", audit, key, func(r *core.Request) (any, error) {
		if job := realmSyncsOf(r.Cluster)[r.Params["id"]]; job != nil {
			return describe(job), nil
		}
		return nil, api.BadParamf("id", "No such job '%s'", r.Params["id"])
	})
	rt.Post(path+"/{id}", allow, table.Props.With(key), write(func(r *core.Request, file section.File, id string) error {
		job, err := table.New("realm-sync", r.Params)
		switch kind := typeOf(r.Cluster, job["realm"]); {
		case file[id] != nil || stateOf(r.Cluster).backups[id] != nil:
			return api.Failf("Job '%s' already exists", id)
		case err != nil:
			return err
		case kind == "":
			return api.BadParamf("realm", "No such realm '%s'", job["realm"])
		case kind != "ldap" && kind != "ad":
			return api.BadParamf("realm", "Only LDAP/AD realms can be synced.")
		}
		file[id] = table.Stored(job)
		return nil
	}))
	update := table.EditableProps().With(key, api.Schema{"delete": api.String().List(api.ConfigID).MaxLen(4096)})
	rt.Put(path+"/{id}", allow, update, write(func(r *core.Request, file section.File, id string) error {
		if file[id] == nil {
			return api.Failf("no such realm-sync job")
		}
		removed := api.SplitList(r.Params.Take("delete"))
		job, err := table.Edit(file[id], r.Params, removed)
		if err == nil {
			file[id] = table.Stored(job)
		}
		return err
	}))
	rt.Delete(path+"/{id}", core.Need("/", "Sys.Modify"), key, write(func(_ *core.Request, file section.File, id string) error {
		if file[id] == nil {
			return api.BadParamf("id", "No such job '%s'", id)
		}
		delete(file, id)
		return nil
	}))
}
