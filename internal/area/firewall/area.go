// Package firewall declares the firewall's options, rules, security groups, IP
// sets and aliases, of the cluster, a node or a guest.
package firewall

import (
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
)

// Area lists what the package adds to the provider.
func Area() contract.Area {
	return contract.Area{Resources: object.Resources(Options, Rules, Group, IPSet, Alias)}
}
