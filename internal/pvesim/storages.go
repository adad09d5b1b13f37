package pvesim

import (
	"fmt"

	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// SetStorageActive takes what lies behind a storage away from one node, or gives it back with all
// its volumes: an NFS mount goes stale, a volume group goes missing. The definition stays enabled.
func (s *Sim) SetStorageActive(node, storage string, active bool) (err error) {
	s.cluster.Do(func() {
		var found *core.Storage
		if err = s.cluster.CheckNode(node); err != nil {
			return
		}
		if found, err = s.cluster.Storage(storage); err == nil {
			s.cluster.Worker(node, core.Root).SetLost(found, !active)
		}
	})
	return err
}

// AddLUN makes the target of an iSCSI storage offer a LUN, such as "san:0.0.1.scsi-36001405abc", of size bytes.
func (s *Sim) AddLUN(id string, size int64) (err error) {
	s.cluster.Do(func() {
		if err = s.cluster.Worker(s.cluster.Nodes[0].Name, core.Root).AddLUN(id, size); err != nil {
			err = fmt.Errorf("adding LUN %s: %w", id, err)
		}
	})
	return err
}

// DowngradeToPVE83 turns a PVE 8 into 8.3, which takes only OVA files as import content.
func (s *Sim) DowngradeToPVE83() {
	s.cluster.Do(func() { core.State[core.Release](s.cluster).Is83 = true })
}
