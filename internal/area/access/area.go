// Package access declares users, groups, roles, tokens, ACL entries and pools.
package access

import (
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
)

// Area lists what the package adds to the provider.
func Area() contract.Area {
	acl := object.Extend(ACL, func(usual object.Handler) object.Handler { return aclHandler{usual} })
	return contract.Area{
		Resources:   append(object.Resources(User, Group, Role, Token, Pool, Member), acl),
		DataSources: append(object.DataSources(Users, Groups, Roles, Pools), Users.One("user"), Groups.One("group"), Roles.One("role"), Pools.One("pool")),
		Ephemerals:  []*contract.Ephemeral{EphemeralToken},
	}
}
