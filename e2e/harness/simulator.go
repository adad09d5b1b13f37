package harness

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim"
)

func (e *Env) useSimulator(options pvesim.Options) {
	e.t.Helper()
	e.sim = pvesim.Start(e.t, options)
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM([]byte(e.sim.CACertificate()))
	e.server = server{strings.TrimPrefix(e.sim.Endpoint(), "https://"), trust, pvesim.Token}
	e.Site, e.ID, e.API = simulatorSite, 5000, newAPI(e.t, e.server)
}

// Sim returns the simulator, to inject faults or look behind the API.
func (e *Env) Sim() *pvesim.Sim {
	e.t.Helper()
	e.needSimulator()
	return e.sim
}

// Root returns the API as root@pam.
func (e *Env) Root() *API {
	e.t.Helper()
	e.needSimulator()
	return e.API.As(pvesim.RootUser, pvesim.RootPassword)
}

// UseRoot logs the provider in as root@pam from now on.
func (e *Env) UseRoot() {
	e.t.Helper()
	e.needSimulator()
	e.Setenv("PROXMOX_VE_API_TOKEN", "")
	e.Setenv("PROXMOX_VE_USERNAME", pvesim.RootUser)
	e.Setenv("PROXMOX_VE_PASSWORD", pvesim.RootPassword)
}

// Grants maps ACL paths to comma-separated roles.
type Grants map[string]string

// UseToken gives the provider, from now on, a token with these rights and no others.
func (e *Env) UseToken(grants Grants) {
	e.t.Helper()
	e.Setenv("PROXMOX_VE_API_TOKEN", e.Sim().NewToken(e.t, "limited"+rand.Text()[:4], grants))
}

// BypassTap points the provider straight at the simulator and its certificate. Its requests are then not noted.
func (e *Env) BypassTap() {
	e.t.Helper()
	e.Setenv("PROXMOX_VE_ENDPOINT", e.Sim().Endpoint())
	e.Setenv("PROXMOX_VE_INSECURE", "")
}
