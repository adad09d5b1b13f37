package disk

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// mount is a systemd unit, which names its file system by UUID.
type mount struct {
	device           *device
	uuid, filesystem string
}

func mountRoutes(rt *core.Router) {
	const path = base + "/directory"
	rt.Get(path, mayRead, nil, listMounts)
	rt.Post(path, mayModify, creation.With(oneDevice, api.Schema{"filesystem": api.Enum("ext4", "xfs")}), createMount)
	rt.Delete(path+"/{name}", mayModify, removal, removeMount)
}

func mountPoint(name string) string { return "/mnt/pve/" + name }

func unitName(name string) string {
	return "mnt-pve-" + strings.ReplaceAll(name, "-", `\x2d`) + ".mount"
}

func listMounts(r *core.Request) (any, error) {
	h, rows := hostOf(r.Cluster, r.Node), []api.Object{}
	for _, name := range sortedNames(h.mounts) {
		m := h.mounts[name]
		rows = append(rows, api.Object{
			"unitfile": "/etc/systemd/system/" + unitName(name), "path": mountPoint(name), "device": "/dev/disk/by-uuid/" + m.uuid, "type": m.filesystem, "options": "defaults",
		})
	}
	return rows, nil
}

func createMount(r *core.Request) (any, error) {
	devices, err := unusedDevices(r, r.Params["device"])
	if err != nil {
		return nil, err
	}
	name, d := r.Params["name"], devices[0]
	if m := hostOf(r.Cluster, r.Node).mounts[name]; m != nil {
		return nil, api.Failf("the path for '%s' is already mounted: %s (%s)", name, mountPoint(name), m.device.path())
	}
	return locked(r, "dircreate", name, func(w *core.Worker, h *host) error {
		if err := checkUnused(d); err != nil {
			return err
		}
		if d.parent == nil {
			d = d.partition(1, d.size-api.MiB, "")
		}
		d.used, d.mounted = r.Params.Or("filesystem", "ext4"), true
		sum := sha256.Sum256([]byte(w.Task.UPID))
		h.mounts[name] = &mount{d, fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16]), d.used}
		addStorage(w, r.Params, "dir", api.Params{"path": mountPoint(name), "is_mountpoint": "1", "content": "backup,images,iso,rootdir,snippets,vztmpl"})
		return nil
	})
}

// removeMount keeps the files unless the disk is wiped.
func removeMount(r *core.Request) (any, error) {
	if err := checkStorageRight(r); err != nil {
		return nil, err
	}
	name := r.Params["name"]
	return locked(r, "dirremove", name, func(w *core.Worker, h *host) error {
		m := h.mounts[name]
		if m == nil {
			return api.Failf("command 'systemctl stop %s' failed: exit code 5", unitName(name))
		}
		delete(h.mounts, name)
		m.device.mounted = false
		removeStorages(w, r.Params, func(s *core.Storage) bool { return s.Type == "dir" && s.Path() == mountPoint(name) })
		if !r.Params.Bool("cleanup-disks") {
			return nil
		}
		dropVolumes(w, func(s *core.Storage) bool { return s.Type == "dir" && isWithin(s.Path(), mountPoint(name)) })
		if m.device.wipe(); len(m.device.disk().partitions) == 1 {
			m.device.disk().wipe()
		}
		return nil
	})
}
