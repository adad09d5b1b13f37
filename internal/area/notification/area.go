// Package notification declares where Proxmox sends its notifications, and which of them go where.
package notification

import (
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
)

// Area lists what the package adds to the provider.
func Area() contract.Area {
	target := object.Extend(Target, func(usual object.Handler) object.Handler { return rejoining{usual} })
	return contract.Area{Resources: append(object.Resources(Matcher), target), Actions: []*contract.Action{Test}}
}
