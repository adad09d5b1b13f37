package core

import "maps"

// DropVolumes destroys the volumes that match, as when the pool below their storage goes. That storage need not be defined any more.
func (c *Cluster) DropVolumes(match func(*Volume) bool) {
	maps.DeleteFunc(c.volumes, func(_ volumeKey, v *Volume) bool { return match(v) })
}
