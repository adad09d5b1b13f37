// Package metric declares the servers that Proxmox sends its metrics to.
package metric

import "terraform.local/pve/proxmox/internal/contract"

// Area lists what the package adds to the provider.
func Area() contract.Area { return contract.Area{} }
