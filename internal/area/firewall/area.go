// Package firewall declares the firewall's options, rules, security groups, IP
// sets and aliases, of the cluster, a node or a guest.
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
	return contract.Area{Resources: object.Resources(Options, Rules, Group, IPSet, Alias)}
}

type check = func(context.Context, *object.Cluster, contract.Change) contract.Problems

// review returns the Review of a kind of part: its own checks, and those that all kinds share.
func review(kind option.Reference, own ...check) check {
	return func(ctx context.Context, c *object.Cluster, change contract.Change) contract.Problems {
		problems := slices.Concat(reviewLockout(ctx, c, kind, change), reviewNames(ctx, c, change.Planned))
		for _, check := range own {
			problems = append(problems, check(ctx, c, change)...)
		}
		return problems
	}
}
