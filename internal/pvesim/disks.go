package pvesim

import "terraform.local/pve/proxmox/internal/pvesim/disk"

// SwapDiskNames gives two disks of a node, such as "sdb" and "sdc", each other's name, as a reboot can.
func (s *Sim) SwapDiskNames(node, a, b string) (err error) {
	s.cluster.Do(func() { err = disk.SwapNames(s.cluster, node, a, b) })
	return err
}

// SetDiskPresent unplugs a disk of a node, or plugs it in again. A pool whose disks are all unplugged is not listed.
func (s *Sim) SetDiskPresent(node, name string, present bool) (err error) {
	s.cluster.Do(func() { err = disk.SetPresent(s.cluster, node, name, present) })
	return err
}
