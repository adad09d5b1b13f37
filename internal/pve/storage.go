package pve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// ContentType is a kind of thing that a storage can hold.
type ContentType string

// The content types.
const (
	ContentImages   ContentType = "images"
	ContentRootDir  ContentType = "rootdir"
	ContentISO      ContentType = "iso"
	ContentTemplate ContentType = "vztmpl"
	ContentImport   ContentType = "import"
	ContentSnippets ContentType = "snippets"
	ContentBackup   ContentType = "backup"
)

// Storage is a storage as one node sees it.
type Storage struct {
	Name    string
	Type    string // "dir", "lvmthin", ...
	Content []ContentType
	Shared  bool
	// Enabled is false for a storage that is disabled, or only for other nodes.
	Enabled bool
	// Active is false for one that is not enabled or cannot be reached.
	Active            bool
	Total, Used, Free int64 // bytes
	// Formats lists the disk formats. It is empty when Proxmox does not say.
	Formats       []string
	DefaultFormat string
}

// Holds reports whether the storage takes a content type.
func (s Storage) Holds(content ContentType) bool { return slices.Contains(s.Content, content) }

// TakesUploads reports whether files of a content type can be put there. An ESXi host's "import" content can only be read.
func (s Storage) TakesUploads(content ContentType) bool { return s.Holds(content) && s.Type != "esxi" }

// UploadsImages reports whether "import" content can be a disk image. 8.3 takes only OVA files.
func (v Version) UploadsImages() bool { return v.AtLeast(8, 4) }

type storageRow struct {
	Name    Text   `json:"storage"`
	Type    string `json:"type"`
	Content List   `json:"content"`
	Shared  Bool   `json:"shared"`
	Enabled *Bool  `json:"enabled"`
	Active  Bool   `json:"active"`
	Total   Int    `json:"total"`
	Used    Int    `json:"used"`
	Free    Int    `json:"avail"`
	Formats struct {
		Supported List   `json:"supported"`
		Default   string `json:"default"`
	} `json:"formats"`
	// Older versions have only this pair: a set of formats, and the default.
	Format [2]json.RawMessage `json:"format"`
}

func (r storageRow) storage() Storage {
	s := Storage{
		Name: string(r.Name), Type: r.Type, Shared: bool(r.Shared), Enabled: r.Enabled == nil || bool(*r.Enabled), Active: bool(r.Active),
		Total: int64(r.Total), Used: int64(r.Used), Free: int64(r.Free), Formats: r.Formats.Supported, DefaultFormat: r.Formats.Default,
	}
	for _, content := range r.Content {
		s.Content = append(s.Content, ContentType(content))
	}
	var valid map[string]Bool
	if len(s.Formats) == 0 && json.Unmarshal(r.Format[0], &valid) == nil && json.Unmarshal(r.Format[1], &s.DefaultFormat) == nil {
		for format, ok := range valid {
			if ok {
				s.Formats = append(s.Formats, format)
			}
		}
		slices.Sort(s.Formats)
	}
	return s
}

// Storages returns the storages of a node that the caller may see, by name, cached.
func (c *Client) Storages(ctx context.Context, node string) ([]Storage, error) {
	return cachedList(ctx, c, Path("nodes", node, "storage"), Params{"format": {"1"}}, aboutStorage, storageRow.storage,
		func(a, b Storage) int { return cmp.Compare(a.Name, b.Name) })
}

// Storage finds one of Storages by name.
func (c *Client) Storage(ctx context.Context, node, name string) (Storage, bool, error) {
	all, err := c.Storages(ctx, node)
	storage, ok := find(all, func(s Storage) bool { return s.Name == name })
	return storage, ok, err
}

// CheckActive fails with ErrOffline if a node has a storage but cannot use it. Nothing that is missing from such a storage is known to be gone.
func (c *Client) CheckActive(ctx context.Context, node, name string) error {
	switch storage, listed, err := c.Storage(ctx, node, name); {
	case err != nil, !listed, storage.Active:
		return err
	case !storage.Enabled:
		return fmt.Errorf("storage %s of node %s is %w, as it is not enabled there", name, node, ErrOffline)
	}
	return fmt.Errorf("storage %s of node %s is %w", name, node, ErrOffline)
}

// unlessOffline returns the failure of a call to a storage, or ErrOffline in its place. A stale mount
// "does not exist or is unreachable", and each other type has its own words, so the node's list is asked.
func (c *Client) unlessOffline(ctx context.Context, node, storage string, err error) error {
	if err == nil || errors.Is(err, ErrForbidden) || errors.Is(err, ErrOffline) {
		return err
	}
	offline := c.CheckActive(ctx, node, storage)
	if offline == nil && strings.Contains(err.Error(), "unable to activate storage") { // It has failed since the list was read.
		offline = fmt.Errorf("storage %s of node %s is %w", storage, node, ErrOffline)
	}
	if offline == nil || !errors.Is(offline, ErrOffline) && !errors.Is(err, ErrNotFound) {
		return err
	}
	return fmt.Errorf("%w: %v", offline, err) //nolint:errorlint // Wrapped, it could pass for ErrNotFound.
}

// Volume is a disk or a file on a storage.
type Volume struct {
	ID      VolumeID
	Content ContentType
	Format  string
	Size    int64 // bytes
	// Estimated says that Size may be off by a few MiB, because Proxmox cannot read an inactive qcow2 volume on thick LVM.
	Estimated bool
	Owner     int   // the guest's id, or 0
	Created   int64 // Unix time, or 0
}

type volumeRow struct {
	ID      VolumeID    `json:"volid"`
	Content ContentType `json:"content"`
	Format  string      `json:"format"`
	Size    Int         `json:"size"`
	// UpperBound is there in place of Size.
	UpperBound Int `json:"approximate-size"`
	Owner      Int `json:"vmid"`
	Created    Int `json:"ctime"`
}

func (r volumeRow) volume() Volume {
	v := Volume{ID: r.ID, Content: r.Content, Format: r.Format, Size: int64(r.Size), Owner: int(r.Owner), Created: int64(r.Created)}
	if v.Estimated = r.Size == 0 && r.UpperBound > 0; v.Estimated {
		v.Size = qcow2SizeWithin(int64(r.UpperBound))
	}
	return v
}

// qcow2SizeWithin returns the roundest size of a qcow2 image for which Proxmox makes a logical volume of so many bytes.
// That has room for the image's tables, at most 10 bytes for each cluster, and is rounded up to LVM's extent.
func qcow2SizeWithin(allocated int64) int64 {
	const mib, extent, gib, cluster = 1 << 20, 4 << 20, 1 << 30, 64 << 10
	tables := allocated / cluster * 10
	if whole := (allocated - tables - extent - mib + gib - 1) / gib * gib; whole > 0 && whole < allocated {
		return whole
	}
	return max((allocated-tables-1)/extent*extent, mib)
}

// Content returns the volumes of one content type that the caller may use, by id, cached. There is no
// unfiltered list: with backups it can take minutes. If the node cannot use the storage, the error is ErrOffline.
func (c *Client) Content(ctx context.Context, node, storage string, content ContentType) ([]Volume, error) {
	all, err := cachedList(ctx, c, Path("nodes", node, "storage", storage, "content"), Params{"content": {string(content)}}, aboutStorage,
		volumeRow.volume, func(a, b Volume) int { return cmp.Compare(a.ID, b.ID) })
	if err == nil && len(all) == 0 { // That is also how a missing volume group looks.
		return nil, c.CheckActive(ctx, node, storage)
	}
	return all, c.unlessOffline(ctx, node, storage, err)
}

// Volume finds one of Content by id.
func (c *Client) Volume(ctx context.Context, node string, id VolumeID, content ContentType) (Volume, bool, error) {
	all, err := c.Content(ctx, node, id.Storage(), content)
	volume, ok := find(all, func(v Volume) bool { return v.ID == id })
	return volume, ok, err
}

func volumePath(node string, id VolumeID) string {
	return Path("nodes", node, "storage", id.Storage(), "content", string(id))
}

// VolumeSize asks for one volume or image, and returns the bytes that a guest would see.
// Unlike Volume, it finds those of any content type and owner.
func (c *Client) VolumeSize(ctx context.Context, node string, id VolumeID) (int64, error) {
	var info struct{ Size Int }
	err := c.Get(ctx, volumePath(node, id), nil, &info)
	if err != nil && id.Format() == "qcow2" && id.Name() == id.FileName() { // On thick LVM only the list knows an inactive one.
		if listed, found, _ := c.Volume(ctx, node, id, ContentImages); found {
			return listed.Size, nil
		}
	}
	return int64(info.Size), c.unlessOffline(ctx, node, id.Storage(), err)
}

// DeleteVolume deletes a volume or a file. Proxmox does not ask whether a guest uses it.
func (c *Client) DeleteVolume(ctx context.Context, node string, id VolumeID) error {
	_, err := c.Run(ctx, http.MethodDelete, volumePath(node, id), nil)
	return c.unlessOffline(ctx, node, id.Storage(), err)
}
