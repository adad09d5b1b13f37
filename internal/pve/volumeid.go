package pve

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
)

// VolumeID names a volume: "local-lvm:vm-100-disk-0", "local:iso/x.iso", or
// for a linked clone "local:9000/base-9000-disk-0.qcow2/100/vm-100-disk-0.qcow2".
type VolumeID string

var (
	volumeForm = regexp.MustCompile(`^(?i)[a-z][a-z0-9_.-]*[a-z0-9]:.+$`)
	// A directory storage keeps a guest's disks in a folder named for it.
	ownedVolume = regexp.MustCompile(`(?:^|/)(\d+)/[^/]+$|(?:^|/)(?:vm|base|subvol|basevol)-(\d+)-[^/]+$`)
	lunName     = regexp.MustCompile(`^(?:\d+\.\d+\.\d+\.[^/\s]+|lun\d+)$`)
	baseVolume  = regexp.MustCompile(`^base(?:vol)?-\d+-`)
	linkedClone = regexp.MustCompile(`^(?:\d+/)?base(?:vol)?-\d+-[^/]+/.`)
)

// ParseVolumeID checks that text has the form "storage:name".
func ParseVolumeID(text string) (VolumeID, error) {
	if !volumeForm.MatchString(text) {
		return "", fmt.Errorf(`%q is not a volume id; write it as "storage:name", such as "local:iso/debian.iso"`, text)
	}
	return VolumeID(text), nil
}

func (v VolumeID) split() (storage, name string) {
	if !volumeForm.MatchString(string(v)) {
		return "", string(v)
	}
	storage, name, _ = strings.Cut(string(v), ":")
	return storage, name
}

// Storage returns the storage, or "" for what is no volume id: a host path, "none".
func (v VolumeID) Storage() string {
	storage, _ := v.split()
	return storage
}

// Name returns all that follows the storage.
func (v VolumeID) Name() string {
	_, name := v.split()
	return name
}

// FileName returns the last element of Name.
func (v VolumeID) FileName() string { return path.Base(v.Name()) }

// FileContent returns the content type of a file such as an ISO image, or ""
// for a guest's disk.
func (v VolumeID) FileContent() ContentType {
	folder, _, _ := strings.Cut(v.Name(), "/")
	switch content := ContentType(folder); content {
	case ContentISO, ContentTemplate, ContentImport, ContentSnippets, ContentBackup:
		return content
	default:
		return ""
	}
}

// Owner returns the id of the guest whose destruction frees the volume, or 0.
func (v VolumeID) Owner() int {
	m := ownedVolume.FindStringSubmatch(v.Name())
	if m == nil || v.Storage() == "" || v.FileContent() != "" {
		return 0
	}
	id, err := strconv.Atoi(m[1] + m[2])
	if err != nil {
		return 0
	}
	return id
}

// Format returns the disk format that the name implies: its suffix, "subvol"
// for a container's dataset, and otherwise "raw".
func (v VolumeID) Format() string {
	name := v.FileName()
	switch suffix := path.Ext(name); {
	case suffix == ".qcow2" || suffix == ".vmdk" || suffix == ".raw" || suffix == ".subvol":
		return suffix[1:]
	case strings.HasPrefix(name, "subvol-") || strings.HasPrefix(name, "basevol-"):
		return "subvol"
	}
	return "raw"
}

// IsLUN reports whether the name is that of an iSCSI LUN, which no guest owns and Proxmox neither frees nor resizes.
func (v VolumeID) IsLUN() bool { return v.Storage() != "" && lunName.MatchString(v.Name()) }

// IsBase reports whether the volume is a template's disk.
func (v VolumeID) IsBase() bool { return v.Owner() != 0 && baseVolume.MatchString(v.FileName()) }

// IsLinked reports whether the name shows a linked clone. On LVM-thin it never
// does, as a clone there does not depend on its base.
func (v VolumeID) IsLinked() bool { return linkedClone.MatchString(v.Name()) }

// Template returns the id of the template that a linked clone's volume is based on, or 0.
func (v VolumeID) Template() int {
	if !v.IsLinked() {
		return 0
	}
	_, base, _ := strings.Cut(v.Name(), "base")
	id, _ := strconv.Atoi(strings.Split(base, "-")[1])
	return id
}
