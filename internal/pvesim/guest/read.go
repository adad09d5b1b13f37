package guest

import (
	"maps"
	"strconv"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

const hiddenPassword = "**********"

// Path is the route of one guest of a kind.
func Path(kind Kind) string { return "/nodes/{node}/" + string(kind.Type()) + "/{vmid}" }

// Routes declares the calls that are the same for VMs and containers.
func Routes(rt *core.Router, kind Kind, listParams api.Schema) {
	path, audit := Path(kind), On("VM.Audit")
	rt.Get("/nodes/{node}/"+string(kind.Type()), core.Anyone, listParams, func(r *core.Request) (any, error) {
		rows := []api.Object{}
		for id := range r.Guests {
			if h := For(r.Worker, kind, id); h.Load() == nil && h.Need("VM.Audit") == nil {
				rows = append(rows, h.status(r.Params.Bool("full")))
			}
		}
		return rows, nil
	})
	rt.Get(path+"/config", audit, api.Schema{"current": api.Bool(), "snapshot": SnapshotName}, func(r *core.Request) (any, error) {
		if r.Params.Bool("snapshot") && r.Params.Bool("current") {
			const reason = "cannot use 'snapshot' parameter with 'current'"
			return nil, api.BadParams(map[string]string{"snapshot": reason, "current": reason})
		}
		return Opened(kind, readConfig)(r)
	})
	rt.Get(path+"/pending", audit, nil, Opened(kind, readPending))
	rt.Get(path+"/feature", audit, api.Schema{"feature": Choice("snapshot clone copy").Required(), "snapname": SnapshotName}, Opened(kind, readFeature))
	snapshotRoutes(rt, kind)
}

// Index declares a call that lists the calls below it.
func Index(rt *core.Router, path, field string, names ...string) {
	rt.Get(path, core.Anyone, nil, func(*core.Request) (any, error) {
		rows := make([]api.Object, len(names))
		for i, name := range names {
			rows[i] = api.Object{field: name}
		}
		return rows, nil
	})
}

// CurrentStatus is the reply of status/current.
func (h *Handle) CurrentStatus() api.Object {
	status := h.status(true)
	status["ha"] = h.Hooks.HA.Status(h.ID)
	return status
}

func (h *Handle) status(full bool) api.Object {
	stats := h.Kind.Stats(h.Cluster, h.Entry)
	status := api.Object{
		"vmid": h.ID, "name": stats.Name, "status": "stopped", "cpus": stats.CPUs, "maxmem": stats.MaxMemory, "maxdisk": stats.MaxDisk,
		"cpu": 0, "mem": 0, "disk": 0, "netin": 0, "netout": 0, "uptime": 0,
	}
	for _, key := range []string{"tags", "lock"} {
		if h.Config.Has(key) {
			status[key] = h.Config[key]
		}
	}
	if h.IsTemplate() {
		status["template"] = 1
	}
	if h.Entry.Running {
		status["status"], status["pid"], status["mem"] = "running", h.Life().PID, stats.MaxMemory/2
		status["uptime"] = int(time.Since(h.Entry.Started).Seconds())
		for _, resource := range []string{"cpu", "io", "memory"} {
			if h.Version >= core.PVE9 {
				status["pressure"+resource+"some"], status["pressure"+resource+"full"] = 0, 0
			}
		}
	}
	h.Kind.Status(h, status, full)
	return status
}

// typed gives a value its type in JSON. PVE converts integers and booleans, and leaves decimal numbers as text.
func (h *Handle) typed(key, value string) any {
	if kind := h.Kind.Options()[key].Kind(); kind == api.KindInteger || kind == api.KindBoolean || key == "snaptime" {
		if n, err := strconv.ParseInt(value, 10, 64); err == nil {
			return n
		}
	}
	return value
}

func (h *Handle) typedSection(section api.Params) api.Object {
	reply := make(api.Object, len(section)+1)
	for key, value := range section {
		reply[key] = h.typed(key, value)
	}
	return reply
}

// hideRestricted drops a container's environment for a caller who could not change it.
func (h *Handle) hideRestricted() {
	if h.Need("VM.Config.Options") != nil {
		for _, section := range h.Sections() {
			delete(section, "env")
		}
	}
}

func readConfig(h *Handle, p api.Params) (any, error) {
	digest := h.Digest()
	h.hideRestricted()
	section, err := h.Section(p["snapshot"])
	if err != nil {
		return nil, err
	}
	if !p.Bool("current") && !p.Has("snapshot") {
		maps.Copy(section, h.Pending)
		// PVE tests the value for truth, so a pending removal of a 0 does not show.
		maps.DeleteFunc(section, func(key, _ string) bool {
			_, deleted := h.Deleted[key]
			return deleted && section.Bool(key)
		})
	}
	reply := h.typedSection(section)
	if reply["digest"] = digest; section.Bool("cipassword") {
		reply["cipassword"] = hiddenPassword
	}
	if len(h.Raw) > 0 {
		reply["lxc"] = h.Raw
	}
	return reply, nil
}

func readPending(h *Handle, _ api.Params) (any, error) {
	rows := map[string]api.Object{"digest": {"key": "digest", "value": h.Digest()}}
	h.hideRestricted()
	set := func(key, field string, value any) {
		if rows[key] == nil {
			rows[key] = api.Object{"key": key}
		}
		if rows[key][field] = value; key == "cipassword" && field != "delete" {
			rows[key][field] = hiddenPassword
		}
	}
	for key, value := range h.Config {
		set(key, "value", h.typed(key, value))
	}
	for key, value := range h.Pending {
		set(key, "pending", h.typed(key, value))
	}
	for key, force := range h.Deleted {
		set(key, "delete", 1+api.Flag(force))
	}
	list := make([]api.Object, 0, len(rows))
	for _, row := range rows {
		list = append(list, row)
	}
	return list, nil
}

func readFeature(h *Handle, p api.Params) (any, error) {
	section, err := h.Section(p["snapname"])
	if err != nil {
		return nil, err
	}
	reply := api.Object{"hasFeature": api.Flag(h.HasFeature(section, core.Feature(p["feature"]), p["snapname"]))}
	if h.Kind.Type() == core.QEMU {
		nodes := []string{}
		for _, node := range h.Nodes {
			reachable := true
			for _, d := range h.Disks(section) {
				if storage := h.Storages[d.Storage()]; storage != nil {
					reachable = reachable && storage.OnNode(node.Name) && (storage.Shared() || node.Name == h.Node)
				}
			}
			if reachable {
				nodes = append(nodes, node.Name)
			}
		}
		reply["nodes"] = nodes
	}
	return reply, nil
}
