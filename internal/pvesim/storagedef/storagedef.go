// Package storagedef serves /storage: the definitions of storages. Nothing is
// mounted, so any server, pool or volume group that a definition names exists.
package storagedef

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/section"
)

// Area is this part of the API.
var Area = core.Area{Routes: routes}

type state struct {
	// secrets holds, by storage, what PVE keeps below /etc/pve/priv.
	secrets section.File
	// removed are deleted definitions, whose volumes are still there.
	removed []*core.Storage
	// hidden counts the deleted definitions whose id has gone to another.
	hidden int
}

func routes(rt *core.Router) {
	allocate := core.Need("/storage", "Datastore.Allocate")
	storages := &section.Collection{
		Table: table(rt.Version), Path: "/storage", Key: "storage", KeyProp: api.Storage(),
		Allow:  map[section.Verb]core.Permission{section.Create: allocate, section.Update: allocate, section.Delete: allocate},
		Load:   load,
		Locked: section.Locking("file-storage_cfg", func(verb section.Verb) string { return string(verb) + " storage failed" }),
		Exists: "storage ID '%s' already defined", Missing: "storage '%s' does not exist",
		Prepare: prepare, Check: check, Saved: saved,
	}
	storages.AddWrites(rt)

	rt.Get("/storage", core.Anyone, api.Schema{"type": storages.TypeProp()}, func(r *core.Request) (any, error) {
		list, digest := []api.Object{}, load(r.Cluster).Digest()
		for _, s := range r.SortedStorages() {
			if r.CanAny("/storage/"+s.ID, "Datastore.Audit", "Datastore.AllocateSpace") && r.Params.Or("type", s.Type) == s.Type {
				list = append(list, describe(storages.Props, s, digest))
			}
		}
		return list, nil
	})
	rt.Get(storages.EntryPath(), core.Need("/storage/{storage}", "Datastore.Allocate"), nil, func(r *core.Request) (any, error) {
		s, err := r.Storage(r.Params["storage"])
		if err != nil {
			return nil, err
		}
		return describe(storages.Props, s, load(r.Cluster).Digest()), nil
	})
}

func load(c *core.Cluster) section.File {
	file := section.File{}
	for id, s := range c.Storages {
		file[id] = api.Params{"type": s.Type}
		maps.Copy(file[id], s.Options)
	}
	return file
}

func describe(props api.Schema, s *core.Storage, digest string) api.Object {
	object := props.JSON(s.Options)
	object["storage"], object["type"], object["digest"] = s.ID, s.Type, digest
	if s.Shared() && s.Type != "esxi" {
		object["shared"] = 1
	}
	if s.Options.Has("content-dirs") {
		folders := api.Object{}
		for _, override := range s.Options.List("content-dirs") {
			content, folder, _ := strings.Cut(override, "=")
			folders[content] = folder
		}
		object["content-dirs"] = folders
	}
	return object
}

var directoryPath = regexp.MustCompile(`^/[-/a-zA-Z0-9_.@]+$`)

func prepare(c *section.Change) error {
	kind := storageTypes[c.Type]
	for name := range strings.FieldsSeq(kind.secrets) {
		delete(c.Settings, name)
	}
	if c.Verb == section.Create && kind.mounted && !c.Settings.Bool("path") {
		c.Settings["path"] = "/mnt/pve/" + c.ID
	}
	if folder, ok := c.Settings["path"]; ok && (c.Type == "dir" || c.Type == "btrfs") {
		if !directoryPath.MatchString(folder) {
			return api.Failf("illegal path for directory storage: %s", folder)
		}
		c.Settings["path"] = path.Clean(folder)
	}
	if c.Settings.Has("nodes") {
		c.Settings["nodes"] = section.Set(c.Settings["nodes"])
	}
	if !c.Settings.Has("content") {
		return nil
	}
	// What the type cannot hold is dropped without an error.
	valid := api.SplitList(kind.content)
	content := slices.DeleteFunc(api.SplitList(section.Set(c.Settings["content"])), func(name string) bool { return !slices.Contains(valid, name) })
	switch {
	case len(content) > 1 && slices.Contains(content, "none"):
		return api.Failf("unable to combine 'none' with other content types")
	case len(content) == 0 && !slices.Contains(valid, "none"):
		return api.Failf("storage does not support content type 'none'")
	case len(content) == 0:
		content = []string{"none"}
	}
	c.Settings["content"] = strings.Join(content, ",")
	return nil
}

func check(c *section.Change) error {
	if c.Verb == section.Delete {
		if c.Other(func(other api.Params) bool { return strings.HasPrefix(other["base"], c.ID+":") }) != "" {
			return api.Failf("can't remove storage - storage is used as base of another storage")
		}
		return nil
	}
	if !c.New.Has("content") {
		c.New["content"] = storageTypes[c.Type].defaultContent
	}
	if c.ID == "local" {
		delete(c.New, "nodes")
	}
	if err := checkLVM(c); err != nil {
		return err
	}
	if c.Verb == section.Create && c.Type == "zfspool" && !c.New.Has("mountpoint") {
		c.New["mountpoint"] = "/" + c.New["pool"]
	}
	if err := findZvols(c); err != nil {
		return err
	}
	c.Reply = api.Object{"storage": c.ID, "type": c.Type}
	return keepSecrets(c)
}

// findZvols notes where the server of a new ZFS over iSCSI storage has its devices.
func findZvols(c *section.Change) error {
	const key = "zfs-base-path"
	if c.Verb != section.Create || c.Type != "zfs" || c.New.Has(key) || c.Version == core.PVE8 {
		return nil
	}
	switch provider := c.New["iscsiprovider"]; provider {
	case "comstar":
		c.New[key] = "/dev/zvol/rdsk"
	case "istgt", "iet", "LIO":
		c.New[key] = "/dev/zvol"
	default:
		return api.FailAt("Storage/ZFSPlugin.pm", 35, provider+": unknown iscsi provider. Available [comstar, istgt, iet, LIO]")
	}
	return nil
}

func checkLVM(c *section.Change) error {
	if base, _, ok := core.SplitVolumeID(c.New["base"]); ok && c.Verb == section.Create {
		if c.File[base] == nil {
			return api.Failf("base storage ID '%s' does not exist", base)
		}
		if kind := c.File[base]["type"]; kind != "iscsi" {
			return api.FailAt("Storage/LVMPlugin.pm", 489, "unsupported base type '"+kind+"'")
		}
	}
	const chains = "snapshot-as-volume-chain"
	if c.Old.Bool(chains) && !c.New.Bool(chains) &&
		slices.ContainsFunc(c.Volumes(c.Storages[c.ID]), func(v *core.Volume) bool { return v.Format == "qcow2" }) {
		return api.Failf("%s - cannot disable '%s' while a qcow2 image exists", c.ID, chains)
	}
	return nil
}

func saved(c *section.Change) {
	st := core.State[state](c.Cluster)
	options := maps.Clone(c.New)
	delete(options, "type")
	switch c.Verb {
	case section.Create:
		st.define(c.Cluster, &core.Storage{ID: c.ID, Type: c.Type, Options: options})
	case section.Update:
		c.Storages[c.ID].Options = options
	case section.Delete:
		st.removed = append(st.removed, c.Storages[c.ID])
		delete(c.Storages, c.ID)
		delete(st.secrets, c.ID)
		c.Access.RemoveStorage(c.ID)
		if c.ID == "local" {
			// PVE makes this one up whenever the file lacks it.
			st.define(c.Cluster, &core.Storage{ID: "local", Type: "dir", Options: api.Params{
				"path": "/var/lib/vz", "prune-backups": "keep-all=1", "content": "backup,images,iso,rootdir,snippets,vztmpl",
			}})
		}
	}
}

// define adds a storage, which finds whatever earlier definitions left in the
// same place, and nothing of an earlier one that only had the same id.
func (st *state) define(c *core.Cluster, s *core.Storage) {
	for i, old := range st.removed {
		if old.ID == s.ID && place(old) != place(s) {
			st.hidden++
			st.removed[i] = &core.Storage{ID: old.ID + "~" + strconv.Itoa(st.hidden), Type: old.Type, Options: old.Options}
			c.RehomeVolumes(old, st.removed[i])
		}
	}
	st.removed = slices.DeleteFunc(st.removed, func(old *core.Storage) bool {
		if place(old) != place(s) {
			return false
		}
		c.RehomeVolumes(old, s)
		return true
	})
	c.Storages[s.ID] = s
}

// place identifies where a storage's data is.
func place(s *core.Storage) string {
	parts := []string{s.Type}
	for name := range strings.FieldsSeq(storageTypes[s.Type].backing) {
		parts = append(parts, s.Options[name])
	}
	return strings.Join(parts, "\n")
}
