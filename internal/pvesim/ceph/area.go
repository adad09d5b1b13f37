// Package ceph simulates Ceph's pools.
package ceph

import "terraform.local/pve/proxmox/internal/pvesim/core"

// Area is this part of the API.
var Area = core.Area{}
