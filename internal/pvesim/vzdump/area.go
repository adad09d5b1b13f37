// Package vzdump simulates backups of guests.
package vzdump

import "terraform.local/pve/proxmox/internal/pvesim/core"

// Area is this part of the API.
var Area = core.Area{}
