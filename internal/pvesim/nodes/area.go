// Package nodes simulates the cluster's view of itself: nodes, tasks, the
// resource list, pools and the datacenter's options.
package nodes

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/access"
	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/certificate"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// Area is /version, /nodes, /pools and the general parts of /cluster.
var Area = core.Area{
	Routes: func(rt *core.Router) {
		nodeRoutes(rt)
		taskRoutes(rt)
		resourceRoutes(rt)
		optionRoutes(rt)
		poolRoutes(rt)
	},
	Setup: startStatusLoop,
}

type release struct{ release, version, repoID, kernel string }

var releases = map[core.Version]release{
	core.PVE8: {"8.4", "8.4.14", "b502d23c55afcba1", "6.8.12-15-pve"},
	core.PVE9: {"9.2", "9.2.11", "14a22df35955d97d", "6.17.13-2-pve"},
}

func releaseOf(c *core.Cluster) release {
	if core.State[core.Release](c).Is83 {
		return release{"8.3", "8.3.5", "dac3aa88bac3f300", "6.8.12-8-pve"}
	}
	return releases[c.Version]
}

// hostMemory and hostDisk are what a node uses for itself.
const hostMemory, hostDisk = 2 * api.GiB, 8 * api.GiB

func nodeRoutes(rt *core.Router) {
	rt.Get("/version", core.Anyone, nil, version)
	rt.Get("/nodes/{node}/version", core.Anyone, nil, version)
	rt.Get("/nodes", core.Anyone, nil, func(r *core.Request) (any, error) {
		rows := []api.Object{}
		for _, node := range r.Nodes {
			row := nodeRow(r, node)
			row["ssl_fingerprint"] = certificate.Fingerprint(r.Cluster, node.Name)
			rows = append(rows, row)
		}
		return rows, nil
	})
	rt.Get("/nodes/{node}/status", core.Need("/nodes/{node}", "Sys.Audit"), nil, nodeStatus)
	rt.Get("/cluster/status", core.Need("/", "Sys.Audit"), nil, clusterStatus)
	rt.Get("/cluster/config/nodes", core.Need("/", "Sys.Audit"), nil, corosyncNodes)
	rt.Get("/cluster/nextid", core.Anyone, api.Schema{"vmid": api.VMID()}, nextID)
}

func version(r *core.Request) (any, error) {
	v := releaseOf(r.Cluster)
	return api.Object{"release": v.release, "version": v.version, "repoid": v.repoID}, nil
}

func usedMemory(c *core.Cluster, node *core.Node) int64 {
	used := hostMemory
	for _, g := range c.Guests {
		if g.Node == node.Name && g.Running {
			used += c.Hooks.Drivers[g.Type].Stats(g).MaxMemory
		}
	}
	return min(used, node.Memory)
}

func uptime(since time.Time) int64 { return int64(time.Since(since).Seconds()) }

// nodeRow is a node in /nodes and /cluster/resources.
func nodeRow(r *core.Request, node *core.Node) api.Object {
	row := api.Object{"id": "node/" + node.Name, "node": node.Name, "type": "node", "status": "offline", "level": ""}
	audits := r.Can("/nodes/"+node.Name, "Sys.Audit")
	if audits {
		row["maxcpu"], row["maxmem"], row["maxdisk"] = node.CPUs, node.Memory, core.RootDiskSize
	}
	if r.Sees(node) {
		row["status"] = "online"
		if audits {
			maps.Copy(row, reported(r.Cluster).nodes[node.Name])
		}
	}
	return row
}

func nodeStatus(r *core.Request) (any, error) {
	node, v := r.FindNode(r.Node), releaseOf(r.Cluster)
	used := usedMemory(r.Cluster, node)
	memory := api.Object{"total": node.Memory, "used": used, "free": node.Memory - used}
	if r.Version >= core.PVE9 {
		memory["available"] = node.Memory - used
	}
	const build = "#1 SMP PREEMPT_DYNAMIC"
	free := core.RootDiskSize - hostDisk
	return api.Object{
		"boot-info": api.Object{"mode": "legacy-bios"}, "cpu": 0, "idle": 0, "wait": 0, "ksm": api.Object{"shared": 0},
		"cpuinfo": api.Object{
			"cores": node.CPUs, "cpus": node.CPUs, "sockets": 1, "family": "25", "model": "AMD EPYC", "vendor": "AuthenticAMD",
			"flags": "fpu sse sse2 ssse3 sse4_1 sse4_2 popcnt aes avx avx2", "hvm": "", "mhz": "2445.404", "user_hz": 100,
		},
		"current-kernel": api.Object{"machine": "x86_64", "release": v.kernel, "sysname": "Linux", "version": build},
		"kversion":       fmt.Sprintf("Linux %s %s", v.kernel, build), "pveversion": fmt.Sprintf("pve-manager/%s/%s", v.version, v.repoID),
		"loadavg": []string{"0.00", "0.00", "0.00"}, "memory": memory, "uptime": uptime(node.Booted),
		"rootfs": api.Object{"total": core.RootDiskSize, "used": hostDisk, "free": free, "avail": free},
		"swap":   api.Object{"total": 0, "used": 0, "free": 0},
	}, nil
}

func clusterStatus(r *core.Request) (any, error) {
	var rows []api.Object
	clustered := len(r.Nodes) > 1
	if clustered {
		rows = append(rows, api.Object{
			"type": "cluster", "id": "cluster", "name": access.ClusterName,
			"nodes": len(r.Nodes), "version": len(r.Nodes), "quorate": api.Flag(r.Quorate()),
		})
	}
	for i, node := range r.Nodes {
		rows = append(rows, api.Object{
			"type": "node", "id": "node/" + node.Name, "name": node.Name, "nodeid": i + api.Flag(clustered), "ip": node.Address,
			"local": api.Flag(node.Name == r.Node), "online": api.Flag(r.Sees(node)), "level": "",
		})
	}
	return rows, nil
}

// LinkNames holds the nodes that corosync's configuration reaches by a name, and not by their address.
type LinkNames struct{ ByNode map[string]string }

func corosyncNodes(r *core.Request) (any, error) {
	rows := []api.Object{}
	for i, node := range r.Nodes {
		if len(r.Nodes) > 1 {
			rows = append(rows, api.Object{
				"node": node.Name, "name": node.Name, "nodeid": strconv.Itoa(i + 1), "quorum_votes": "1",
				"ring0_addr": cmp.Or(core.State[LinkNames](r.Cluster).ByNode[node.Name], node.Address),
			})
		}
	}
	return rows, nil
}

// nextID reserves nothing, so parallel callers get the same answer.
func nextID(r *core.Request) (any, error) {
	if r.Params.Has("vmid") {
		if r.Guests[r.VMID()] != nil {
			return nil, api.BadParamf("vmid", "VM %d already exists", r.VMID())
		}
		return r.Params["vmid"], nil
	}
	lower, upper := idRange(r.Datacenter)
	for id := lower; id < upper; id++ {
		if r.Guests[id] == nil {
			return strconv.Itoa(id), nil
		}
	}
	return nil, api.Failf("unable to get any free VMID in range [%d, %d]", lower, upper)
}
