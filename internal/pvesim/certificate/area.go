// Package certificate simulates the nodes' certificates and ACME. It plays the CA itself, whatever directory an
// account names, and so never sends a request anywhere.
package certificate

import (
	"crypto/tls"

	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/section"
)

// Area is this part of the API.
var Area = core.Area{
	Routes: func(rt *core.Router) {
		fileRoutes(rt)
		accountRoutes(rt)
		pluginRoutes(rt)
		orderRoutes(rt)
	},
	Setup: func(c *core.Cluster) {
		*stateOf(c) = state{custom: map[string]pair{}, accounts: map[string]*account{}, plugins: section.File{}}
		core.State[proxies](c).presented = map[string]*tls.Certificate{}
	},
}

type state struct {
	// custom has the certificate that was uploaded to a node, or that it ordered.
	custom   map[string]pair
	accounts map[string]*account
	plugins  section.File
}

func stateOf(c *core.Cluster) *state { return core.State[state](c) }
