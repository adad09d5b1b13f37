// Package action holds the actions on one guest.
package action

import "terraform.local/pve/proxmox/internal/contract"

// Area lists what the package adds to the provider.
func Area() contract.Area { return contract.Area{} }
