package cloudinit

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
)

const (
	// label is how cloud-init recognises the image among the guest's devices.
	label = "cidata"
	// imageUnit keeps the image a size that every storage can hold as a disk.
	imageUnit = 1 << 20
)

// Image returns the seed as an ISO 9660 image, for use as a disk or a CD-ROM.
func (s Seed) Image() ([]byte, error) {
	files, err := s.Files()
	if err != nil {
		return nil, err
	}
	image, err := ISO(files)
	if err != nil {
		return nil, fmt.Errorf("building the cloud-init image: %w", err)
	}
	if s.UserDataVersion != "" { // An upload's checksum can end up in an error, and must not confirm a guess at the secret.
		image = append(image, rand.Text()...)
	}
	return append(image, make([]byte, imageUnit-len(image)%imageUnit)...), nil
}

// ISO returns an image with the files and the label that cloud-init looks for.
func ISO(files map[string][]byte) (image []byte, err error) {
	// The library works on files. Only this user can enter the directory.
	dir, err := os.MkdirTemp("", "proxmox-seed-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	tree := filepath.Join(dir, "tree")
	if err := os.Mkdir(tree, 0o700); err != nil {
		return nil, err
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(tree, name), content, 0o600); err != nil {
			return nil, err
		}
	}
	out, err := os.CreateTemp(dir, "image")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	iso, err := iso9660.Create(file.New(out, false), 0, 0, 0, tree)
	if err != nil {
		return nil, err
	}
	// Plain ISO 9660 cannot spell "user-data": Unix needs Rock Ridge, Windows Joliet.
	if err := iso.Finalize(iso9660.FinalizeOptions{RockRidge: true, Joliet: true, VolumeIdentifier: label}); err != nil {
		return nil, err
	}
	return os.ReadFile(out.Name())
}
