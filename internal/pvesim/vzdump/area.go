// Package vzdump simulates /nodes/{node}/vzdump: taking backups, and reading the configuration in one.
package vzdump

import (
	"slices"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/job"
)

// Area is this part of the API.
var Area = core.Area{Routes: func(rt *core.Router) {
	rt.Post("/nodes/{node}/vzdump", core.Anyone, job.RunParams(), start)
	rt.Get("/nodes/{node}/vzdump/extractconfig", core.Anyone, api.Schema{"volume": api.String().Required()}, extractConfig)
}}

// start answers "OK" in place of a task if none of the guests is on the node.
func start(r *core.Request) (any, error) {
	storage := "/storage/" + r.Params.Or("storage", "local")
	if err := job.CheckRun(r); err != nil {
		return nil, err
	}
	if r.Params.Has("prune-backups") {
		if err := r.Check(storage, "Datastore.Allocate"); err != nil {
			return nil, err
		}
	}
	var ids []int
	for _, text := range r.Params.List("vmid") {
		id, _ := strconv.Atoi(text)
		if g := r.Guests[id]; g == nil || g.Node == r.Node {
			ids = append(ids, id)
		}
	}
	switch {
	case !r.Params.Has("vmid"):
		return nil, api.Failf("the simulator backs up only the guests in vmid")
	case ids == nil:
		return "OK", nil
	}
	if err := r.Check(storage, "Datastore.AllocateSpace"); err != nil {
		return nil, err
	}
	taskID := ""
	if slices.Sort(ids); len(ids) == 1 {
		taskID = strconv.Itoa(ids[0])
	}
	return r.Fork("vzdump", taskID, func(w *core.Worker) error { return backUpAll(w, job.WithDefaults(w, r.Params), ids) }).UPID, nil
}

func extractConfig(r *core.Request) (any, error) {
	id := strings.TrimSpace(r.Params["volume"])
	if err := r.CheckVolumeAccess(0, id, "backup"); err != nil {
		return nil, err
	}
	name, err := r.ParseVolume(id)
	if err != nil {
		return nil, err
	}
	if err := r.Check(core.GuestPath(name.Owner), "VM.Backup"); err != nil {
		return nil, err
	}
	backup, err := r.OpenArchive(id)
	if err != nil {
		return nil, err
	}
	return backup.Archive.Config, nil
}
