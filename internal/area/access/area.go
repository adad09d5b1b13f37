// Package access declares users, groups, roles, tokens, ACL entries and pools.
package access

import (
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
)

// Area lists what the package adds to the provider.
func Area() contract.Area {
	return contract.Area{
		Resources:   object.Resources(User, Group, Role, ACL, Token, Pool, Member),
		DataSources: append(object.DataSources(Users, Groups, Roles, Pools), Users.One("user"), Groups.One("group"), Roles.One("role"), Pools.One("pool")),
		Ephemerals:  []*contract.Ephemeral{EphemeralToken},
	}
}
