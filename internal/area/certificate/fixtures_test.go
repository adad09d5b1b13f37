package certificate_test

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/certificate"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
	"terraform.local/pve/proxmox/internal/pvesim/httpd"
)

const (
	directory   = "https://ca.example.test/directory"
	makeAccount = "POST /cluster/acme/account name=default contact= tos_url=yes directory=" + directory
	makeOther   = "POST /cluster/acme/account name=other contact= tos_url=yes directory=" + directory
	makePlugin  = "POST /cluster/acme/plugins id=cf type=dns api=cf"
	orderPath   = "/certificates/acme/certificate"
)

var (
	company     = httpd.NewAuthority(pkix.Name{CommonName: "Company CA"})
	companyRoot = httpd.PEM(company.Certificate)

	first, second = issue(time.Hour, "a.example.test", "127.0.0.1"), issue(time.Hour, "b.example.test")
)

// issued is a certificate of the company's.
type issued struct{ *tls.Certificate }

func issue(lasts time.Duration, names ...string) issued {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: names[0]}, NotBefore: time.Now().Add(-48 * time.Hour), NotAfter: time.Now().Add(lasts)}
	for _, name := range names {
		if address := net.ParseIP(name); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return issued{company.Issue(template)}
}

func (i issued) pem() string         { return httpd.PEM(i.Leaf) }
func (i issued) key() string         { return httpd.KeyPEM(i.Certificate) }
func (i issued) fingerprint() string { return httpd.Fingerprint(i.Leaf) }

// on is the configuration that gives a node the certificate.
func (i issued) on(node string) string {
	return fmt.Sprintf(`{"node": %q, "certificate": %q, "private_key_wo": %q}`, node, i.pem(), i.key())
}

// uploadTo does so by hand.
func (i issued) uploadTo(t *testing.T, r *areatest.Rig, node string) {
	r.Sim.MustCall(t, "POST", "/nodes/"+node+"/certificates/custom", pvesim.Params{"certificates": i.pem(), "key": i.key(), "force": "1", "restart": "1"})
}

// ordering is the configuration of an ACME certificate.
func ordering(node string, names ...string) option.Value {
	return areatest.Value(fmt.Sprintf(`{"node": %q, "domain": [{"name": "%s"}]}`, node, strings.Join(names, `"}, {"name": "`)))
}

// newRig has two nodes, an account and a plugin.
func newRig(t *testing.T, login string) *areatest.Rig {
	r := areatest.New(t, pvesim.Options{Nodes: 2, TimeScale: 0.002}, login, certificate.Area())
	r.Admin(makeAccount, makePlugin)
	return r
}

// customOn returns the fingerprint of a node's custom certificate, or "".
func customOn(r *areatest.Rig, node string) string {
	var files []struct{ Fingerprint string }
	areatest.Must(0, json.Unmarshal(areatest.Must(r.Try("GET /nodes/"+node+"/certificates/info")), &files))
	if len(files) < 3 {
		return ""
	}
	return files[2].Fingerprint
}

func expectCustom(t *testing.T, r *areatest.Rig, node, fingerprint string) {
	t.Helper()
	if got := customOn(r, node); got != fingerprint {
		t.Fatalf("%s has the certificate %q, not %q", node, got, fingerprint)
	}
}
