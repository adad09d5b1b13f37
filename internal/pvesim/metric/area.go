// Package metric simulates metric servers.
package metric

import "terraform.local/pve/proxmox/internal/pvesim/core"

// Area is this part of the API.
var Area = core.Area{}
