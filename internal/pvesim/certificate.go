package pvesim

import (
	"crypto/tls"

	"terraform.local/pve/proxmox/internal/pvesim/certificate"
	"terraform.local/pve/proxmox/internal/pvesim/httpd"
)

// Certificate implements httpd.Node.
func (t nodeTransport) Certificate() (presented *tls.Certificate) {
	t.sim.cluster.Do(func() { presented = certificate.Presented(t.sim.cluster, t.node) })
	return presented
}

// ACMEAuthority is the root that signs every certificate which a node orders, as PEM.
func (s *Sim) ACMEAuthority() string { return httpd.PEM(certificate.Authority().Certificate) }
