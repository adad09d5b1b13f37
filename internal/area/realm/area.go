// Package realm declares the realms that users log in to.
package realm

import "terraform.local/pve/proxmox/internal/contract"

// Area lists what the package adds to the provider.
func Area() contract.Area { return contract.Area{} }
