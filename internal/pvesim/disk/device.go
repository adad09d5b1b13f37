package disk

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

const model = "SIM_SSD"

// device is a disk, or with a parent a partition.
type device struct {
	name, bus, serial, wwn string
	unplugged              bool
	partitions             []*device

	parent *device
	number int

	size int64
	// used is what Proxmox says is on it.
	used    string
	mounted bool
}

func (d *device) partition(number int, size int64, used string) *device {
	part := &device{parent: d, number: number, size: size, used: used}
	d.partitions = append(d.partitions, part)
	return part
}

func (d *device) disk() *device { return cmp.Or(d.parent, d) }

func (d *device) withPartitions() []*device { return append([]*device{d}, d.partitions...) }

func (d *device) path() string {
	switch {
	case d.parent == nil:
		return "/dev/" + d.name
	case d.parent.bus == "nvme":
		return fmt.Sprint(d.parent.path(), "p", d.number)
	}
	return fmt.Sprint(d.parent.path(), d.number)
}

// links returns udev's names for it. Proxmox reports the first.
func (d *device) links() (links []string) {
	disk := d.disk()
	names := map[string][]string{
		"ata":  {"ata-" + model + "_" + disk.serial, "wwn-" + disk.wwn},
		"nvme": {"nvme-" + model + "_" + disk.serial, "nvme-" + model + "_" + disk.serial + "_1", "nvme-" + disk.wwn},
	}
	for _, name := range names[disk.bus] {
		if d.parent != nil {
			name += fmt.Sprint("-part", d.number)
		}
		links = append(links, "/dev/disk/by-id/"+name)
	}
	return links
}

func (d *device) isUsed() bool { return d.used != "" || d.partitions != nil }

func (d *device) wipe() { d.used, d.partitions = "", nil }

func (h *host) present() []*device {
	disks := slices.DeleteFunc(slices.Clone(h.disks), func(d *device) bool { return d.unplugged })
	slices.SortFunc(disks, func(a, b *device) int { return strings.Compare(a.name, b.name) })
	return disks
}

func (h *host) resolve(name string) (*device, error) {
	for _, disk := range h.present() {
		for _, d := range disk.withPartitions() {
			if d.path() == name || slices.Contains(d.links(), name) {
				return d, nil
			}
		}
	}
	if !strings.HasPrefix(name, "/dev/") {
		return nil, api.Failf("got unusual device path '%s'", path.Join("/", name))
	}
	return nil, api.Failf("not a valid block device")
}

func checkUnused(devices ...*device) error {
	for _, d := range devices {
		if d.isUsed() {
			return api.Failf("device '%s' is already in use", d.path())
		}
	}
	return nil
}

// unusedDevices makes the checks with which every creation starts.
func unusedDevices(r *core.Request, names ...string) (devices []*device, err error) {
	for _, name := range names {
		d, err := hostOf(r.Cluster, r.Node).resolve(name)
		if err == nil {
			err = checkUnused(d)
		}
		if err != nil {
			return nil, err
		}
		devices = append(devices, d)
	}
	return devices, checkStorageRight(r)
}

func listDisks(r *core.Request) (any, error) {
	rows := []api.Object{}
	for _, disk := range hostOf(r.Cluster, r.Node).present() {
		listed, used := []*device{disk}, disk.used
		switch {
		case disk.partitions == nil:
		case r.Params.Bool("include-partitions"):
			listed, used = disk.withPartitions(), "partitions"
		default:
			used = cmp.Or(disk.partitions[0].used, "partitions")
		}
		for _, d := range listed {
			if d != disk {
				used = d.used
			}
			if used == "" || !r.Params.Has("type") || r.Params["type"] == "journal_disks" && (used == "partitions" || used == "LVM") {
				rows = append(rows, d.describe(used))
			}
		}
	}
	return rows, nil
}

func (d *device) describe(used string) api.Object {
	row := api.Object{"devpath": d.path(), "size": d.size, "gpt": api.Flag(d.disk().partitions != nil), "osdid": -1, "osdid-list": nil}
	if used != "" {
		row["used"] = used
	}
	if d.mounted {
		row["mounted"] = 1
	}
	if d.parent != nil {
		row["type"], row["parent"] = "partition", d.parent.path()
		return row
	}
	row["type"], row["rpm"], row["health"], row["wearout"] = "ssd", 0, "UNKNOWN", "N/A"
	row["vendor"], row["model"], row["serial"], row["wwn"] = "unknown", model, cmp.Or(d.serial, "unknown"), cmp.Or(d.wwn, "unknown")
	if d.bus == "nvme" {
		row["type"] = d.bus
	}
	if links := d.links(); links != nil {
		row["by_id_link"] = links[0]
	}
	return row
}

func wipeDisk(r *core.Request) (any, error) {
	h := hostOf(r.Cluster, r.Node)
	target, err := h.resolve(r.Params["disk"])
	if err != nil {
		return nil, err
	}
	for _, d := range target.withPartitions() {
		if d.mounted {
			return nil, api.Failf("disk/partition '%s' is mounted", d.path())
		}
		for _, g := range h.groups {
			if g.member == d && g.thinPool != "" {
				return nil, api.Failf("disk/partition '%s' has a holder", d.path())
			}
		}
	}
	return r.Fork("wipedisk", path.Base(target.path()), func(*core.Worker) error {
		target.wipe()
		return nil
	}).UPID, nil
}

func diskNamed(c *core.Cluster, node, name string) (*device, error) {
	if err := c.CheckNode(node); err != nil {
		return nil, err
	}
	for _, d := range hostOf(c, node).disks {
		if d.name == name {
			return d, nil
		}
	}
	return nil, api.Failf("node %s has no disk %s", node, name)
}

// SwapNames gives two disks of a node each other's name.
func SwapNames(c *core.Cluster, node, a, b string) error {
	first, err := diskNamed(c, node, a)
	if err != nil {
		return err
	}
	second, err := diskNamed(c, node, b)
	if err == nil {
		first.name, second.name = b, a
	}
	return err
}

// SetPresent unplugs a disk of a node, or plugs it in again.
func SetPresent(c *core.Cluster, node, name string, present bool) error {
	d, err := diskNamed(c, node, name)
	if err == nil {
		d.unplugged = !present
	}
	return err
}
