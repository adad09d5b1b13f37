// Package doctor checks that a cluster and a login are ready for the provider,
// and says how to fix what is not. It only reads.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"terraform.local/pve/proxmox/internal/pve"
)

// Scope names what the login is meant to use. Whatever is left out is inferred
// from its privileges, and then one usable storage or bridge is enough.
type Scope struct {
	Pools, Storages, Bridges []string
}

type examination struct {
	cfg     pve.Config
	scope   Scope
	client  *pve.Client
	version pve.Version
	report  Report
}

// Examine runs the checks. It stops early if it cannot log in.
func Examine(ctx context.Context, cfg pve.Config, scope Scope) Report {
	e := &examination{cfg: cfg, scope: scope}
	if !e.connect(ctx) {
		return e.report
	}
	e.checkVersion()
	e.checkQuorum(ctx)
	nodes := e.checkNodes(ctx)
	storages := e.listStorages(ctx, nodes)
	e.checkPrivileges(ctx, nodes, storages)
	e.checkContent(storages)
	return e.report
}

func (e *examination) add(level Level, topic Topic, text string, fix ...string) {
	e.report = append(e.report, Finding{level, topic, text, fix})
}

// failed reports err as a finding, and returns whether there was one.
func (e *examination) failed(topic Topic, err error, fix ...string) bool {
	if err != nil {
		e.add(Failure, topic, strings.TrimSpace(err.Error()+"\n"+pve.Advice(err)), fix...)
	}
	return err != nil
}

// connect sends one request, and tells from its error whether the endpoint, TLS or the login is at fault.
func (e *examination) connect(ctx context.Context) bool {
	var err error
	anyNode := e.cfg
	anyNode.IgnoreQuorum = true // That has a check of its own.
	if e.client, err = pve.New(anyNode); e.failed(Settings, err,
		"# The settings come from the environment, as the provider's do:",
		"export PROXMOX_VE_ENDPOINT=https://NODE:8006 PROXMOX_VE_API_TOKEN='USER@REALM!NAME=SECRET'") {
		return false
	}
	e.version, err = e.client.Version(ctx)
	if cert, ok := errors.AsType[*pve.CertificateError](err); ok {
		e.add(OK, Endpoint, e.client.Endpoint().Host+" answers")
		e.add(Failure, TLS, fmt.Sprintf("the certificate is not trusted: %v", cert.Cause), fingerprintFix(cert)...)
		return false
	}
	refused := errors.Is(err, pve.ErrUnauthenticated)
	if !refused && e.failed(Endpoint, err, e.endpointFix(err)...) {
		return false
	}
	e.add(OK, Endpoint, e.client.Endpoint().String()+" answers")
	e.checkTLS(ctx)
	if e.failed(Login, err, e.loginFix()...) {
		return false
	}
	e.add(OK, Login, e.client.Identity())
	return true
}

func fingerprintFix(cert *pve.CertificateError) []string {
	return []string{"# If `pvenode cert info` on the node shows the same fingerprint:", "export PROXMOX_VE_FINGERPRINT=" + cert.Fingerprint}
}

func (e *examination) endpointFix(err error) []string {
	if reply, ok := errors.AsType[*pve.Error](err); ok && reply.Status != 0 && reply.Status < http.StatusInternalServerError {
		direct := pve.Endpoint{Scheme: "https", Host: e.client.Endpoint().Host, Port: "8006"}
		return []string{"# A node serves its API here:", command("export", "PROXMOX_VE_ENDPOINT="+direct.String())}
	}
	return []string{"# On the node:", "systemctl status pveproxy pvedaemon"}
}

func (e *examination) loginFix() []string {
	user, token, isToken := strings.Cut(e.client.Identity(), "!")
	if isToken {
		return []string{"# A secret is shown only once. If it is lost, make another token on a node:", command("pveum", "user", "token", "add", user, token+"2", "--privsep", "0")}
	}
	return []string{"# To set a new password, on a node:", command("pveum", "passwd", user)}
}

func (e *examination) checkTLS(ctx context.Context) {
	switch {
	case e.client.Endpoint().Scheme == "http":
		e.add(Warning, TLS, "the connection is not encrypted", "export PROXMOX_VE_ENDPOINT=https://NODE:8006")
	case e.cfg.AcceptsAnyCertificate():
		fix := []string{"unset PROXMOX_VE_INSECURE PM_TLS_INSECURE"}
		strict := e.cfg
		strict.Insecure = false
		if client, err := pve.New(strict); err == nil {
			_, err = client.Version(ctx)
			if cert, ok := errors.AsType[*pve.CertificateError](err); ok {
				fix = append(fingerprintFix(cert), fix...)
			}
		}
		e.add(Warning, TLS, "the certificate is not checked, so anyone on the way can read the credentials", fix...)
	case e.cfg.Fingerprint != "":
		e.add(OK, TLS, "the certificate has the configured fingerprint")
	default:
		e.add(OK, TLS, "the certificate is signed by a trusted authority")
	}
}

func (e *examination) checkVersion() {
	name := "Proxmox VE " + e.version.Version
	switch {
	case !e.version.AtLeast(8, 0):
		e.add(Failure, Version, name+" is too old; the provider needs 8 or 9", "# On each node, to prepare the upgrade:", "pve7to8 --full")
	case !e.version.AtLeast(8, 4):
		e.add(Warning, Version, name+" cannot import a downloaded disk image with a token; 8.4 can", "# On each node:", "apt update && apt full-upgrade")
	case e.version.AtLeast(10, 0):
		e.add(Warning, Version, name+" is newer than this provider, which knows 8 and 9; look for a newer release of it")
	default:
		e.add(OK, Version, name)
	}
}

// checkQuorum goes on with the endpoint that the provider would use, if there is one.
func (e *examination) checkQuorum(ctx context.Context) {
	client, err := pve.New(e.cfg)
	if err == nil {
		err = client.RequireQuorum(ctx)
	}
	const onNode, status = "# On that node:", "pvecm status"
	if e.failed(Nodes, err, onNode, status) {
		return
	}
	if first := e.client.Endpoint(); client.Endpoint() != first {
		e.add(Warning, Nodes, fmt.Sprintf("%s has no quorum, so %s is used", first, client.Endpoint()), onNode, status)
	}
	e.client = client
}

func (e *examination) checkNodes(ctx context.Context) []string {
	cluster, err := e.client.Resources(ctx)
	if e.failed(Nodes, err) {
		return nil
	}
	var online []string
	for _, node := range cluster.Nodes {
		if node.Online {
			online = append(online, node.Name)
		}
		if node.Status != "online" {
			e.add(Warning, Nodes, fmt.Sprintf("the status of %s is %s", node.Name, node.Status), "# On that node:", "systemctl status corosync pve-cluster pvestatd")
		}
	}
	if len(online) == 0 {
		e.add(Failure, Nodes, "no node is online")
	} else {
		e.add(OK, Nodes, "online: "+join(online, ", "))
	}
	return online
}
