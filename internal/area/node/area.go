// Package node declares the settings of each node.
package node

import "terraform.local/pve/proxmox/internal/contract"

// Area lists what the package adds to the provider.
func Area() contract.Area { return contract.Area{} }
