package pvesim

import (
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/host"
	"terraform.local/pve/proxmox/internal/pvesim/nodes"
)

// LinkByName has corosync's configuration reach nodes by a host name, as that of an older cluster does. names has one for each such node.
func (s *Sim) LinkByName(names map[string]string) {
	s.cluster.Do(func() { core.State[nodes.LinkNames](s.cluster).ByNode = names })
}

// AddAPTSource appends an entry to one of a node's APT files, as an editor would. line is "TYPE URI SUITE COMPONENT...".
func (s *Sim) AddAPTSource(node, file, line string) {
	s.cluster.Do(func() { host.AddSource(s.cluster, node, file, line) })
}
