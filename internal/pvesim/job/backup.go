package job

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

func backupRoutes(rt *core.Router) {
	const path = "/cluster/backup"
	audit, modify := core.Need("/", "Sys.Audit"), core.Need("/", "Sys.Modify")
	key := api.Schema{"id": api.String().MaxLen(50).Pattern(`\S+`)}
	rt.Get("/nodes/{node}/vzdump/defaults", core.Anyone, api.Schema{"storage": api.String()}, readDefaults)
	rt.Get(path, audit, nil, listBackups)
	rt.Get(path+"/{id}", audit, key, func(r *core.Request) (any, error) {
		id := r.Params["id"]
		if job := stateOf(r.Cluster).backups[id]; job != nil {
			return describeBackup(id, job), nil
		}
		return nil, noSuchBackup(id)
	})
	rt.Post(path, modify, backupProps.With(legacySchedule, api.Schema{"id": api.String().Format(api.ConfigID)}), createBackup)
	rt.Put(path+"/{id}", modify, backupProps.With(legacySchedule, key, api.Schema{"delete": api.String().List(api.ConfigID)}), updateBackup)
	rt.Delete(path+"/{id}", modify, key, func(r *core.Request) (any, error) {
		return withJobs(r, func(st *state) error {
			if st.backups[r.Params["id"]] == nil {
				return noSuchBackup(r.Params["id"])
			}
			st.removeBackup(r.Params["id"])
			return nil
		})
	})
}

func noSuchBackup(id string) error { return api.BadParamf("id", "No such job '%s'", id) }

// withJobs runs a write under the lock, which turns a 400 into a 500.
func withJobs(r *core.Request, write func(st *state) error) (any, error) {
	if err := r.WithClusterLock("file-jobs_cfg", func() error { return write(stateOf(r.Cluster)) }); err != nil {
		return nil, api.Failf("%v", err)
	}
	return nil, nil
}

func describeBackup(id string, job api.Params) api.Object {
	object := backupProps.JSON(job)
	object["id"] = id
	for name, parse := range propertyStrings {
		if job.Has(name) {
			settings, _ := parse(job[name])
			fields := api.Object{}
			for key, text := range settings {
				// Booleans come back as numbers, and numbers as text.
				if fields[key] = text; key == "enabled" || key == "keep-all" {
					fields[key] = api.Flag(settings.Bool(key))
				}
			}
			object[name] = fields
		}
	}
	return object
}

func listBackups(r *core.Request) (any, error) {
	st, rows := stateOf(r.Cluster), []api.Object{}
	for _, id := range st.backupOrder {
		row := describeBackup(id, st.backups[id])
		cal, _ := parseCalendar(st.backups[id]["schedule"])
		if next, ok := cal.next(time.Now()); ok {
			row["next-run"] = next.Unix()
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func createBackup(r *core.Request) (any, error) {
	settings, err := backupSettings(r)
	if err != nil {
		return nil, err
	}
	if err := checkTarget(r, settings); err != nil {
		return nil, err
	}
	if !settings.Has("schedule") {
		return nil, api.BadParamf("schedule", "neither 'starttime' nor 'schedule' were set")
	}
	id := r.Params.Or("id", uuid.NewString())
	settings["enabled"] = settings.Or("enabled", "1")
	return withJobs(r, func(st *state) error {
		if st.backups[id] != nil {
			return api.Failf("Job '%s' already exists", id)
		}
		if err := checkSelection(settings, true); err != nil {
			return err
		}
		job, err := backupTable.New("vzdump", settings)
		if err == nil {
			st.backups[id], st.backupOrder = backupTable.Stored(job), append(st.backupOrder, id)
		}
		return err
	})
}

func updateBackup(r *core.Request) (any, error) {
	settings, err := backupSettings(r)
	if err != nil {
		return nil, err
	}
	id, remove := r.Params["id"], r.Params.List("delete")
	if settings.Has("storage") || slices.Contains(remove, "storage") {
		if err := checkTarget(r, settings); err != nil {
			return nil, err
		}
	}
	return withJobs(r, func(st *state) error {
		if len(settings)+len(remove) == 0 {
			return api.Failf("no options specified")
		}
		if err := checkSelection(settings, false); err != nil {
			return err
		}
		if err := backupTable.CheckSettings("vzdump", settings); err != nil {
			return err
		}
		if st.backups[id] == nil {
			return api.Failf("no such vzdump job")
		}
		if err := checkTarget(r, st.backups[id]); err != nil {
			return err
		}
		job, err := editBackup(st.backups[id], settings, remove)
		if err == nil {
			st.backups[id] = backupTable.Stored(job)
		}
		return err
	})
}

func editBackup(old, settings api.Params, remove []string) (api.Params, error) {
	job := maps.Clone(old)
	for _, name := range remove {
		if _, known := backupProps[name]; !known || name == "enabled" || name == "schedule" {
			return nil, api.BadParamf("delete", "unknown option '%s'", name)
		}
		delete(job, name)
	}
	maps.Copy(job, settings)
	// One way of selecting guests displaces the others.
	var displaced []string
	switch {
	case settings.Has("vmid"):
		displaced = []string{"all", "exclude", "pool"}
	case settings.Bool("all"):
		displaced = []string{"vmid", "pool"}
	case job.Bool("pool"):
		displaced = []string{"vmid", "all", "exclude"}
	}
	for _, name := range displaced {
		delete(job, name)
	}
	return job, checkSelection(job, true)
}

func (st *state) removeBackup(id string) {
	delete(st.backups, id)
	st.backupOrder = slices.DeleteFunc(st.backupOrder, func(other string) bool { return other == id })
}

// purgeBackups takes a guest out of every job, and deletes a job that named no other.
func (st *state) purgeBackups(guest int) {
	for id, job := range st.backups {
		name := "vmid"
		if !job.Has(name) {
			name = "exclude"
		}
		rest := slices.DeleteFunc(job.List(name), func(other string) bool { return other == strconv.Itoa(guest) })
		switch {
		case len(rest) > 0:
			job[name] = strings.Join(rest, ",")
		case name == "vmid":
			st.removeBackup(id)
		default:
			delete(job, name)
		}
	}
}
