package container

import (
	"cmp"
	"fmt"

	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// IsBackedUp implements guest.Kind.
func (Kind) IsBackedUp(config option.Config, key string) bool {
	backup := Rows().Find("mounts").Fields().Find("backup").Decode(config.Props(key).Get("backup"))
	return key == guest.KeyRootDisk || backup.Bool() && !isBindMount(config[key])
}

// Restore implements guest.Kind. The request names each volume to make. Otherwise Proxmox would put all on one
// storage, make blank ones for the mount points that the backup has left out, and refuse bind mounts to a token.
func (k Kind) Restore(r *guest.Restoration) {
	r.Params.Set("ostemplate", string(r.Archive)).SetBool("restore", true)
	r.Need(option.Path{"restore"}, pve.ConfigDisk)
	for _, key := range r.Config.Keys() {
		if !isDrive(key) {
			continue
		}
		if !k.IsBackedUp(r.Config, key) {
			r.LeaveOut(key)
			continue
		}
		props := r.Config.Props(key)
		archived, _ := option.ParseStoredSize(props.Get("size"))
		size := max(archived, r.WrittenAt(key).Get("size").Size())
		storage := cmp.Or(r.WantedStorage(key), guest.VolumeOf(r.Config[key]).Storage())
		r.Params.Set(key, props.With(storage+":"+size.InGiB(), "").Without("size").String())
		r.Config[key] = props.With(size.String(), "size").String()
		r.Place(key, storage, "raw")
	}
	restoreUnprivileged(r)
	if guest.IsTemplate(r.Config) && !r.Want.Get(guest.KeyTemplate).Bool() {
		r.Refuse(option.Path{guest.KeyTemplate}, "its backup is of a template", "Proxmox restores that only as a template. Set template = true, and clone containers from it.")
	}
	restoreRawLines(r)
}

// restoreRawLines warns of the lines that neither Proxmox nor the configuration brings back.
func restoreRawLines(r *guest.Restoration) {
	if r.IsRoot {
		guest.PutRawLines(r.Config, r.Archived.RawLines)
		return
	}
	archived := option.Config{}
	guest.PutRawLines(archived, r.Archived.RawLines)
	for _, field := range rawFields() {
		if archived[field.Key] != "" && r.Want.Get(field.Path...).IsNull() {
			r.Warn(option.Path{"restore"}, "is restored without its raw lxc.* lines", fmt.Sprintf(
				"Proxmox restores them only for root@pam logged in with its password. To have them written over SSH, set %s = %s", field.Path, field.Row.Literal(field.Read(archived))))
		}
	}
}

// restoreUnprivileged lets the configuration decide, as a restore is the one time that Proxmox can change it.
func restoreUnprivileged(r *guest.Restoration) {
	const key = "unprivileged"
	was := r.Config[key] == "1"
	is := r.Want.Get(key).Or(option.Of(was)).Bool()
	if is != was && r.Want.Get(key).IsSet() {
		r.Params.SetBool(key, is)
		r.Config[key] = option.Of(is).Text()
		if was && !r.IsRoot && r.Config["features"] != "" {
			r.Warn(option.Path{key}, "is restored without its features", "Only root@pam can give them to a privileged container.")
			delete(r.Config, "features")
		}
	}
	if r.Config[key] != "1" {
		r.NeedSince(9, option.Path{key}, "/", pve.SysModify)
	}
}
