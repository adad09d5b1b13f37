// Package access declares users, groups, roles, tokens, ACL entries and pools.
package access

import (
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
)

// Area lists what the package adds to the provider.
func Area() contract.Area {
	return contract.Area{
		Resources:   object.Resources(User, Group, Role, ACL, Token, Pool),
		DataSources: object.DataSources(Users, Groups, Roles, Pools),
		Ephemerals:  []*contract.Ephemeral{EphemeralToken},
	}
}
