// Package realm declares the realms that users log in through, and the sync of their users and groups.
package realm

import (
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
)

// Area lists what the package adds to the provider.
func Area() contract.Area {
	realm := object.Extend(Realm, func(usual object.Handler) object.Handler { return handler{usual} })
	return contract.Area{Resources: append(object.Resources(SyncJob), realm), Actions: []*contract.Action{Sync}}
}
