// Package notification simulates notification targets and matchers.
package notification

import "terraform.local/pve/proxmox/internal/pvesim/core"

// Area is this part of the API.
var Area = core.Area{}
