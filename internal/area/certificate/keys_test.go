package certificate_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/certificate"
)

func TestEveryKeyOfProxmoxHasAnAttributeOrAReason(t *testing.T) {
	areatest.RunKeys(t, certificate.Area(), areatest.Reasons{
		"acme_account":     {"eab-kid": "is eab_key_id", "tos_url": "follows from accept_terms"},
		"acme_plugin":      {"id": "is the name", "type": "is always dns"},
		"acme_certificate": {"force": "is always sent, after the provider's own checks"},
		"node_certificate": {"force|restart": "are always sent, after the provider's own checks"},
	}, "acme_certificate.account", "acme_certificate.domain") // They are in the node's config.
}
