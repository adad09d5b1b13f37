// Package ha simulates /cluster/ha and a manager that acts on it after a delay.
package ha

import "terraform.local/pve/proxmox/internal/pvesim/core"

// Area is /cluster/ha.
var Area = core.Area{Setup: setup}
