package guest

import (
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/job"
)

// Extract moves the parameters that schema declares out of a request.
func Extract(p api.Params, schema api.Schema) api.Params {
	extracted := api.Params{}
	for name := range schema {
		if p.Has(name) {
			extracted[name] = p.Take(name)
		}
	}
	return extracted
}

// ForkCreate claims the id, and forks the task that builds the guest. If build fails, the volumes that it made are freed.
func (h *Handle) ForkCreate(p api.Params, lockWait time.Duration, build func(h *Handle) (made []string, err error)) (any, error) {
	refusal := func(err error) error { return api.Failf("unable to create %s %d - %v", h.Noun(), h.ID, err) }
	if err := h.Claim(); err != nil {
		return nil, refusal(err)
	}
	task := h.Spawn(h.TaskType("create"), func(worker *Handle) error {
		worker.Entry = h.Entry
		err := worker.Flocked(core.Exclusive, lockWait, func() error {
			if made, err := build(worker); err != nil {
				worker.FreeAll(made)
				return refusal(err)
			}
			return worker.JoinPool(h.ID, p["pool"])
		})
		if err == nil {
			worker.finishCreate(p)
		}
		return err
	})
	task.Finally = func() {
		if task.Err != nil {
			h.Abandon()
		}
	}
	return task.UPID, nil
}

// DestroyParams are the parameters that both kinds of destroy take.
var DestroyParams = api.Schema{"purge": api.Bool(), "destroy-unreferenced-disks": api.Bool()}

// CheckRemovable fails if protection, HA or replication stands in the way of a destroy.
func (h *Handle) CheckRemovable(p api.Params) error {
	if err := h.CheckProtection("can't remove %s %d", h.Noun(), h.ID); err != nil || p.Bool("purge") {
		return err
	}
	return First(
		FailIf(h.Hooks.HA.State(h.ID) != "", "unable to remove %s %d - used in HA resources and purge parameter not set.", h.Noun(), h.ID),
		job.CheckNotReplicated(h.Cluster, h.ID),
	)
}

// Destroy frees the volumes that the guest owns and removes it. It asks onFailure whether to go on without one.
func (h *Handle) Destroy(p api.Params, onFailure func(volume string, err error) error) error {
	doomed := append(h.AllDisks(h.Config), h.AllDisks(h.Pending)...)
	for _, snapshot := range h.Snapshots {
		doomed = append(doomed, ReadDisk("vmstate", snapshot["vmstate"]))
	}
	if p.Bool("destroy-unreferenced-disks") {
		doomed = append(doomed, h.volumesWithID()...)
	}
	for _, d := range doomed {
		if d.IsMedium() || !h.Owns(d.Volume) {
			continue
		}
		if err := h.Free(d.Volume); err != nil {
			if err := onFailure(d.Volume, err); err != nil {
				return err
			}
		}
	}
	// PVE first touches the configuration now.
	if err := h.checkConfigWritable(); err != nil {
		return err
	}
	h.RemoveGuest(h.Entry, p.Bool("purge"))
	return nil
}

func (h *Handle) volumesWithID() (disks []Disk) {
	for _, storage := range h.SortedStorages() {
		if _, err := h.ActiveStorage(storage.ID); err != nil || !storage.Holds(h.diskContent()) {
			continue
		}
		for _, volume := range h.Volumes(storage) {
			if volume.Content == "images" && volume.Owner == h.ID {
				disks = append(disks, Disk{Volume: volume.ID})
			}
		}
	}
	return disks
}

// diskContent is the content type that a storage needs for this kind's disks.
func (h *Handle) diskContent() string { return h.pick("images", "rootdir") }

// CheckTemplatable fails unless the guest can become a template.
func (h *Handle) CheckTemplatable(again bool) error {
	running := "VM to template if VM"
	if h.Kind.Type() == core.LXC {
		running = "CT to template if the CT"
	}
	return First(
		h.CheckLock(),
		FailIf(len(h.Snapshots) > 0, "unable to create template, because %s contains snapshots", h.Noun()),
		FailIf(h.IsTemplate() && !again, "you can't convert a template to a template"),
		FailIf(h.IsRunning(), "you can't convert a %s is running", running),
	)
}
