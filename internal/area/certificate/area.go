// Package certificate declares the nodes' certificates, and the ACME accounts and plugins that order them.
package certificate

import (
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
)

const (
	// refCertificate is by node. Both kinds of certificate provide it, because a node has one file for them.
	refCertificate option.Reference = "certificate"
	refAccount     option.Reference = "ACME account"
	refPlugin      option.Reference = "ACME plugin"
)

// Area lists what the package adds to the provider.
func Area() contract.Area {
	return contract.Area{
		Resources: append(object.Resources(account, plugin),
			serve[ordered](acmeCertificate, acmeHandler{kind{acmeCertificate}}),
			serve[uploaded](nodeCertificate, uploadHandler{kind{nodeCertificate}}),
		),
		DataSources: append(object.DataSources(accountList), object.Lookup(account), object.Lookup(plugin), object.LookupAll(plugin, "acme_plugins", "plugins")),
	}
}
