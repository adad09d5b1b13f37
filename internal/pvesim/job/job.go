// Package job serves the definitions of backup and replication jobs. The jobs
// never run. Package vzdump takes a backup with the same settings.
package job

import (
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/section"
)

// Area is this part of the API.
var Area = core.Area{Setup: setup, Routes: func(rt *core.Router) {
	backupRoutes(rt)
	replicationRoutes(rt)
}}

type state struct {
	backups, replications section.File
	// backupOrder has the ids of the backup jobs, oldest first.
	backupOrder []string
	// defaults has each node's vzdump.conf.
	defaults section.File
}

func stateOf(c *core.Cluster) *state { return core.State[state](c) }

func setup(c *core.Cluster) {
	st := stateOf(c)
	st.backups, st.replications, st.defaults = section.File{}, section.File{}, section.File{}
	c.Hooks.GuestRemoved = append(c.Hooks.GuestRemoved, func(g *core.Guest, purge bool) {
		if purge {
			st.purgeBackups(g.ID)
			st.purgeReplications(g.ID)
		}
	})
}
