package nodes

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// reportLifetime is how long the figures of a guest or a storage outlast their last report.
const reportLifetime = 5 * time.Minute

// reports holds what the nodes' status loops last sent. It is kept by guest id,
// so a new guest shows its predecessor's figures for a while.
type reports struct {
	nodes  map[string]api.Object
	guests map[int]guestReport
	// heard is when each node last reported.
	heard map[string]time.Time
}

type guestReport struct {
	figures api.Object
	at      time.Time
}

func startStatusLoop(c *core.Cluster) {
	Report(c)
	if c.Timing.ListLag > 0 {
		c.After(c.Timing.ListLag, func() { startStatusLoop(c) })
	}
}

// Report runs the status loop of every online node once.
func Report(c *core.Cluster) {
	state := core.State[reports](c)
	if state.nodes == nil {
		state.nodes, state.guests, state.heard = map[string]api.Object{}, map[int]guestReport{}, map[string]time.Time{}
	}
	for _, node := range c.Nodes {
		state.nodes[node.Name] = api.Object{"uptime": uptime(node.Booted), "cpu": 0.02, "mem": usedMemory(c, node), "disk": hostDisk}
		if node.Online {
			state.heard[node.Name] = time.Now()
		}
	}
	maps.DeleteFunc(state.guests, func(_ int, report guestReport) bool { return time.Since(report.at) > reportLifetime })
	for _, g := range c.Guests {
		if c.FindNode(g.Node).Online {
			state.guests[g.ID] = guestReport{guestFigures(c, g), time.Now()}
		}
	}
}

func reported(c *core.Cluster) *reports { return core.State[reports](c) }

// catchUp stands in for the status loop when the list is set not to lag.
func catchUp(c *core.Cluster) {
	if c.Timing.ListLag <= 0 {
		Report(c)
	}
}

func guestFigures(c *core.Cluster, g *core.Guest) api.Object {
	stats := c.Hooks.Drivers[g.Type].Stats(g)
	figures := api.Object{
		"name": stats.Name, "status": "stopped", "template": api.Flag(g.Config.Bool("template")), "uptime": 0,
		"maxcpu": stats.CPUs, "maxmem": stats.MaxMemory, "maxdisk": stats.MaxDisk,
		"cpu": 0, "mem": 0, "disk": 0, "netin": 0, "netout": 0, "diskread": 0, "diskwrite": 0,
	}
	if g.Running {
		figures["status"], figures["uptime"], figures["mem"] = "running", uptime(g.Started), stats.MaxMemory/2
	}
	if c.Version >= core.PVE9 {
		figures["memhost"] = figures["mem"]
	}
	return figures
}

func guestRow(c *core.Cluster, g *core.Guest) api.Object {
	id := string(g.Type) + strings.TrimPrefix(core.GuestPath(g.ID), "/vms")
	row := api.Object{"id": id, "vmid": g.ID, "node": g.Node, "type": string(g.Type), "status": "unknown"}
	maps.Copy(row, reported(c).guests[g.ID].figures)
	return row
}

func storageRow(r *core.Request, storage *core.Storage, node string) api.Object {
	row := api.Object{
		"id": "storage/" + node + "/" + storage.ID, "type": "storage", "storage": storage.ID, "node": node, "status": "unknown",
		"plugintype": storage.Type, "shared": api.Flag(storage.Shared()), "content": storage.Options["content"],
	}
	if host := r.FindNode(node); host != nil && (host.Online || time.Since(reported(r.Cluster).heard[node]) <= reportLifetime) {
		row["status"], row["maxdisk"], row["disk"] = "available", storage.Capacity(), r.On(node).Used(storage)
	}
	return row
}

func resourceRoutes(rt *core.Router) {
	rt.Get("/cluster/resources", core.Anyone, api.Schema{"type": api.Enum("vm", "storage", "node", "sdn")}, func(r *core.Request) (any, error) {
		catchUp(r.Cluster)
		rows := []api.Object{}
		for _, section := range []struct {
			name string
			rows func(*core.Request) []api.Object
		}{{"pool", poolRows}, {"vm", guestRows}, {"node", nodeRows}, {"storage", storageRows}, {"sdn", networkRows}} {
			if r.Params.Or("type", section.name) == section.name {
				rows = append(rows, section.rows(r)...)
			}
		}
		return rows, nil
	})
}

func poolRows(r *core.Request) (rows []api.Object) {
	for _, id := range visiblePools(r) {
		rows = append(rows, api.Object{"id": "/pool/" + id, "pool": id, "type": "pool"})
	}
	return rows
}

func guestRows(r *core.Request) (rows []api.Object) {
	for _, g := range r.SortedGuests() {
		if !r.Can(core.GuestPath(g.ID), "VM.Audit") {
			continue
		}
		row := guestRow(r.Cluster, g)
		for _, key := range []string{"lock", "tags"} {
			if value := strings.TrimSpace(g.Config[key]); value != "" {
				row[key] = value
			}
		}
		if pool := r.Access.GuestPools[g.ID]; pool != "" && r.Can("/pool/"+pool, "Pool.Audit") {
			row["pool"] = pool
		}
		if configured := r.Hooks.HA.State(g.ID); configured != "" {
			row["hastate"] = cmp.Or(r.Hooks.HA.Status(g.ID)["state"], any(configured))
		}
		rows = append(rows, row)
	}
	return rows
}

func nodeRows(r *core.Request) (rows []api.Object) {
	for _, node := range r.Nodes {
		row := nodeRow(r, node)
		row["cgroup-mode"] = 2
		if state := r.Hooks.HA.NodeState(node.Name); state != "" {
			row["hastate"] = state
		}
		rows = append(rows, row)
	}
	return rows
}

func storageRows(r *core.Request) (rows []api.Object) {
	for _, storage := range r.SortedStorages() {
		if storage.Options.Bool("disable") || !r.Can("/storage/"+storage.ID, "Datastore.Audit") {
			continue
		}
		for _, node := range r.Nodes {
			if storage.OnNode(node.Name) {
				rows = append(rows, storageRow(r, storage, node.Name))
			}
		}
	}
	return rows
}

func networkRows(r *core.Request) (rows []api.Object) {
	for _, node := range r.Nodes {
		switch {
		case !r.Can("/sdn/zones/localnetwork", "SDN.Audit"):
		case r.Version == core.PVE8:
			rows = append(rows, api.Object{"id": "sdn/" + node.Name + "/localnetwork", "type": "sdn", "sdn": "localnetwork", "node": node.Name, "status": "ok"})
		default:
			rows = append(rows, api.Object{
				"id": "network/" + node.Name + "/zone/localnetwork", "type": "network", "network-type": "zone",
				"network": "localnetwork", "node": node.Name, "status": "ok",
			})
		}
	}
	for _, hook := range r.Hooks.Resources {
		rows = append(rows, hook(r)...)
	}
	return slices.DeleteFunc(rows, func(row api.Object) bool { return r.Params.Has("type") && row["type"] != r.Params["type"] })
}
