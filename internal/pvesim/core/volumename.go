package core

import (
	"regexp"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
)

// VolumeName is what a volume's id says about it. The volume need not exist.
type VolumeName struct {
	// ID is the whole volume id, "storage:name".
	ID      string
	Storage *Storage
	// Content is images (containers' disks too), iso, vztmpl, import, snippets or backup.
	Content string
	// Name is the last part, such as "vm-100-disk-0.qcow2" or "debian.iso".
	Name string
	// Owner is the guest whose id is in the name, or 0.
	Owner int
	// Format is raw, qcow2, vmdk, subvol, ova, ovf, or "ova+vmdk" for a disk inside an OVA.
	Format string
	IsBase bool
	// Base is the Name of the base volume, where a linked clone's id shows it.
	Base string
}

const importChars = `[ a-zA-Z0-9.+=_-]+`

var (
	imageFile   = regexp.MustCompile(`^(?:\d+/(\S+)/)?(\d+)/(\S+)$`)
	imageSuffix = regexp.MustCompile(`^[^/\s]+\.(raw|qcow2|vmdk|subvol)$`)
	lvmName     = regexp.MustCompile(`(?i)^[a-z0-9][a-z0-9_.-]*[a-z0-9]$`)
	lvmVolume   = regexp.MustCompile(`^(vm|base)-(\d+)-\S+$`)
	dataset     = regexp.MustCompile(`^(?:((?:base|basevol)-\d+-\S+)/)?((vm|base|subvol|basevol)-(\d+)-\S+)$`)
	lunName     = map[string]*regexp.Regexp{"iscsi": regexp.MustCompile(`^\d+\.\d+\.\d+\.[^/\s]+$`), "iscsidirect": regexp.MustCompile(`^lun\d+$`)}
	backupOwner = regexp.MustCompile(`^vzdump-(?:openvz|lxc|qemu)-(\d+)-.`)
	contentFile = map[string]*regexp.Regexp{
		"iso":      regexp.MustCompile(`(?i)^[^/]+\.(iso|img)$`),
		"vztmpl":   regexp.MustCompile(`(?i)^[^/]+\.tar(\.(gz|xz|zst|bz2))?$`),
		"backup":   regexp.MustCompile(`^[^/]+\.(tgz|(tar|vma)(\.(gz|lzo|zst|bz2))?)$`),
		"snippets": regexp.MustCompile(`^[^/]+$`),
		"import":   regexp.MustCompile(`^` + importChars + `\.(ova|ovf|qcow2|raw|vmdk|ova/` + importChars + `\.(qcow2|raw|vmdk))$`),
	}
	contentFolder = map[string]string{"iso": "template/iso", "vztmpl": "template/cache", "backup": "dump"}
)

// SplitVolumeID splits "storage:name". It is not ok for a path, "none" or "cdrom".
func SplitVolumeID(id string) (storage, name string, ok bool) {
	if api.VolumeID(id) != nil {
		return "", "", false
	}
	return strings.Cut(id, ":")
}

// ParseVolume reads a volume id by the rules of its storage.
func (c *Cluster) ParseVolume(id string) (VolumeName, error) {
	storageID, name, ok := SplitVolumeID(id)
	if !ok {
		return VolumeName{}, api.VolumeID(id)
	}
	storage, err := c.Storage(storageID)
	if err != nil {
		return VolumeName{}, err
	}
	v := VolumeName{ID: id, Storage: storage, Content: "images", Name: name, Format: "raw"}
	switch storage.rules().layout {
	case layoutFiles:
		err = v.parseFile(name)
	case layoutLVM:
		err = v.parseLVM(name)
	case layoutDatasets:
		err = v.parseDataset(name)
	case layoutLUNs:
		if !lunName[storage.Type].MatchString(name) {
			err = api.Failf("unable to parse iscsi volume name '%s'", name)
		}
	case layoutNone:
		if storage.Type == "pbs" {
			err = v.parseBackupSnapshot(name)
		} else {
			err = api.Failf("unable to parse %s volume name '%s'", storage.Type, name)
		}
	}
	return v, err
}

func (v *VolumeName) parseFile(name string) error {
	if match := imageFile.FindStringSubmatch(name); match != nil {
		v.Base, v.Name = match[1], match[3]
		v.Owner, _ = strconv.Atoi(match[2])
		v.IsBase = strings.HasPrefix(v.Name, "base-")
		if !imageSuffix.MatchString(v.Name) {
			return api.Failf("unable to parse volume filename '%s'", v.Name)
		}
		v.Format = extension(v.Name)
		return nil
	}
	v.Content, v.Name, _ = strings.Cut(name, "/")
	if pattern := contentFile[v.Content]; pattern == nil || !pattern.MatchString(v.Name) {
		return api.Failf("unable to parse directory volume name '%s'", name)
	}
	switch v.Content {
	case "import":
		if v.Format = extension(v.Name); strings.Contains(v.Name, "/") {
			v.Format = "ova+" + v.Format
		}
	case "backup":
		if match := backupOwner.FindStringSubmatch(v.Name); match != nil {
			v.Owner, _ = strconv.Atoi(match[1])
		}
	}
	return nil
}

func (v *VolumeName) parseLVM(name string) error {
	if !lvmName.MatchString(name) {
		return api.Failf("lvm name '%s' contains illegal characters", name)
	}
	match := lvmVolume.FindStringSubmatch(name)
	thick := v.Storage.Type == "lvm"
	if match == nil || thick && match[1] == "base" {
		return api.Failf("unable to parse lvm volume name '%s'", name)
	}
	v.Owner, _ = strconv.Atoi(match[2])
	v.IsBase = match[1] == "base"
	if thick && extension(name) == "qcow2" {
		v.Format = "qcow2"
	}
	return nil
}

func (v *VolumeName) parseDataset(name string) error {
	match := dataset.FindStringSubmatch(name)
	if match == nil {
		return api.Failf("unable to parse %s volume name '%s'", strings.TrimSuffix(v.Storage.Type, "pool"), name)
	}
	v.Base, v.Name = match[1], match[2]
	v.Owner, _ = strconv.Atoi(match[4])
	v.IsBase = strings.HasPrefix(match[3], "base")
	if strings.HasSuffix(match[3], "vol") {
		v.Format = "subvol"
	}
	return nil
}

func extension(name string) string { return name[strings.LastIndex(name, ".")+1:] }

// leaf is the volume's name on its storage, less the base of a linked clone.
func (v VolumeName) leaf() string {
	switch {
	case v.Content != "images":
		return v.Content + "/" + v.Name
	case v.Storage.FileBased():
		return strconv.Itoa(v.Owner) + "/" + v.Name
	}
	return v.Name
}

// Path is the volume's file or device on a node.
func (v VolumeName) Path() string {
	s := v.Storage
	switch {
	case s.Type == "rbd":
		return "rbd:" + s.Options.Or("pool", "rbd") + "/" + v.Name
	case s.Type == "iscsi":
		return "/dev/disk/by-id/" + strings.SplitN(v.Name, ".", 4)[3]
	case s.Type == "iscsidirect":
		return "iscsi://" + s.Options["portal"] + "/" + s.Options["target"] + "/" + strings.TrimPrefix(v.Name, "lun")
	case s.Type == "btrfs" && v.Content == "images" && v.Format == "raw":
		return s.Path() + "/images/" + strings.TrimSuffix(v.leaf(), ".raw") + "/disk.raw"
	case s.rules().layout == layoutLVM:
		return "/dev/" + s.Options["vgname"] + "/" + v.Name
	case !s.FileBased() && v.Format == "subvol":
		return "/" + s.Options["pool"] + "/" + v.Name
	case !s.FileBased():
		return "/dev/zvol/" + s.Options["pool"] + "/" + v.Name
	case v.Content == "images":
		return s.Path() + "/images/" + v.leaf()
	case contentFolder[v.Content] != "":
		return s.Path() + "/" + contentFolder[v.Content] + "/" + v.Name
	}
	return s.Path() + "/" + v.leaf()
}

// Listed reports whether the storage's list has the volume. Btrfs leaves out a disk with a dot or an @ before its suffix.
func (v VolumeName) Listed() bool {
	return v.Storage.Type != "btrfs" || v.Content != "images" || !strings.ContainsAny(strings.TrimSuffix(v.Name, "."+v.Format), ".@")
}

// unit is what the volume's size is rounded up to.
func (v VolumeName) unit() int64 {
	if v.isQcow2OnLVM() {
		return api.KiB
	}
	return v.Storage.rules().unit
}

// Feature is something that a storage may be able to do with a volume.
type Feature string

// The features that guests ask about.
const (
	FeatureSnapshot Feature = "snapshot"
	FeatureClone    Feature = "clone"
	FeatureTemplate Feature = "template"
	FeatureCopy     Feature = "copy"
	FeatureRename   Feature = "rename"
)

// Supports reports whether the volume, or the named snapshot of it, has a feature.
func (v VolumeName) Supports(feature Feature, snapshot string) bool {
	if v.Storage.OffersLUNs() {
		return feature == FeatureCopy && snapshot == ""
	}
	kind := v.Storage.Type
	plainFile := v.Storage.FileBased() && kind != "btrfs"
	snapshots := v.Format == "qcow2" || !plainFile && kind != "lvm"
	current := !v.IsBase && snapshot == ""
	switch feature {
	case FeatureSnapshot:
		return snapshots && !v.IsBase
	case FeatureClone:
		if snapshot != "" {
			return kind == "lvmthin" || kind == "rbd" || kind == "btrfs"
		}
		return v.IsBase && (!plainFile || v.Format != "subvol")
	case FeatureTemplate:
		return current && kind != "lvm"
	case FeatureCopy:
		return snapshot == "" || snapshots && kind != "zfspool" && kind != "zfs"
	case FeatureRename:
		return current
	}
	return false
}

// CheckVolumeAccess fails unless the caller may use a volume or path for guest
// vmid (0 for none). content, if not "", is the type that the volume must have.
func (w *Worker) CheckVolumeAccess(vmid int, id, content string) error {
	if _, _, ok := SplitVolumeID(id); !ok {
		if w.IsRoot() {
			return nil
		}
		return api.FailAt("Storage.pm", 651, "Only root can pass arbitrary filesystem paths.")
	}
	v, err := w.ParseVolume(id)
	if err != nil {
		return err
	}
	if content != "" && v.Content != content && (content != "rootdir" || v.Content != "images") {
		return api.Failf("unable to use volume %s - content type needs to be '%s'", id, content)
	}
	path := "/storage/" + v.Storage.ID
	onStorage, onOwner := "Datastore.Audit", "VM.Config.Disk"
	switch {
	case w.Can(path, "Datastore.Allocate"), v.Owner != 0 && v.Owner == vmid:
		return nil
	case v.Content == "iso", v.Content == "vztmpl", v.Content == "import":
		return w.CheckAny(path, "Datastore.AllocateSpace", "Datastore.Audit")
	case v.Owner == 0:
		return api.Failf("missing privileges to access %s", id)
	case v.Content == "backup":
		onStorage, onOwner = "Datastore.AllocateSpace", "VM.Backup"
	}
	if err := w.Check(path, onStorage); err != nil {
		return err
	}
	return w.Check(GuestPath(v.Owner), onOwner)
}
