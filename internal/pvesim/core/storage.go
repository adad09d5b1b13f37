package core

import (
	"maps"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
)

// Storage is an entry of storage.cfg.
type Storage struct {
	ID, Type string
	// Options are its settings as text, under the API's names: content, nodes,
	// shared, disable, format, path, vgname, thinpool, pool and so on.
	Options api.Params
}

// RootDiskSize is the size of a node's own file system.
const RootDiskSize int64 = 270553174016

// layout is how a family of storage types names its volumes.
type layout int

const (
	layoutNone layout = iota
	layoutFiles
	layoutLVM
	layoutDatasets
	layoutLUNs
)

// storageRules is what sets one storage type apart.
type storageRules struct {
	layout layout
	// formats lists the disk formats, the default first.
	formats []string
	// unit is what a disk's size is rounded up to.
	unit   int64
	shared bool
	// chained linked clones carry their base's name and keep it from being freed.
	chained bool
}

var (
	fileFormats = []string{"raw", "qcow2", "vmdk", "subvol"}
	rawOnly     = []string{"raw"}
	rawOrSubvol = []string{"raw", "subvol"}

	storageTypes = map[string]storageRules{
		"dir":         {layoutFiles, fileFormats, api.KiB, false, true},
		"nfs":         {layoutFiles, fileFormats[:3], api.KiB, true, true},
		"cifs":        {layoutFiles, fileFormats[:3], api.KiB, true, true},
		"glusterfs":   {layoutFiles, fileFormats[:3], api.KiB, true, true},
		"cephfs":      {layoutFiles, rawOnly, api.KiB, true, false},
		"btrfs":       {layoutFiles, rawOrSubvol, api.KiB, false, false},
		"lvm":         {layoutLVM, rawOnly, 4 * api.MiB, false, false},
		"lvmthin":     {layoutLVM, rawOnly, 4 * api.MiB, false, false},
		"zfspool":     {layoutDatasets, rawOrSubvol, api.MiB, false, true},
		"zfs":         {layoutDatasets, rawOnly, api.MiB, true, true},
		"rbd":         {layoutDatasets, rawOnly, api.MiB, true, true},
		"iscsi":       {layoutLUNs, rawOnly, 1, true, false},
		"iscsidirect": {layoutLUNs, rawOnly, 1, true, false},
		"pbs":         {layoutNone, rawOnly, 1, true, false},
		"esxi":        {layoutNone, rawOnly, 1, true, false},
	}
)

func (s *Storage) rules() storageRules { return storageTypes[s.Type] }

// Shared reports whether all nodes see the same volumes.
func (s *Storage) Shared() bool { return s.rules().shared || s.Options.Bool("shared") }

// Holds reports whether the storage is set up for a content type, such as "images".
func (s *Storage) Holds(content string) bool {
	return slices.Contains(s.Options.List("content"), content)
}

// OnNode reports whether the storage is configured for a node.
func (s *Storage) OnNode(node string) bool {
	nodes := s.Options.List("nodes")
	return len(nodes) == 0 || slices.Contains(nodes, node)
}

// FileBased reports whether volumes are files below Path.
func (s *Storage) FileBased() bool { return s.rules().layout == layoutFiles }

// OffersLUNs reports whether the volumes are those of an iSCSI target, which PVE cannot make, free or resize.
func (s *Storage) OffersLUNs() bool { return s.rules().layout == layoutLUNs }

// Path is where a file-based storage is mounted.
func (s *Storage) Path() string { return s.Options.Or("path", "/mnt/pve/"+s.ID) }

// Formats returns the valid disk formats, the default first.
func (s *Storage) Formats() []string {
	if s.Type == "lvm" && s.Options.Bool("snapshot-as-volume-chain") {
		return []string{"qcow2", "raw"}
	}
	formats := s.rules().formats
	if i := slices.Index(formats, s.Options["format"]); i > 0 {
		return slices.Concat(formats[i:i+1], formats[:i], formats[i+1:])
	}
	return formats
}

// ResolveFormat returns hint if the storage has that format, else its default.
func (s *Storage) ResolveFormat(hint string) string {
	if slices.Contains(s.Formats(), hint) {
		return hint
	}
	return s.Formats()[0]
}

// Capacity is the storage's size in bytes.
func (s *Storage) Capacity() int64 {
	switch {
	case s.Type == "dir":
		return RootDiskSize
	case s.OffersLUNs(), s.Type == "esxi":
		return 0
	}
	return api.TiB
}

// SortedStorages returns all storages by id.
func (c *Cluster) SortedStorages() []*Storage {
	return slices.SortedFunc(maps.Values(c.Storages), func(a, b *Storage) int { return strings.Compare(a.ID, b.ID) })
}

// Storage finds a storage's definition.
func (c *Cluster) Storage(id string) (*Storage, error) {
	if id == "" {
		return nil, api.Failf("no storage ID specified")
	}
	if c.Storages[id] == nil {
		return nil, api.Failf("storage '%s' does not exist", id)
	}
	return c.Storages[id], nil
}

// ActiveStorage is EnabledStorage, and fails too if the storage cannot be activated.
func (w *Worker) ActiveStorage(id string) (*Storage, error) {
	storage, err := w.EnabledStorage(id)
	if err == nil && w.Lost(storage) {
		err = activationError(storage)
	}
	if err != nil {
		return nil, err
	}
	return storage, nil
}

// EnabledStorage finds a storage that is enabled on the worker's node.
func (w *Worker) EnabledStorage(id string) (*Storage, error) {
	storage, err := w.Storage(id)
	switch {
	case err != nil:
		return nil, err
	case storage.Options.Bool("disable"):
		return nil, api.Failf("storage '%s' is disabled", id)
	case !storage.OnNode(w.Node):
		return nil, api.Failf("storage '%s' is not available on node '%s'", id, w.Node)
	}
	return storage, nil
}
