package core

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
)

// File describes bytes that came by upload or download. A large file is
// inspected as it streams past, and is not kept.
type File struct {
	// Name is the name that an upload gave.
	Name string
	Size int64
	// Data is the whole file if it is small, else its beginning.
	Data []byte
	// SHA256 is the hex digest of the whole file.
	SHA256 string
	// Checksum is the digest under Algorithm, which the request named.
	Algorithm, Checksum string
	// Format is "qcow2" or "vmdk" if the header says so, else "raw".
	Format string
	// VirtualSize is the size of the disk in the image.
	VirtualSize int64
	// Backing is the file on which a qcow2 image depends.
	Backing string
	// Blank marks an image that holds no system to boot.
	Blank bool
	// Members are the files in a tar archive, such as an OVA.
	Members map[string]*File
}

// SmallFile describes a plain file that is in memory.
func SmallFile(data []byte) *File {
	sum, size := sha256.Sum256(data), int64(len(data))
	return &File{Size: size, Data: data, SHA256: hex.EncodeToString(sum[:]), Format: "raw", VirtualSize: size, Blank: true}
}

// smallestSystem is the size below which an image is taken to hold only data or a boot sector.
const smallestSystem = 16 * api.MiB

func fileVolume(name VolumeName, file *File) *Volume {
	v := &Volume{VolumeName: name, File: file, Size: file.Size, Created: time.Now()}
	v.Contents = Contents{Origin: file.SHA256, Bootable: !file.Blank && name.Content != "iso" && file.VirtualSize >= smallestSystem}
	if name.Content == "import" && name.Format != "raw" {
		v.Size = file.VirtualSize
	}
	return v
}

// PutFile stores a file under a volume id, over any that is there.
func (w *Worker) PutFile(id string, file *File) (*Volume, error) {
	name, err := w.ParseVolume(id)
	if err != nil {
		return nil, err
	}
	if dir := w.snippetDir(name.Storage); dir != "" && name.Content == "snippets" {
		if err := os.WriteFile(filepath.Join(dir, name.Name), file.Data, 0o600); err != nil {
			return nil, api.Failf("%v", err)
		}
	}
	return w.put(fileVolume(name, file)), nil
}

func (w *Worker) archivedDisk(name VolumeName) *Volume {
	archive, member, _ := strings.Cut(name.Name, "/")
	ova := w.FindVolume(name.Storage.ID + ":import/" + archive)
	if ova == nil || ova.File.Members[member] == nil {
		return nil
	}
	disk := fileVolume(name, ova.File.Members[member])
	disk.Marker = ova.Marker
	return disk
}

// snippetDir is the real directory behind the storage's snippets on this node, or "".
func (w *Worker) snippetDir(storage *Storage) string {
	if storage.ID == "local" && w.Node == w.Nodes[0].Name {
		return w.SnippetDir
	}
	return ""
}

// syncSnippets makes the storage's snippets match the real directory.
func (w *Worker) syncSnippets(storage *Storage) {
	dir := w.snippetDir(storage)
	if dir == "" {
		return
	}
	for key, v := range w.volumes {
		if key.node == w.Node && key.storage == storage.ID && v.Content == "snippets" {
			delete(w.volumes, key)
		}
	}
	// What cannot be read is not listed, on PVE either.
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name, err := w.ParseVolume(storage.ID + ":snippets/" + entry.Name())
		if err != nil || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if data, err := fs.ReadFile(os.DirFS(dir), entry.Name()); err == nil {
			w.put(fileVolume(name, SmallFile(data)))
		}
	}
}

func (w *Worker) removeSnippet(name VolumeName) error {
	dir := w.snippetDir(name.Storage)
	if dir == "" || name.Content != "snippets" {
		return nil
	}
	if err := os.Remove(filepath.Join(dir, name.Name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return api.Failf("unlink '%s' failed - %v", name.Path(), err)
	}
	return nil
}
