// Package disk simulates the nodes' own disks.
package disk

import "terraform.local/pve/proxmox/internal/pvesim/core"

// Area is this part of the API.
var Area = core.Area{}
