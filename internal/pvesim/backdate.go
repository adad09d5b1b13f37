package pvesim

import (
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

// SnapshotTimes returns when each of a guest's snapshots was taken, in Unix time.
func (s *Sim) SnapshotTimes(id int) (times map[string]int, err error) {
	err = s.withGuest(id, func(g *core.Guest) { times = guest.SnapshotTimes(g) })
	return times, err
}

// Backdate makes a guest's snapshots look as if they were taken at these Unix times.
func (s *Sim) Backdate(id int, times map[string]int) error {
	return s.withGuest(id, func(g *core.Guest) { guest.Backdate(g, times) })
}
