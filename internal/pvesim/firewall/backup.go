package firewall

import "terraform.local/pve/proxmox/internal/pvesim/core"

// BackUp copies a guest's firewall, and returns the function that gives it to a guest. That is nil if it has none.
func BackUp(c *core.Cluster, id int) func(c *core.Cluster, id int) {
	f := core.State[state](c).files[guestScope(id)]
	if f == nil || len(f.options)+len(f.rules.items)+len(f.aliases)+len(f.ipsets) == 0 {
		return nil
	}
	saved := f.clone()
	return func(c *core.Cluster, id int) { core.State[state](c).files[guestScope(id)] = saved.clone() }
}
