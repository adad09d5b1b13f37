package core

import "terraform.local/pve/proxmox/internal/pvesim/api"

// outage is one node's loss of what lies behind a storage: a mount, a volume group, a pool or a session.
type outage struct{ node, storage string }

type outages struct{ current map[outage]bool }

// SetLost takes what lies behind a storage away from the worker's node, or gives it back with all its volumes.
func (w *Worker) SetLost(s *Storage, lost bool) {
	state := State[outages](w.Cluster)
	if state.current == nil {
		state.current = map[outage]bool{}
	}
	state.current[outage{w.Node, s.ID}] = lost
}

// Lost reports whether the worker's node cannot reach a storage. It then sees no volume on it.
func (w *Worker) Lost(s *Storage) bool {
	return State[outages](w.Cluster).current[outage{w.Node, s.ID}]
}

// activationError is how a lost storage fails to activate. Thick LVM does not:
// without its volume group it lists as empty.
func activationError(s *Storage) error {
	switch {
	case s.Type == "lvm":
		return nil
	case s.Type == "lvmthin":
		return api.Failf("no such logical volume %s/%s", s.Options["vgname"], s.Options["thinpool"])
	case s.Type == "zfspool":
		return api.Failf("could not activate storage '%s', zfs error: cannot import '%s': no such pool available", s.ID, s.Options["pool"])
	case s.FileBased() && s.Options.Bool("is_mountpoint"):
		return api.Failf("unable to activate storage '%s' - directory is expected to be a mount point but is not mounted: '%s'", s.ID, s.Path())
	case s.FileBased():
		return api.Failf("unable to activate storage '%s' - directory '%s' does not exist or is unreachable", s.ID, s.Path())
	}
	return api.Failf("storage '%s' is not online", s.ID)
}
