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
	if retention := retentionOf(r.Cluster, settings["storage"]); retention != "" {
		settings["prune-backups"] = retention
	}
	if err := r.CheckAny("/storage/"+settings["storage"], "Datastore.Audit", "Datastore.AllocateSpace"); err != nil {
		return nil, err
	}
	if r.Check("/nodes/"+r.Node, "Sys.Audit") != nil {
		delete(settings, "mailto")
	}
	return backupProps.JSON(settings), nil
}

func retentionOf(c *core.Cluster, storage string) string {
	if s := c.Storages[storage]; s != nil {
		return s.Options["prune-backups"]
	}
	return ""
}

// WithDefaults completes the parameters of one backup from its storage, and then from the node's vzdump.conf.
func WithDefaults(w *core.Worker, p api.Params) api.Params {
	settings := api.Params{"storage": "local"}
	maps.Copy(settings, stateOf(w.Cluster).defaults[w.Node])
	if retention := retentionOf(w.Cluster, p.Or("storage", settings["storage"])); retention != "" {
		settings["prune-backups"] = retention
	}
	maps.Copy(settings, p)
	return settings
}
