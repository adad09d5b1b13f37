package job

import (
	"maps"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// SetDefaults replaces a node's vzdump.conf.
func SetDefaults(c *core.Cluster, node string, settings api.Params) {
	stateOf(c).defaults[node] = settings
}

// readDefaults has, of PVE's built-in defaults, those that are no numbers.
func readDefaults(r *core.Request) (any, error) {
	settings := api.Params{"compress": "0", "mailnotification": "always", "mode": "snapshot", "notification-mode": "auto"}
	maps.Copy(settings, stateOf(r.Cluster).defaults[r.Node])
	settings["storage"] = r.Params.Or("storage", settings.Or("storage", "local"))
	if err := r.CheckAny("/storage/"+settings["storage"], "Datastore.Audit", "Datastore.AllocateSpace"); err != nil {
		return nil, err
	}
	if r.Check("/nodes/"+r.Node, "Sys.Audit") != nil {
		delete(settings, "mailto")
	}
	return backupProps.JSON(settings), nil
}
