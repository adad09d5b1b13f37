package pve

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"
)

// CertificateError says that a server's certificate was not trusted. Nothing
// was sent to that server.
type CertificateError struct {
	// Fingerprint is the SHA-256 of the certificate, as Proxmox shows it.
	Fingerprint string
	// Cause is why it was refused.
	Cause error
}

func (e *CertificateError) Error() string {
	return fmt.Sprintf("the server's certificate is not trusted: %v. Its fingerprint is %s. "+
		"If `pvenode cert info` on the node shows the same, set fingerprint to it. "+
		"Or set ca_certificate to a copy of the cluster's /etc/pve/pve-root-ca.pem, and use a host name that the certificate lists. "+
		"With neither, insecure = true turns the check off", e.Cause, e.Fingerprint)
}

func (e *CertificateError) Unwrap() error { return e.Cause }

// Fingerprint returns a certificate's SHA-256 as Proxmox shows it.
func Fingerprint(cert *x509.Certificate) string {
	sum := sha256.Sum256(cert.Raw)
	return formatFingerprint(sum[:])
}

func formatFingerprint(sum []byte) string {
	return strings.ReplaceAll(fmt.Sprintf("% X", sum), " ", ":")
}

// newTransport speaks HTTP/1.1 only: HTTP/2 has no status text, which is where
// Proxmox before 8.4 puts its errors. net/http replays only reads and requests
// of which it wrote nothing, as long as there is no Idempotency-Key header.
func newTransport(cfg Config) (*http.Transport, error) {
	tlsConfig, err := newTLSConfig(cfg)
	if err != nil {
		return nil, err
	}
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 15 * time.Second}).DialContext,
		TLSClientConfig:     tlsConfig,
		TLSHandshakeTimeout: 20 * time.Second,
		MaxIdleConnsPerHost: defaultRequests,
		// Proxmox closes after 5 s; a write must not meet a closing socket.
		IdleConnTimeout: 3 * time.Second,
	}, nil
}

// AcceptsAnyCertificate reports whether Insecure holds. It gives way to a fingerprint or an authority.
func (cfg Config) AcceptsAnyCertificate() bool {
	return cfg.Insecure && cfg.Fingerprint == "" && cfg.CACertificate == ""
}

func newTLSConfig(cfg Config) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: cfg.AcceptsAnyCertificate()}
	if config.InsecureSkipVerify {
		return config, nil
	}
	var err error
	if config.RootCAs, err = loadCA(cfg.CACertificate); err != nil {
		return nil, &ConfigError{"ca_certificate", err}
	}
	pins, err := parseFingerprints(cfg.Fingerprint)
	if err != nil {
		return nil, &ConfigError{"fingerprint", err}
	}
	if len(pins) > 0 {
		// The pin takes the place of the chain and of the host name.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if got := Fingerprint(state.PeerCertificates[0]); !slices.Contains(pins, got) {
				return &CertificateError{got, errors.New("it does not match the configured fingerprint (each node has its own, and a renewal changes it)")}
			}
			return nil
		}
	}
	return config, nil
}

// loadCA returns nil, which means the system's authorities, for an empty source.
func loadCA(source string) (*x509.CertPool, error) {
	source = strings.TrimSpace(source)
	if source == "" {
		return nil, nil
	}
	pem := []byte(source)
	if !strings.Contains(source, "-----BEGIN") {
		var err error
		if pem, err = os.ReadFile(source); err != nil {
			return nil, fmt.Errorf("it is neither PEM text nor a readable file: %w", err)
		}
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, errors.New("it holds no PEM certificate; use a copy of the cluster's /etc/pve/pve-root-ca.pem")
	}
	return pool, nil
}

func parseFingerprints(text string) ([]string, error) {
	var pins []string
	for _, one := range SplitList(text) {
		digits := strings.ReplaceAll(strings.TrimPrefix(strings.ToLower(one), "sha256:"), ":", "")
		sum, err := hex.DecodeString(digits)
		if err != nil || len(sum) != sha256.Size {
			return nil, errors.New("it is not a SHA-256 fingerprint (32 hexadecimal pairs); `pvenode cert info` on the node prints it")
		}
		pins = append(pins, formatFingerprint(sum))
	}
	return pins, nil
}

// certificateError finds a refused certificate in an error of the transport.
func certificateError(err error) *CertificateError {
	if pinned, ok := errors.AsType[*CertificateError](err); ok {
		return pinned
	}
	if failed, ok := errors.AsType[*tls.CertificateVerificationError](err); ok && len(failed.UnverifiedCertificates) > 0 {
		return &CertificateError{Fingerprint(failed.UnverifiedCertificates[0]), failed.Err}
	}
	return nil
}
