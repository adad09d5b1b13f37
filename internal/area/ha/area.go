// Package ha declares what the high-availability manager watches, and where it may put it.
package ha

import (
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
)

// Area lists what the package adds to the provider.
func Area() contract.Area {
	return contract.Area{Resources: append(object.Resources(Resource), withMoves(Rule), withMoves(Group))}
}
