// Package ha declares what the high-availability manager watches, and where it may put it.
package ha

import (
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
)

// Area lists what the package adds to the provider.
func Area() contract.Area {
	return contract.Area{Resources: append(object.Resources(Resource), withMoves(Rule), withMoves(Group)), DataSources: []*contract.DataSource{
		object.Lookup(Resource), object.LookupAll(Resource, "ha_resources", "resources"),
		object.Lookup(Rule), object.LookupAll(Rule, "ha_rules", "rules"),
		object.Lookup(Group), object.LookupAll(Group, "ha_groups", "groups"),
	}}
}
