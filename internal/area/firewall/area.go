// Package firewall declares the firewall's options, rules, security groups, IP
// sets and aliases, of the cluster, a node, a guest or a vnet.
package firewall

import (
	"context"
	"slices"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
)

// Area lists what the package adds to the provider.
func Area() contract.Area {
	return contract.Area{Resources: append(object.Resources(Group, Alias), withEntryMap(IPSet), withVnet(Options), withVnet(Rules))}
}

type check = func(context.Context, *object.Cluster, contract.Change) contract.Problems

// review returns the Review of a kind of part: its own checks, and those that all kinds share.
func review(kind option.Reference, own ...check) check {
	return func(ctx context.Context, c *object.Cluster, change contract.Change) contract.Problems {
		problems := slices.Concat(reviewLockout(ctx, c, kind, change), reviewNames(ctx, c, change.Planned), reviewVnet(ctx, c, change.Planned))
		for _, check := range own {
			problems = append(problems, check(ctx, c, change)...)
		}
		return problems
	}
}
