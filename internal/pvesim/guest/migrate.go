package guest

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// StorageMapParam declares "1", one storage, or pairs such as "a:b,c:d".
var StorageMapParam = api.String().List(func(entry string) error {
	if entry == "1" {
		return nil
	}
	return Each(strings.SplitN(entry, ":", 2), api.StorageID)
})

// Migration is a request to move a guest.
type Migration struct {
	Target string
	Params api.Params
	// storages maps a storage to the one to use on the target, and "" to the default.
	storages map[string]string
}

// Mapped reports whether the request names other storages.
func (m Migration) Mapped() bool { return len(m.storages) > 0 }

func (m Migration) storageFor(source *core.Storage) string {
	if source.Shared() {
		return source.ID
	}
	return cmp.Or(m.storages[source.ID], m.storages[""], source.ID)
}

// CheckMigrationTarget makes the checks that come before the guest is looked at.
func (h *Handle) CheckMigrationTarget(target string) error {
	if target == h.Node {
		return api.BadParamf("target", "target is local node.")
	}
	return First(h.CheckQuorum(), h.CheckNode(target))
}

// NewMigration reads a request whose storage map is in the parameter mapParam.
func (h *Handle) NewMigration(p api.Params, mapParam string) (Migration, error) {
	m := Migration{Target: p["target"], Params: p, storages: map[string]string{}}
	for _, entry := range p.List(mapParam) {
		source, target, paired := strings.Cut(entry, ":")
		if !paired {
			source, target = "", entry
		}
		if entry == "1" {
			continue
		}
		if m.storages[source] != "" {
			reason := "duplicate mapping for source '" + source + "'"
			if !paired {
				reason = "default target ID can only be provided once"
			}
			return m, api.BadParamf(mapParam, "failed to parse storage map: %s\n", reason)
		}
		m.storages[source] = target
		storage, err := h.On(m.Target).ActiveStorage(target)
		if err := First(h.Need("VM.Config.Disk"), err, h.NeedSpace(target)); err != nil {
			return m, err
		}
		if !storage.Holds(h.diskContent()) {
			return m, api.Failf("storage '%s' does not support %s", target, h.pick("vm images", "CT rootdirs"))
		}
	}
	return m, nil
}

// ForkMigration moves the guest in a task, or asks HA to if that manages it.
func (h *Handle) ForkMigration(m Migration) *core.Task {
	if !h.UnderHA() {
		return h.forkMigration(m)
	}
	return h.Spawn("hamigrate", func(h *Handle) error {
		h.Logf("Requesting HA migration for %s %d to node %s", h.Noun(), h.ID, m.Target)
		return h.haCommand("migrate "+h.resourceID()+" "+m.Target, h.Hooks.HA.Migrate(h.ID, m.Target))
	})
}

func (h *Handle) forkMigration(m Migration) *core.Task {
	return h.Spawn(h.pick("qmigrate", "vzmigrate"), func(h *Handle) error {
		switch err := h.Kind.Migrate(h, m); {
		case errors.Is(err, errWhileLive):
			h.LogMigration("ERROR: migration finished with problems (duration 00:00:00)")
			return errWhileLive
		case err != nil:
			h.LogMigration("ERROR: migration aborted (duration 00:00:00): %v", err)
			return api.Failf("migration aborted")
		}
		h.LogMigration("migration finished successfully (duration 00:00:00)")
		return nil
	})
}

// CheckStoragesOn fails unless the target has a fitting storage for each of the disks.
func (h *Handle) CheckStoragesOn(m Migration, disks []Disk) error {
	return Each(disks, func(d Disk) error {
		if d.Storage() == "" || d.IsNew() {
			return nil
		}
		name, err := h.ParseVolume(d.Volume)
		if err != nil {
			return err
		}
		storage, err := h.On(m.Target).ActiveStorage(m.storageFor(name.Storage))
		if err != nil {
			return err
		}
		content := h.pick(name.Content, "rootdir")
		return FailIf(!storage.Holds(content), "%s: content type '%s' is not available on storage '%s'", d.Volume, content, storage.ID)
	})
}

// CheckReachable fails if the target is down.
func (h *Handle) CheckReachable(m Migration) error {
	return FailIf(!h.FindNode(m.Target).Online, "Can't connect to destination address using public key")
}

// LocalDisks returns each disk of any section that the other nodes cannot see, once.
func (h *Handle) LocalDisks() (disks []Disk) {
	for _, section := range h.Sections() {
		for _, d := range h.AllDisks(section) {
			storage := h.Storages[d.Storage()]
			everywhere := d.Volume == "none" || d.IsNew() || d.IsPath() && d.Options.Bool("shared") || storage != nil && storage.Shared()
			if !everywhere && !Holds(disks, d.Volume) {
				disks = append(disks, d)
			}
		}
	}
	return disks
}

// LogMigration adds a line to a migration's log, where each starts with the time.
func (h *Handle) LogMigration(format string, args ...any) {
	h.Logf(time.Now().Format(time.DateTime)+" "+format, args...)
}
