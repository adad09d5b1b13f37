// Package certificate declares the nodes' certificates, and the ACME accounts and plugins that order them.
package certificate

import "terraform.local/pve/proxmox/internal/contract"

// Area lists what the package adds to the provider.
func Area() contract.Area { return contract.Area{} }
