package httpd

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"strings"
	"sync"
	"time"
)

// Identity is the TLS identity of the simulated nodes.
type Identity struct {
	// CA is the cluster's certificate authority, as PEM.
	CA string
	// Fingerprint is the SHA-256 of the nodes' certificate, as PVE prints it.
	Fingerprint string

	certificate tls.Certificate
}

// ProcessIdentity returns the identity that all simulators of this process
// share, so that starting one costs no key generation.
var ProcessIdentity = sync.OnceValue(func() Identity {
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Proxmox Virtual Environment", Organization: []string{"Simulated Cluster CA"}},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	leaf := &x509.Certificate{
		Subject:  pkix.Name{CommonName: "pve.example.test"},
		DNSNames: []string{"localhost", "pve", "pve.example.test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	caKey, leafKey := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	sign := func(template *x509.Certificate, serial int64, key *ecdsa.PrivateKey) []byte {
		template.SerialNumber = big.NewInt(serial)
		// The dates are fixed because a test may run on a fake clock.
		template.NotBefore, template.NotAfter = time.Unix(0, 0), time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
		return must(x509.CreateCertificate(rand.Reader, template, ca, key.Public(), caKey))
	}
	caDER, leafDER := sign(ca, 1, caKey), sign(leaf, 2, leafKey)
	return Identity{
		CA:          string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: caDER})),
		Fingerprint: strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(leafDER)), " ", ":"),
		certificate: tls.Certificate{Certificate: [][]byte{leafDER}, PrivateKey: leafKey},
	}
})

// must is for calls that fail only if the templates above are wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
