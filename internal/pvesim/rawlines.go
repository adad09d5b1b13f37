package pvesim

import (
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/lxc"
)

// EditRawLines changes a container's lxc.* lines as root can on its node. Each line is a key and a value. The digest may be empty.
func (s *Sim) EditRawLines(node string, id int, digest string, edit func(lines [][2]string) [][2]string) (err error) {
	s.cluster.Do(func() { err = lxc.EditRawLines(s.cluster.Worker(node, core.Root), id, digest, edit) })
	return err
}
