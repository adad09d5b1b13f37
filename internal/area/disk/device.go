package disk

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

const byID = "/dev/disk/by-id/"

// devicePath declares the path of a disk or a partition.
func devicePath(name string) *option.Option {
	return option.String(name).Normalize(strings.TrimSpace).Check(func(v option.Value) error {
		if !isDevicePath(strings.TrimSpace(v.Text())) {
			return fmt.Errorf("must be a path such as %q or %q, not %q", byID+"ata-MODEL_SERIAL", "/dev/sdb", v.Text())
		}
		return nil
	})
}

var isDevicePath = regexp.MustCompile(`^/dev/[^\s,;]+$`).MatchString

// isStable reports whether a path names the same disk after every boot.
func isStable(name string) bool { return strings.HasPrefix(name, "/dev/disk/") }

// device is a disk or a partition, as a node lists it.
type device struct {
	// Path is the kernel's name for it, which can change with each boot. Parent is that of a partition's disk.
	Path   string `json:"devpath"`
	Parent string
	// Link is one of a disk's names below byID.
	Link               string `json:"by_id_link"`
	Model, Serial, WWN pve.Text
	Size               pve.Int
	// Used says what is on it, and is empty for a blank one.
	Used    string
	Mounted pve.Bool
}

func (d device) String() string {
	if d.Parent != "" || d.Serial == "unknown" {
		return d.Path
	}
	return fmt.Sprintf("%s (%s, serial %s)", d.Path, d.Model, d.Serial)
}

// isOrHolds reports whether the other is this device, or a partition of it.
func (d device) isOrHolds(other device) bool { return other.Path == d.Path || other.Parent == d.Path }

// hasAlias reports whether udev would give a disk that name below byID. A disk has several, and Proxmox tells only one.
func (d device) hasAlias(name string) bool {
	wwn, serial := string(d.WWN), string(d.Serial)
	if wwn != "unknown" && slices.Contains([]string{"wwn-" + wwn, "nvme-" + wwn, "scsi-3" + strings.TrimPrefix(wwn, "0x")}, name) {
		return true
	}
	return serial != "unknown" && regexp.MustCompile(`[-_]`+regexp.QuoteMeta(serial)+`(_1|-0:0)?$`).MatchString(name)
}

// devices are all of one node.
type devices []device

func listDevices(ctx context.Context, client *pve.Client, node string) (all devices, _ error) {
	err := client.Get(ctx, pve.Path("nodes", node, "disks", "list"), pve.Params{}.SetBool("include-partitions", true).SetBool("skipsmart", true), &all)
	return all, err
}

var (
	partitionLink   = regexp.MustCompile(`^(` + byID + `.+)-part(\d+)$`)
	partitionNumber = regexp.MustCompile(`\d+$`)
)

// find returns the device that a path names now. It reports false if there is none, or if that is in doubt.
func (all devices) find(name string) (device, bool) {
	if found, ok := all.only(func(d device) bool { return d.Path == name || d.Link == name }); ok || !strings.HasPrefix(name, byID) {
		return found, ok
	}
	if match := partitionLink.FindStringSubmatch(name); match != nil {
		disk, ok := all.find(match[1])
		return all.only(func(d device) bool {
			return ok && d.Parent == disk.Path && partitionNumber.FindString(d.Path) == match[2]
		})
	}
	return all.only(func(d device) bool { return d.Parent == "" && d.hasAlias(path.Base(name)) })
}

func (all devices) only(matches func(device) bool) (device, bool) {
	if found := all.where(matches); len(found) == 1 {
		return found[0], true
	}
	return device{}, false
}

func (all devices) where(matches func(device) bool) devices {
	return slices.DeleteFunc(slices.Clone(all), func(d device) bool { return !matches(d) })
}

// stableName returns a name below byID for a path, or the path itself if the disk has none.
func (all devices) stableName(name string) string {
	d, found := all.find(name)
	switch {
	case !found || isStable(name):
	case d.Link != "":
		return d.Link
	case d.Parent != "" && isStable(all.stableName(d.Parent)):
		return all.stableName(d.Parent) + "-part" + partitionNumber.FindString(d.Path)
	}
	return name
}

// asGiven returns the stable name of a pool's member. ZFS partitions a whole disk that it is given, and then names the first partition.
func (all devices) asGiven(member string) string {
	d, found := all.find(member)
	siblings := all.where(func(other device) bool { return found && d.Parent != "" && other.Parent == d.Parent })
	if len(siblings) == 2 && slices.ContainsFunc(siblings, func(other device) bool { return other.Used == "ZFS reserved" }) {
		return all.stableName(d.Parent)
	}
	return all.stableName(member)
}

// content says what a device holds, or returns "".
func (all devices) content(d device) string {
	var kinds []string
	for _, part := range all.where(d.isOrHolds) {
		if part.Used != "" && part.Used != "partitions" && !slices.Contains(kinds, part.Used) {
			kinds = append(kinds, part.Used)
		}
	}
	if kinds == nil {
		return d.Used
	}
	return option.Enumerate(kinds, "and")
}

// blank completes the sentence "Node NAME ...".
func (all devices) blank() string {
	var names []string
	for _, d := range all.where(func(d device) bool { return d.Used == "" }) {
		names = append(names, fmt.Sprintf("%s (%.0f GiB)", all.stableName(d.Path), float64(d.Size)/float64(option.GiB)))
	}
	if names == nil {
		return "has no blank disk."
	}
	return "has these blank disks:\n\n  " + strings.Join(names, "\n  ")
}
