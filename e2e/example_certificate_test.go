package e2e

import (
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"time"

	"terraform.local/pve/proxmox/e2e/harness"
	"terraform.local/pve/proxmox/internal/area/areatest"
)

// furnishCertificate writes the files that the example of a node's certificate reads. They are the same in every run, because saved states hold the certificate.
func furnishCertificate(e *harness.Env) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "pve3.example.com"}, DNSNames: []string{"pve3.example.com"},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	e.WriteFile("pve3-fullchain.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: areatest.Must(x509.CreateCertificate(nil, template, template, key.Public(), key))})))
	e.WriteFile("pve3.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: areatest.Must(x509.MarshalPKCS8PrivateKey(key))})))
}
