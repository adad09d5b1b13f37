package pve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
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

// Volume is a disk or a file on a storage.
type Volume struct {
	ID      VolumeID
	Content ContentType
	Format  string
	Size    int64 // bytes
	Owner   int   // the guest's id, or 0
	Created int64 // Unix time, or 0
}

// Content returns the volumes of one content type that the caller may use, by
// id, cached. There is no unfiltered list: with backups it can take minutes.
func (c *Client) Content(ctx context.Context, node, storage string, content ContentType) ([]Volume, error) {
	type row struct {
		ID      VolumeID    `json:"volid"`
		Content ContentType `json:"content"`
		Format  string      `json:"format"`
		Size    Int         `json:"size"`
		Owner   Int         `json:"vmid"`
		Created Int         `json:"ctime"`
	}
	return cachedList(ctx, c, Path("nodes", node, "storage", storage, "content"), Params{"content": {string(content)}}, aboutStorage,
		func(r row) Volume {
			return Volume{r.ID, r.Content, r.Format, int64(r.Size), int(r.Owner), int64(r.Created)}
		},
		func(a, b Volume) int { return cmp.Compare(a.ID, b.ID) })
}

// Volume finds one of Content by id. If that fails because the node cannot reach the storage, the error is ErrOffline.
func (c *Client) Volume(ctx context.Context, node string, id VolumeID, content ContentType) (Volume, bool, error) {
	all, err := c.Content(ctx, node, id.Storage(), content)
	if err != nil && !errors.Is(err, ErrForbidden) {
		// Each type of storage has its own words for that, so the node's list is asked.
		if storage, listed, _ := c.Storage(ctx, node, id.Storage()); listed && !storage.Active {
			err = fmt.Errorf("storage %s of node %s is %w: %w", storage.Name, node, ErrOffline, err)
		}
	}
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
	return int64(info.Size), err
}

// DeleteVolume deletes a volume or a file. Proxmox does not ask whether a guest uses it.
func (c *Client) DeleteVolume(ctx context.Context, node string, id VolumeID) error {
	_, err := c.Run(ctx, http.MethodDelete, volumePath(node, id), nil)
	return err
}
