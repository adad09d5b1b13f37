// Package node declares each node's own settings.
package node

import (
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
)

// Area lists what the package adds to the provider.
func Area() contract.Area {
	return contract.Area{
		Resources: append(object.Resources(DNS, Time, Options),
			object.Extend(Hosts, func(usual object.Handler) object.Handler { return hostsHandler{usual} }),
			object.Extend(Repository, func(usual object.Handler) object.Handler { return repositoryHandler{usual} }),
			object.Extend(Subscription, func(usual object.Handler) object.Handler { return subscriptionHandler{usual} }),
		),
		DataSources: []*contract.DataSource{object.Lookup(DNS), clock(), object.Lookup(Options), object.Lookup(Hosts), object.Lookup(Repository), repositories},
	}
}
