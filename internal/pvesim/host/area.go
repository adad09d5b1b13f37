// Package host simulates each node's own settings: its configuration, resolver, time zone, hosts file, repositories and subscription.
package host

import (
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/qemu"
)

// Area is this part of the API, with the CPU models that the nodes share.
var Area = core.Area{Setup: install, Routes: func(rt *core.Router) {
	configRoutes(rt)
	systemRoutes(rt)
	aptRoutes(rt)
	subscriptionRoutes(rt)
	qemu.CPUModelRoutes(rt)
}}

var (
	mayAudit  = core.Need("/nodes/{node}", "Sys.Audit")
	mayModify = core.Need("/nodes/{node}", "Sys.Modify")
)

// disk is what a node keeps outside the cluster's file system.
type disk struct {
	timeZone, hosts string
	sources         map[string][]*source
	// key is that of its subscription, and status what the shop last said of it.
	key, status string
}

type disks map[string]*disk

// KeptOnNodes implements core.OnNodes.
func (*disks) KeptOnNodes() {}

// install gives each node what the installer leaves on it.
func install(c *core.Cluster) {
	all := disks{}
	for _, node := range c.Nodes {
		all[node.Name] = &disk{timeZone: "UTC", hosts: installedHosts(node), sources: installedSources(c.Version)}
	}
	*core.State[disks](c) = all
}

func diskOf(r *core.Request) *disk { return (*core.State[disks](r.Cluster))[r.Node] }
