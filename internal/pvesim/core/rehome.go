package core

import "strings"

// RehomeVolumes makes the volumes that were made through one storage
// definition appear under another, as when a directory or a pool that still
// holds data is defined again.
func (c *Cluster) RehomeVolumes(from, to *Storage) {
	for _, v := range c.AllVolumes() {
		if v.Storage.ID != from.ID {
			continue
		}
		delete(c.volumes, volumeKey{v.Node, from.ID, v.leaf()})
		v.ID, v.Storage = to.ID+strings.TrimPrefix(v.ID, from.ID), to
		node := v.Node
		if node == "" {
			node = c.Nodes[0].Name
		}
		c.Worker(node, Root).put(v)
	}
}
