package vzdump

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/firewall"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
	"terraform.local/pve/proxmox/internal/pvesim/storagedef"
)

// lockWait is how long a backup waits for another on its node.
const lockWait = 3 * time.Hour

// run is one task of vzdump.
type run struct {
	*core.Worker
	settings api.Params
	storage  *core.Storage
	// keep is how many backups of a guest the retention allows, or 0 for all.
	keep int
}

func backUpAll(w *core.Worker, settings api.Params, ids []int) (err error) {
	r := run{Worker: w, settings: settings}
	if r.storage, err = w.ActiveStorage(settings["storage"]); err != nil {
		return api.Failf("could not activate storage '%s': %v", settings["storage"], err)
	}
	if !r.storage.Holds("backup") {
		return api.Failf("could not get storage information for '%s': can't use storage '%[1]s' for backups - wrong content type", r.storage.ID)
	}
	if retention, _ := storagedef.ParseRetention(settings["prune-backups"]); !retention.Has("keep-all") {
		for name := range retention {
			r.keep += retention.Int(name)
		}
	}
	return w.WithFlock("/var/run/vzdump.lock", core.Exclusive, lockWait, func() error {
		if err := guest.Each(ids, func(id int) error { return w.Check(core.GuestPath(id), "VM.Backup") }); err != nil {
			return err
		}
		failed := false
		for _, id := range ids {
			if err := r.backUp(id); err != nil {
				w.Logf("ERROR: Backup of VM %d failed - %v", id, err)
				failed = true
			}
		}
		return guest.FailIf(failed, "job errors")
	})
}

func (r run) backUp(id int) error {
	g := r.Guests[id]
	if g == nil {
		return api.Failf("unable to find VM '%d'", id)
	}
	if r.settings["mode"] == "stop" && r.Hooks.HA.State(id) == "started" {
		return api.Failf("Cannot execute a backup with stop mode on a HA managed and enabled Service. Use snapshot mode or disable the Service.")
	}
	prunes := r.settings.BoolOr("remove", true)
	if r.keep > 0 && !prunes && !r.settings.Bool("protected") && len(r.unprotected(g)) >= r.keep {
		return api.Failf("There is a max backup limit of %d enforced by the target storage or the vzdump parameters. Either increase the limit or delete old backups.", r.keep)
	}
	h, err := guest.Open(r.Worker, g)
	if err != nil {
		return err
	}
	r.Logf("INFO: Starting Backup of VM %d (%s)", id, g.Type)
	if err := h.SetLock("backup"); err != nil {
		return err
	}
	defer func() { h.Note(h.RemoveLock()) }()
	if err := r.write(h); err != nil || !prunes || r.keep == 0 {
		return err
	}
	// Each count of the retention is taken for that many of the newest, whatever its period.
	all := r.unprotected(g)
	return guest.Each(all[:max(0, len(all)-r.keep)], func(v *core.Volume) error { return r.Free(v.ID) })
}

// unprotected lists the guest's backups that a retention applies to, the oldest first.
func (r run) unprotected(g *core.Guest) []*core.Volume {
	return slices.DeleteFunc(r.Volumes(r.storage), func(v *core.Volume) bool {
		return v.Archive == nil || v.Owner != g.ID || v.Archive.Type != g.Type || v.Protected
	})
}

func (r run) write(h *guest.Handle) error {
	archive, err := h.Archive()
	if err != nil {
		return err
	}
	archive.Firewall = firewall.BackUp(r.Cluster, h.ID)
	// A real backup takes more than the second that its name tells.
	made := time.Now().Truncate(time.Second)
	for _, v := range r.Volumes(r.storage) {
		if v.Archive != nil && v.Owner == h.ID && !v.Created.Before(made) {
			made = v.Created.Add(time.Second)
		}
	}
	name, err := r.ParseVolume(r.storage.ID + ":backup/" + r.archiveName(h.Entry, made))
	if err != nil {
		return err
	}
	if r.storage.FileBased() {
		r.Logf("INFO: creating vzdump archive '%s'", name.Path())
	} else {
		r.Logf("INFO: creating Proxmox Backup Server archive '%s'", name.Name)
	}
	if r.Sleep(r.Timing.Copy) != nil {
		return api.Failf("interrupted by signal")
	}
	volume, err := r.PutArchive(name.ID, archive, made)
	if err != nil {
		return err
	}
	volume.Protected = r.settings.Bool("protected")
	volume.Notes = strings.NewReplacer(`\\`, `\`, `\n`, "\n", "{{vmid}}", strconv.Itoa(h.ID), "{{node}}", r.Node,
		"{{guestname}}", h.Config["name"]+h.Config["hostname"]).Replace(r.settings["notes-template"])
	return nil
}

func (r run) archiveName(g *core.Guest, made time.Time) string {
	group, format := "vm", "vma"
	if g.Type == core.LXC {
		group, format = "ct", "tar"
	}
	if !r.storage.FileBased() {
		return fmt.Sprintf("%s/%d/%s", group, g.ID, made.UTC().Format(time.RFC3339))
	}
	compression := map[string]string{"1": ".lzo", "lzo": ".lzo", "gzip": ".gz", "zstd": ".zst"}[r.settings["compress"]]
	return fmt.Sprintf("vzdump-%s-%d-%s.%s%s", g.Type, g.ID, made.UTC().Format("2006_01_02-15_04_05"), format, compression)
}
