package lxc

import (
	"fmt"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

// unprivilegedRoot is the node's user id for the root of an unprivileged container.
const unprivilegedRoot = 100000

// format gives a volume that was made for the container its file system.
func (c ct) format(v *core.Volume) {
	if v.Format == "raw" {
		v.FileSystemSize = v.Size
	}
	if c.Config.Bool("unprivileged") {
		v.RootUID = unprivilegedRoot
	}
}

// mountedElsewhere returns the other running containers that have the volume, with their mount points.
func (c ct) mountedElsewhere(v *core.Volume) map[*core.Guest]guest.Disk {
	mounts := map[*core.Guest]guest.Disk{}
	for _, g := range c.Guests {
		if g.ID == c.ID || g.Type != core.LXC || !g.Running || v.Node != "" && v.Node != g.Node {
			continue
		}
		for _, d := range c.Disks(g.Config) {
			if d.Volume == v.ID {
				mounts[g] = d
			}
		}
	}
	return mounts
}

// tryMount fails as mounting a volume at a folder does: if nothing was ever written to it, or if another node has its ext4 mounted.
func (c ct) tryMount(v *core.Volume, at string) error {
	if v.Format == "subvol" {
		return nil
	}
	if v.Format != "raw" {
		return api.Failf("unsupported image format '%s'", v.Format)
	}
	fails := v.Contents == core.Contents{}
	for g := range c.mountedElsewhere(v) {
		fails = fails || g.Node != c.Node
	}
	return guest.FailIf(fails, "command 'mount %s %s' failed: exit code 32", v.Path(), at)
}

// mountAll tries to mount each of the container's volumes.
func (c ct) mountAll() error {
	return guest.Each(c.Disks(c.Config), func(d guest.Disk) error {
		if v := c.FindVolume(d.Volume); v != nil {
			return c.tryMount(v, fmt.Sprintf("/var/lib/lxc/%d/rootfs/%s", c.ID, d.Options["mp"]))
		}
		return nil
	})
}

// growFileSystem follows a resize. A failure shows only in the task's log.
func (c ct) growFileSystem(v *core.Volume) {
	if v.Format != "raw" {
		return
	}
	// Offline, e2fsck refuses a file system that is mounted. Online, it must be writable.
	fails := c.tryMount(v, "/tmp") != nil
	for _, d := range c.mountedElsewhere(v) {
		fails = fails || !c.IsRunning() || d.Options.Bool("ro")
	}
	if fails {
		c.Logf("Failed to update the container's filesystem: command 'resize2fs %s' failed: exit code 1", v.Path())
		return
	}
	v.FileSystemSize = v.Size
}
