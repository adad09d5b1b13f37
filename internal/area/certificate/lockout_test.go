package certificate_test

import (
	"crypto/tls"
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/certificate"
	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/provider"
)

// secured is a rig whose nodes answer over TLS.
type secured struct {
	*areatest.Rig
	t *testing.T
}

func newSecured(t *testing.T) secured {
	s := secured{newRig(t, areatest.AsToken), t}
	if err := s.Sim.Listen("127.0.0.1:0"); err != nil {
		t.Fatal(err)
	}
	return s
}

// connect starts the provider anew, with more arguments in JSON.
func (s secured) connect(endpoint, format string, args ...any) {
	s.t.Helper()
	s.Server = provider.NewServer(provider.Options{Version: "test", Areas: []contract.Area{certificate.Area()}, DataDir: s.t.TempDir()})
	s.Quiet(areatest.Must(s.Server.GetMetadata(s.t.Context(), &tfprotov6.GetMetadataRequest{})).Diagnostics)
	config := areatest.Value(fmt.Sprintf(`{"endpoint": %q, %s, %s}`, endpoint, areatest.AsToken, fmt.Sprintf(format, args...)))
	s.Quiet(areatest.Must(s.Server.ConfigureProvider(s.t.Context(), &tfprotov6.ConfigureProviderRequest{Config: areatest.Encode(areatest.Schemas().Provider.ValueType(), config)})).Diagnostics)
}

func (s secured) pin(fingerprints ...string) {
	s.connect(s.Sim.Endpoint(), `"fingerprint": %q`, strings.Join(fingerprints, ","))
}

func (s secured) trust(authorities ...string) {
	s.connect(s.Sim.Endpoint(), `"ca_certificate": %q`, strings.Join(authorities, ""))
}

// awaitRestart waits until the node presents a certificate that was set by hand, and that the provider trusts.
func (s secured) awaitRestart(it *areatest.Instance) {
	s.t.Helper()
	for start := time.Now(); areatest.Failed(it.Refresh()) && time.Since(start) < 10*time.Second; {
		time.Sleep(5 * time.Millisecond)
	}
	s.Quiet(it.Refresh())
}

// locksOut expects a plan to be refused with the words.
func (s secured) locksOut(it *areatest.Instance, config option.Value, words ...string) {
	s.t.Helper()
	s.WroteNothing(func() { s.Says(it.Apply(config), append(words, "ERROR", "would lock the provider out")...) })
}

func TestAFingerprintMustListBothCertificatesForTheSwitchAndTheWayBack(t *testing.T) {
	s := newSecured(t)
	it, config, own := s.Resource("node_certificate"), areatest.Value(first.on("pve")), s.Sim.Fingerprint()
	s.pin(own)
	s.locksOut(it, config, `fingerprint = "`+own+","+first.fingerprint()+`"`)
	s.pin(own, first.fingerprint())
	s.Quiet(it.Apply(config))

	s.pin(first.fingerprint())
	it.Settled(config)
	s.locksOut(it, option.Null(), `fingerprint = "`+first.fingerprint()+","+own+`"`)
	s.pin(first.fingerprint(), own)
	s.Quiet(it.Destroy())
	s.pin(own)
	s.Data("acme_accounts", "{}")
}

func TestAnAuthorityMustAcceptTheNewCertificateUnderTheEndpointsName(t *testing.T) {
	s := newSecured(t)
	it, cluster := s.Resource("node_certificate"), s.Sim.CACertificate()
	s.trust(cluster)
	s.locksOut(it, areatest.Value(first.on("pve")), "unknown authority")
	s.trust(cluster, companyRoot)
	s.locksOut(it, areatest.Value(second.on("pve")), "127.0.0.1", "IP SANs")
	s.locksOut(it, areatest.Value(issue(-time.Hour, "127.0.0.1").on("pve")), "expired")
	it.Converge(areatest.Value(first.on("pve")))

	s.trust(companyRoot)
	it.Converge(areatest.Value(issue(time.Hour, "127.0.0.1").on("pve")))
	s.locksOut(it, option.Null(), "unknown authority")
	s.locksOut(it.Resource("node_certificate"), areatest.Value(second.on("pve")))
}

func TestACertificateThatIsKnownOnlyAtApplyIsCheckedBeforeTheWrite(t *testing.T) {
	s := newSecured(t)
	s.pin(s.Sim.Fingerprint())
	it, config := s.Resource("node_certificate"), areatest.Value(first.on("pve"))
	plan := it.Plan(config.With(option.Unknown(), "certificate"))
	s.Quiet(plan.Diags)
	plan.Config, plan.State = config, plan.State.With(config.Get("certificate"), "certificate")
	s.WroteNothing(func() { s.Says(it.CarryOut(t.Context(), plan), "ERROR", "would lock the provider out") })
}

func TestNoCertificateLocksOutAProviderThatChecksNoneOrUsesAnotherNode(t *testing.T) {
	s := newSecured(t)
	s.pin(s.Sim.Fingerprint())
	other := s.Resource("acme_certificate")
	other.Converge(ordering("pve2", "a.example.test"))
	s.Quiet(other.Destroy())

	s.connect(s.Sim.Endpoint(), `"insecure": true`)
	it := s.Resource("node_certificate")
	s.Says(it.Apply(areatest.Value(issue(-time.Hour, "old.example.test").on("pve"))), "WARNING", "not valid now")
	it.Converge(areatest.Value(second.on("pve")))
	s.Quiet(it.Destroy())
}

func TestAFallbackOnAnotherNodeExcusesNothingAndItsLossIsAnnounced(t *testing.T) {
	s := newSecured(t)
	s.connect(s.Sim.Endpoint(), `"fingerprint": %q, "fallback_endpoints": [%q]`, s.Sim.Fingerprint(), s.Sim.NodeEndpoint("pve2"))
	s.locksOut(s.Resource("node_certificate"), areatest.Value(first.on("pve")))
	s.Says(s.Resource("node_certificate").Apply(areatest.Value(first.on("pve2"))), "WARNING", "will lose a fallback endpoint")
	expectCustom(t, s.Rig, "pve2", first.fingerprint())
}

func TestTwoEndpointsOfTheNodeCarryASwitchFromItsAddressToItsName(t *testing.T) {
	s := newSecured(t)
	it, byName := s.Resource("node_certificate"), strings.Replace(s.Sim.Endpoint(), "127.0.0.1", "localhost", 1)
	s.trust(s.Sim.CACertificate(), companyRoot)
	it.Converge(areatest.Value(first.on("pve")))

	config := areatest.Value(issue(time.Hour, "localhost").on("pve"))
	s.locksOut(it, config)
	s.connect(byName, `"ca_certificate": %q, "fallback_endpoints": [%q]`, companyRoot, s.Sim.Endpoint())
	s.Quiet(it.Apply(config))
	s.connect(byName, `"ca_certificate": %q`, companyRoot)
	it.Settled(config)
}

func TestAReverseProxyGetsOnlyAWarning(t *testing.T) {
	s := newSecured(t)
	forward := httputil.NewSingleHostReverseProxy(areatest.Must(url.Parse(s.Sim.Endpoint())))
	forward.Transport = s.Sim.Transport()
	front := httptest.NewUnstartedServer(forward)
	front.TLS = &tls.Config{Certificates: []tls.Certificate{*first.Certificate}}
	front.StartTLS()
	defer front.Close()
	s.connect(front.URL, `"fingerprint": %q`, first.fingerprint())
	it, config := s.Resource("node_certificate"), areatest.Value(second.on("pve"))
	s.Says(it.Apply(config), "WARNING", "reverse proxy")
	it.Settled(config)
}

func TestDriftWhoseRepairWouldLockTheProviderOutDoesNotBlockADestroy(t *testing.T) {
	s := newSecured(t)
	it, config := s.Resource("node_certificate"), areatest.Value(first.on("pve"))
	s.pin(s.Sim.Fingerprint(), first.fingerprint())
	it.Converge(config)
	second.uploadTo(t, s.Rig, "pve")
	s.pin(second.fingerprint(), s.Sim.Fingerprint())
	s.awaitRestart(it)
	if diags := it.Plan(config).Diags; areatest.Failed(diags) {
		t.Fatalf("the plan fails: %s", areatest.Render(diags))
	}
	s.locksOut(it, config)
	s.Quiet(it.Destroy())
}

func TestOnlyAnOrderThatRepairsDriftPassesThePlanDespiteALockout(t *testing.T) {
	s := newSecured(t)
	it, config := s.Resource("acme_certificate"), ordering("pve", "a.example.test")
	s.connect(s.Sim.Endpoint(), `"insecure": true`)
	it.Converge(config)
	s.Admin("PUT /nodes/pve/config acme=domains=b.example.test", "POST /nodes/pve"+orderPath+" force=1")
	s.pin(customOn(s.Rig, "pve"))
	s.awaitRestart(it)
	s.Says(it.Plan(config).Diags, "WARNING: ACME certificate of node pve: this would lock")
	s.Says(it.Plan(ordering("pve", "c.example.test")).Diags, "ERROR: ACME certificate of node pve: this would lock")
}

// An order that is accepted takes an endpoint with a domain, and is tested in e2e.
func TestAnOrderNeedsAnAuthorityAndADomainAsTheEndpoint(t *testing.T) {
	s := newSecured(t)
	it, config := s.Resource("acme_certificate"), ordering("pve", "a.example.test")
	s.pin(s.Sim.Fingerprint())
	s.locksOut(it, config, "each renewal would change it", "fallback_endpoints")
	s.trust(s.Sim.CACertificate(), s.Sim.ACMEAuthority())
	s.locksOut(it, config, "valid for a.example.test, not for 127.0.0.1")
}
