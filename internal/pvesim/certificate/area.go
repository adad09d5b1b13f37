// Package certificate simulates the nodes' certificates and ACME.
package certificate

import "terraform.local/pve/proxmox/internal/pvesim/core"

// Area is this part of the API.
var Area = core.Area{}
