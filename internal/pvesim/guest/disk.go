package guest

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// UnusedSlots are the keys of detached volumes.
var UnusedSlots = Series("unused", 256)

// IsUnused reports whether key is unusedN.
func IsUnused(key string) bool { return Numbered(key, "unused") }

// Disk is a VM's drive, a container's mount point, or a detached volume.
type Disk struct {
	Key string
	// Volume is a volume id, a path, "none", "cdrom", or "storage:size" for a new volume.
	Volume  string
	Options api.Params
}

var (
	newVolume     = regexp.MustCompile(`^([^/:\s]+):(\d+(?:\.\d+)?)$`)
	cloudInitName = regexp.MustCompile(`[:/](vm-\d+-)?cloudinit(\.(raw|qcow|qed|qcow2|vmdk|cloop))?$`)
)

// DiskOf makes a disk from the keys of its property string.
func DiskOf(key string, props api.Params) Disk {
	return Disk{Key: key, Volume: props.Take("file") + props.Take("volume"), Options: props}
}

// ReadDisk splits a stored value, which has been checked already.
func ReadDisk(key, value string) Disk { return DiskOf(key, ReadProps(value, "volume")) }

// ReadProps splits a stored property string. A value with no name goes to defaultKey.
func ReadProps(text, defaultKey string) api.Params {
	props := api.Params{}
	for part := range strings.SplitSeq(text, ",") {
		if name, value, named := strings.Cut(part, "="); named {
			props[name] = value
		} else if strings.TrimSpace(part) != "" {
			props[defaultKey] = part
		}
	}
	return props
}

// String prints the disk in PVE's order, with its size in the largest unit that fits.
func (d Disk) String() string {
	parts := []string{d.Volume}
	for _, name := range Keys(d.Options) {
		switch value := d.Options[name]; name {
		case "mp":
			parts = slices.Insert(parts, 1, "mp="+value)
		case "size":
			parts = append(parts, "size="+api.FormatSize(d.Size()))
		default:
			parts = append(parts, name+"="+value)
		}
	}
	return strings.Join(parts, ",")
}

// Size is what the option size says, in bytes.
func (d Disk) Size() int64 {
	size, _ := api.ParseSize(d.Options["size"])
	return size
}

// SetSize changes the option size, and not the volume.
func (d Disk) SetSize(size int64) { d.Options["size"] = strconv.FormatInt(size, 10) }

// Storage is the storage in the volume's id, or "".
func (d Disk) Storage() string {
	storage, _, _ := core.SplitVolumeID(d.Volume)
	return storage
}

// NewSize reads "storage:size", which asks for a new volume of so many GiB.
func (d Disk) NewSize() (gib float64, isNew bool) {
	match := newVolume.FindStringSubmatch(d.Volume)
	if match == nil {
		return 0, false
	}
	gib, _ = strconv.ParseFloat(match[2], 64)
	return gib, true
}

// IsNew reports whether the disk asks for a new volume.
func (d Disk) IsNew() bool { return newVolume.MatchString(d.Volume) }

// IsPath reports whether the disk is a file, directory or device of the node.
func (d Disk) IsPath() bool { return strings.HasPrefix(d.Volume, "/") }

// IsCDROM reports whether the disk is a CD-ROM drive, a cloud-init drive included.
func (d Disk) IsCDROM() bool { return d.Options["media"] == "cdrom" }

// IsCloudInit reports whether the volume is named like a cloud-init image.
func (d Disk) IsCloudInit() bool { return cloudInitName.MatchString(d.Volume) }

// IsMedium reports whether the disk is a CD-ROM drive other than cloud-init's.
func (d Disk) IsMedium() bool { return d.IsCDROM() && !d.IsCloudInit() }

// Holds reports whether one of the disks has that volume.
func Holds(disks []Disk, volume string) bool {
	return slices.ContainsFunc(disks, func(d Disk) bool { return d.Volume == volume })
}

// Disks returns the attached disks of a section in PVE's order.
func (h *Handle) Disks(section api.Params) (disks []Disk) {
	if len(section) == 0 {
		return nil
	}
	for _, key := range h.Kind.Slots() {
		if value, ok := section[key]; ok {
			disks = append(disks, ReadDisk(key, value))
		}
	}
	return disks
}

// AllDisks is Disks with the detached volumes and the saved memory.
func (h *Handle) AllDisks(section api.Params) []Disk {
	disks := h.Disks(section)
	for _, key := range Keys(section) {
		if IsUnused(key) || key == "vmstate" {
			disks = append(disks, ReadDisk(key, section[key]))
		}
	}
	return disks
}

// Disk returns the disk in a slot of the main section.
func (h *Handle) Disk(key string) Disk { return ReadDisk(key, h.Config[key]) }

// Put stores a disk in the main section.
func (h *Handle) Put(d Disk) { h.Config[d.Key] = d.String() }

// Owns reports whether the guest's id is the one in the volume's name.
func (h *Handle) Owns(volume string) bool {
	name, err := h.ParseVolume(volume)
	return err == nil && name.Owner == h.ID
}

// Supports reports whether a volume has a feature. A path has none.
func (h *Handle) Supports(volume string, feature core.Feature, snapshot string) bool {
	name, err := h.ParseVolume(volume)
	return err == nil && name.Supports(feature, snapshot)
}

// HasFeature reports whether all of a section's disks have a feature.
func (h *Handle) HasFeature(section api.Params, feature core.Feature, snapshot string) bool {
	return !slices.ContainsFunc(h.Disks(section), func(d Disk) bool { return !d.IsCDROM() && !h.Supports(d.Volume, feature, snapshot) })
}

// InSnapshot reports whether a snapshot needs the volume.
func (h *Handle) InSnapshot(volume string) bool {
	for _, snapshot := range h.Snapshots {
		if slices.ContainsFunc(h.Disks(snapshot), func(d Disk) bool { return d.Volume == volume && !d.IsCDROM() }) {
			return true
		}
	}
	return false
}

// AddUnused lists a volume under the lowest free unusedN. A cloud-init image is freed instead.
func (h *Handle) AddUnused(volume string) error {
	if (Disk{Volume: volume}).IsCloudInit() {
		return h.Free(volume)
	}
	if slices.ContainsFunc(KeysOf(h.Config, "unused"), func(key string) bool { return h.Config[key] == volume }) {
		return nil
	}
	free := slices.IndexFunc(UnusedSlots, func(key string) bool { return !h.Config.Has(key) })
	if free < 0 {
		return api.Failf("Too many unused volumes - please delete them first.")
	}
	h.Config[UnusedSlots[free]] = volume
	return nil
}

// FreeAll frees the volumes of an operation that failed.
func (h *Handle) FreeAll(volumes []string) {
	for _, volume := range volumes {
		h.Note(h.Free(volume))
	}
}

// MakeBaseOf turns a disk's volume into a base volume and saves its new name.
func (h *Handle) MakeBaseOf(d Disk) error {
	volume, err := h.ExistingVolume(d.Volume)
	if err != nil {
		return err
	}
	if err := h.MakeBase(volume); err != nil {
		return err
	}
	d.Volume = volume.ID
	h.Put(d)
	return h.Save()
}

// SizeParam declares the size of a resize.
var SizeParam = api.String().Pattern(`\+?\d+(\.\d+)?[KMGT]?`).Required()

// GrownSize reads the size of a resize, which is relative if it starts with a plus.
func GrownSize(text string, current int64) int64 {
	amount, relative := strings.CutPrefix(strings.TrimSpace(text), "+")
	size, _ := api.ParseSize(amount)
	if relative {
		return current + size
	}
	return size
}

// VolumeToResize finds a disk's volume, on whose storage the caller must be allowed to allocate.
func (h *Handle) VolumeToResize(d Disk) (*core.Volume, error) {
	if err := h.NeedSpace(d.Storage()); err != nil {
		return nil, err
	}
	return h.Activate(d.Volume)
}

// MoveTarget checks that a move names either a storage or another guest.
func MoveTarget(p api.Params) error {
	reason := "both 'storage' and 'target-vmid' missing, either needs to be set"
	if p.Has("storage") {
		reason = "either set 'storage' or 'target-vmid', but not both"
	}
	if p.Has("storage") == p.Has("target-vmid") {
		return api.BadParams(map[string]string{"target-vmid": reason, "storage": reason})
	}
	return nil
}

// CheckDigestOf is the digest check of a move between guests, which names the guest.
func (h *Handle) CheckDigestOf(noun, digest string) error {
	if err := core.CheckDigest(digest, h.Digest()); err != nil {
		return api.Failf("%s %d: %v", noun, h.ID, err)
	}
	return nil
}

// BandwidthLimit is the limit in KiB/s for an operation such as "clone": the request's, or the datacenter's.
func (h *Handle) BandwidthLimit(operation string, p api.Params) int {
	limits := ReadProps(h.Datacenter["bwlimit"], "")
	return p.IntOr("bwlimit", limits.IntOr(operation, limits.Int("default")))
}

// HandOver renames a volume for another owner, and returns its new id.
func (h *Handle) HandOver(id string, owner int) (string, error) {
	volume, err := h.ExistingVolume(id)
	if err != nil {
		return "", err
	}
	err = h.Reassign(volume, owner)
	return volume.ID, err
}

// Activate finds a volume, with the errors of making it ready for use.
func (h *Handle) Activate(id string) (*core.Volume, error) {
	volume, err := h.ExistingVolume(id)
	if name, invalid := h.ParseVolume(id); err != nil && invalid == nil && name.Storage.Type == "lvmthin" {
		if _, inactive := h.ActiveStorage(name.Storage.ID); inactive == nil {
			return nil, api.Failf("no such logical volume %s/%s", name.Storage.Options["vgname"], name.Name)
		}
	}
	return volume, err
}

// Grow resizes a disk's volume, and saves the size that was asked for rather than the rounded one.
func (h *Handle) Grow(d Disk, volume *core.Volume, size int64) error {
	if err := h.Resize(volume, size); err != nil {
		return err
	}
	d.SetSize(size)
	h.Put(d)
	return h.Save()
}

// LoadPair loads the two guests between which a volume is to move.
func (h *Handle) LoadPair(target *Handle) error {
	from, to := h.Guests[h.ID], h.Guests[target.ID]
	switch {
	case from == nil:
		return api.Failf("could not find %s %d", h.Noun(), h.ID)
	case to == nil:
		return api.Failf("could not find %s %d", h.pick("target VM", "CT"), target.ID)
	case from.Node != to.Node:
		return api.Failf("Both %s need to be on the same node (%s != %s)", h.pick("VMs", "containers"), from.Node, to.Node)
	}
	return First(h.LoadUnlocked(), target.LoadUnlocked())
}

var hostDisk = regexp.MustCompile(`^/dev/(sd[a-h]\d*|nvme\dn\d(p\d+)?|disk/by-id/(ata|nvme|scsi|usb|wwn)-.+)$`)

// IsHostDisk reports whether a path is one of the block devices that each node is taken to have.
func IsHostDisk(path string) bool { return hostDisk.MatchString(path) }
