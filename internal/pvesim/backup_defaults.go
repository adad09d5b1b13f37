package pvesim

import "terraform.local/pve/proxmox/internal/pvesim/job"

// SetBackupDefaults replaces a node's vzdump.conf, which is empty at first.
func (s *Sim) SetBackupDefaults(node string, settings Params) {
	s.cluster.Do(func() { job.SetDefaults(s.cluster, node, settings) })
}
