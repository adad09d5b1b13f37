package content

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

func volumeRoutes(rt *core.Router) {
	const one = storagePath + "/content/{volume...}"
	rt.Get(storagePath+"/content", mayBrowse, api.Schema{"content": api.String().Format(contentType), "vmid": api.VMID()}, listVolumes)
	rt.Post(storagePath+"/content", core.Need("/storage/{storage}", "Datastore.AllocateSpace"), api.Schema{
		"filename": api.String().Required(), "vmid": api.VMID().Required(), "size": api.String().Pattern(`\d+[MG]?`).Required(),
		"format": api.Enum("raw", "qcow2", "subvol", "vmdk").Requires("size"),
	}, allocate)
	rt.Get(one, core.Anyone, nil, withVolume(volumeInfo))
	rt.Put(one, core.Anyone, api.Schema{"notes": api.String(), "protected": api.Bool()}, withVolume(setAttributes))
	rt.Delete(one, core.Anyone, api.Schema{"delay": api.Int().Range(1, 30)}, withVolume(deleteVolume))
}

// withVolume reads the volume's name, which may come with or without its storage.
func withVolume(handle func(*core.Request, core.VolumeName) (any, error)) core.Handler {
	return func(r *core.Request) (any, error) {
		id, storage := r.Params["volume"], r.Params["storage"]
		if !strings.Contains(id, ":") {
			id = storage + ":" + id
		} else if named, _, ok := core.SplitVolumeID(id); !ok {
			return nil, api.BadParamf("volume", "%v\n", api.VolumeID(id))
		} else if named != storage {
			return nil, api.BadParamf("volume", "storage ID mismatch (%s != %s)\n", named, storage)
		}
		name, err := r.ParseVolume(id)
		if err != nil {
			return nil, err
		}
		return handle(r, name)
	}
}

func listVolumes(r *core.Request) (any, error) {
	storage, err := r.ActiveStorage(r.Params["storage"])
	if err != nil {
		return nil, err
	}
	rows := []api.Object{}
	for _, v := range r.Volumes(storage) {
		content := v.Content
		if g := r.Guests[v.Owner]; content == "images" && g != nil && g.Type == core.LXC {
			content = "rootdir"
		}
		// PVE's filter by guest lets snippets and imports through.
		foreign := r.Params.Has("vmid") && v.Owner != r.VMID() && content != "snippets" && content != "import"
		// An iSCSI storage lists its LUNs whichever content is asked for.
		unwanted := !storage.OffersLUNs() && (r.Params.Or("content", content) != content || !storage.Holds(content))
		if foreign || unwanted || !v.Listed() || r.CheckVolumeAccess(0, v.ID, "") != nil {
			continue
		}
		row := api.Object{"volid": v.ID, "content": content, "format": v.Format, "size": v.Size, "ctime": v.Created.Unix()}
		if v.Content == "images" {
			describeDisk(row, v)
		} else {
			describeFile(row, v)
		}
		if r.HidesSize(v) {
			delete(row, "size")
			row["approximate-size"] = v.LogicalVolumeSize()
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func describeDisk(row api.Object, v *core.Volume) {
	row["vmid"] = v.Owner
	switch kind := v.Storage.Type; {
	case v.Storage.FileBased():
		row["used"], row["parent"] = v.Used(), nil
		if v.Base != "" {
			row["parent"] = "../" + path.Dir(path.Dir(strings.TrimPrefix(v.ID, v.Storage.ID+":")))
		}
	case v.Storage.OffersLUNs():
		delete(row, "ctime")
	case kind == "lvm", kind == "lvmthin":
		row["ctime"] = strconv.FormatInt(v.Created.Unix(), 10)
	default:
		delete(row, "ctime")
		row["name"], row["parent"] = v.Name, nil
		if v.Base != "" {
			row["parent"] = v.Base + "@__base__"
		}
	}
}

func describeFile(row api.Object, v *core.Volume) {
	row["size"] = v.File.Size
	suffix := strings.TrimPrefix(path.Ext(v.Name), ".")
	switch v.Content {
	case "iso":
		row["format"] = "iso"
	case "snippets":
		row["format"] = "snippet"
	case "vztmpl":
		if row["format"] = suffix; suffix != "tar" {
			row["format"] = "t" + suffix
		}
	case "backup":
		_, row["format"], _ = strings.Cut(v.Name, ".")
		row["subtype"] = "unknown"
		if !v.Storage.FileBased() {
			row["vmid"], row["subtype"], row["format"] = v.Owner, map[string]string{"pbs-vm": "qemu", "pbs-ct": "lxc"}[v.Format], v.Format
		} else if v.Owner != 0 {
			row["vmid"], row["subtype"] = v.Owner, strings.Split(v.Name, "-")[1]
		}
		if addAttributes(row, v); v.Notes != "" {
			row["notes"], _, _ = strings.Cut(v.Notes, "\n")
		}
	}
}

func addAttributes(row api.Object, v *core.Volume) {
	if v.Notes != "" {
		row["notes"] = v.Notes
	}
	if v.Protected {
		row["protected"] = 1
	}
}

func allocate(r *core.Request) (any, error) {
	text := strings.TrimSpace(r.Params["size"])
	if !strings.ContainsAny(text, "MG") {
		text += "K"
	}
	size, _ := api.ParseSize(text)
	disk := core.NewDisk{Storage: r.Params["storage"], Owner: r.VMID(), Format: r.Params["format"], Name: r.Params["filename"], Size: size}
	if suffix := strings.TrimPrefix(path.Ext(disk.Name), "."); slices.Contains([]string{"raw", "qcow2", "vmdk"}, suffix) {
		if disk.Format != "" && disk.Format != suffix {
			return nil, api.BadParamf("format", "different storage formats (%s != %s)", disk.Format, suffix)
		}
		disk.Format = suffix
	}
	v, err := r.Allocate(disk)
	if err != nil {
		return nil, err
	}
	return v.ID, nil
}

func accessibleVolume(r *core.Request, name core.VolumeName) (*core.Volume, error) {
	if err := r.CheckVolumeAccess(0, name.ID, ""); err != nil {
		return nil, err
	}
	// PVE activates neither the storage nor the volume for this.
	v, err := r.Volume(name.ID)
	unreachable := r.Lost(name.Storage) && name.Storage.FileBased() || v != nil && r.HidesSize(v)
	if v == nil && err == nil || unreachable {
		return nil, api.Failf("volume_size_info on '%s' failed - no format", name.ID)
	}
	return v, err
}

func volumeInfo(r *core.Request, name core.VolumeName) (any, error) {
	v, err := accessibleVolume(r, name)
	if err != nil {
		return nil, err
	}
	if v.Size == 0 && v.Format != "subvol" {
		return nil, api.Failf("volume '%s' has size zero", name.ID)
	}
	info := api.Object{"path": v.Path(), "size": api.RoundUp(v.Size, 512), "format": v.Format, "used": 0}
	if v.Storage.FileBased() {
		info["used"] = v.Used()
	}
	if v.Format == "ova" {
		info["format"] = "raw"
	}
	addAttributes(info, v)
	return info, nil
}

func setAttributes(r *core.Request, name core.VolumeName) (any, error) {
	v, err := accessibleVolume(r, name)
	switch {
	case err != nil:
		return nil, err
	case v.Content != "backup" && r.Params.Has("notes"):
		return nil, api.Failf("only backups can have notes")
	case v.Content != "backup" && r.Params.Has("protected"):
		return nil, api.Failf("only backups support attribute 'protected'")
	}
	v.Notes, v.Protected = r.Params.Or("notes", v.Notes), r.Params.BoolOr("protected", v.Protected)
	return nil, nil
}

// deleteVolume does not ask whether a guest uses the volume.
func deleteVolume(r *core.Request, name core.VolumeName) (any, error) {
	id, allow := name.Storage.ID, core.Need("/storage/{storage}", "Datastore.Allocate")
	if name.Owner != 0 {
		id = strconv.Itoa(name.Owner) + "@" + id
		if name.Content == "backup" {
			allow = core.All(core.Need("/storage/{storage}", "Datastore.AllocateSpace"), core.Need(core.GuestPath(name.Owner), "VM.Backup"))
		}
	}
	if err := allow(r); err != nil {
		return nil, err
	}
	task := r.Fork("imgdel", id, func(w *core.Worker) error {
		if v := w.FindVolume(name.ID); v != nil && v.Protected {
			return api.Failf("cannot remove protected volume '%s/%s' on '%s'", v.Content, v.Name, v.Storage.ID)
		}
		if err := w.Free(name.ID); err != nil {
			return err
		}
		w.Logf("Removed volume '%s'", name.ID)
		return nil
	})
	if ended, _ := r.Await(task.Done(), time.Duration(r.Params.Int("delay"))*time.Second); ended {
		return nil, task.Err
	}
	return task.UPID, nil
}
