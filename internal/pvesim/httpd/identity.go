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
	"net"
	"strings"
	"sync"
	"time"
)

// Identity is the TLS identity of the simulated nodes, unless one is given a certificate of its own.
type Identity struct {
	// CA is the cluster's certificate authority, as PEM.
	CA string
	// Fingerprint is the SHA-256 of the nodes' certificate, as PVE prints it.
	Fingerprint string
	Certificate *tls.Certificate
}

// ProcessIdentity returns the identity that all simulators of this process
// share, so that starting one costs no key generation.
var ProcessIdentity = sync.OnceValue(func() Identity {
	ca := NewAuthority(pkix.Name{CommonName: "Proxmox Virtual Environment", Organization: []string{"Simulated Cluster CA"}})
	leaf := ca.Issue(&x509.Certificate{
		Subject:  pkix.Name{CommonName: "pve.example.test"},
		DNSNames: []string{"localhost", "pve", "pve.example.test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		NotBefore: longAgo, NotAfter: farOff,
	})
	return Identity{CA: PEM(ca.Certificate), Fingerprint: Fingerprint(leaf.Leaf), Certificate: leaf}
})

// The dates are fixed because a test may run on a fake clock.
var longAgo, farOff = time.Unix(0, 0), time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)

// Authority signs servers' certificates.
type Authority struct {
	Certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewAuthority makes a root.
func NewAuthority(name pkix.Name) Authority {
	a := Authority{key: newKey(), Certificate: &x509.Certificate{
		Subject: name, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign, NotBefore: longAgo, NotAfter: farOff,
	}}
	a.Certificate = a.sign(a.Certificate, a.key)
	return a
}

// Issue makes a key, and its certificate with the names and dates of the template.
func (a Authority) Issue(template *x509.Certificate) *tls.Certificate {
	template.KeyUsage, template.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	key := newKey()
	leaf := a.sign(template, key)
	return &tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key, Leaf: leaf}
}

func (a Authority) sign(template *x509.Certificate, key *ecdsa.PrivateKey) *x509.Certificate {
	return must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, a.Certificate, key.Public(), a.key))))
}

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

// PEM prints a certificate.
func PEM(certificate *x509.Certificate) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}))
}

// KeyPEM prints the key of a certificate that Issue has made.
func KeyPEM(certificate *tls.Certificate) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(certificate.PrivateKey))}))
}

// Fingerprint is the SHA-256 of a certificate, as PVE prints it.
func Fingerprint(certificate *x509.Certificate) string {
	return strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(certificate.Raw)), " ", ":")
}

// must is for calls that fail only if a template is wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
