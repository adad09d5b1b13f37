package certificate

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/httpd"
)

// Authority signs what the nodes order, for all simulators of this process.
var Authority = sync.OnceValue(func() httpd.Authority { return httpd.NewAuthority(pkix.Name{CommonName: "Simulated ACME CA"}) })

const (
	day = 24 * time.Hour
	// domainSlots is the number of the keys acmedomain0 and up.
	domainSlots = 6
)

// Order is what a node's config says that it orders.
type Order struct {
	Account string
	// Domains are sorted.
	Domains []string
}

// OrderOf reads a node's config, whose property strings are well formed. Proxmox refuses to save one for which this fails.
func OrderOf(c *core.Cluster, config api.Params) (Order, error) {
	text := api.String()
	acme, _ := api.Schema{"account": text, "domains": text}.Parse(config["acme"])
	keyOf := map[string]string{}
	for domain := range strings.FieldsFuncSeq(strings.ToLower(acme["domains"]), func(r rune) bool { return r == ';' }) {
		if keyOf[domain] != "" {
			return Order{}, api.Failf("duplicate domain '%s' in ACME config properties", domain)
		}
		keyOf[domain] = "acme"
	}
	for i := range domainSlots {
		key := "acmedomain" + strconv.Itoa(i)
		if !config.Has(key) {
			continue
		}
		slot, _ := api.Schema{"domain": text.DefaultKey(), "plugin": text, "alias": text}.Parse(config[key])
		domain, plugin := strings.ToLower(slot["domain"]), slot.Or("plugin", standalone)
		if keyOf[domain] != "" {
			return Order{}, api.Failf("duplicate domain '%s' in ACME config properties '%s' and '%s'", domain, key, keyOf[domain])
		}
		if keyOf[domain] = key; plugins(c)[plugin] == nil {
			return Order{}, api.Failf("plugin '%s' for domain '%s' not found!", plugin, domain)
		}
	}
	return Order{acme.Or("account", "default"), slices.Sorted(maps.Keys(keyOf))}, nil
}

func orderRoutes(rt *core.Router) {
	const path = "/nodes/{node}/certificates/acme/certificate"
	force := api.Schema{"force": api.Bool()}
	rt.Post(path, mayModify, force, func(r *core.Request) (any, error) {
		if customOf(r) != nil && !r.Params.Bool("force") {
			return nil, api.BadParamf("force", "Custom certificate exists but 'force' is not set.")
		}
		return orderTask(r, "acmenewcert", func(w *core.Worker, order Order) error { return obtain(w, order, r.Params.Bool("force")) })
	})
	rt.Put(path, mayModify, force, func(r *core.Request) (any, error) {
		switch present := customOf(r); {
		case present == nil:
			return nil, api.Failf("No current (custom) certificate found, please order a new certificate!")
		case time.Until(present.NotAfter) > 30*day && !r.Params.Bool("force"):
			return nil, api.BadParamf("force", "Certificate does not expire within the next 30 days, and 'force' is not set.")
		}
		return orderTask(r, "acmerenew", func(w *core.Worker, order Order) error { return obtain(w, order, true) })
	})
	rt.Delete(path, mayModify, nil, func(r *core.Request) (any, error) {
		present := customOf(r)
		if _, err := orderOfNode(r); err == nil && present == nil {
			return nil, api.Failf("can't open '/etc/pve/nodes/%s/%s' - No such file or directory", r.Node, customFile)
		}
		return orderTask(r, "acmerevoke", func(w *core.Worker, order Order) error {
			if present.CheckSignatureFrom(Authority().Certificate) != nil {
				return api.Failf("Revoke request to CA failed: Error: POST to %s: no such certificate", stateOf(w.Cluster).accounts[order.Account].directory)
			}
			delete(stateOf(w.Cluster).custom, w.Node)
			restartProxy(w)
			return nil
		})
	})
}

func customOf(r *core.Request) *x509.Certificate {
	return firstOf(stateOf(r.Cluster).custom[r.Node].chain)
}

func orderOfNode(r *core.Request) (Order, error) {
	config := r.FindNode(r.Node).Config
	switch order, err := OrderOf(r.Cluster, config); {
	case err != nil || len(order.Domains) > 0:
		return order, err
	case config.Has("acme"):
		return order, api.Failf("ACME domain list in node configuration is missing!")
	}
	return Order{}, api.FailAt("API2/ACME.pm", 195, "Can't use an undefined value as a HASH reference")
}

func orderTask(r *core.Request, kind string, work func(*core.Worker, Order) error) (any, error) {
	order, err := orderOfNode(r)
	if err != nil {
		return nil, err
	}
	return r.Fork(kind, "", func(w *core.Worker) error {
		if stateOf(w.Cluster).accounts[order.Account] == nil {
			return api.Failf(missingAccount, order.Account)
		}
		return work(w, order)
	}).UPID, nil
}

// obtain proves every domain but one that has the label "invalid".
func obtain(w *core.Worker, order Order, force bool) error {
	for _, domain := range order.Domains {
		if w.Logf("The validation for %s is pending!", domain); slices.Contains(strings.Split(domain, "."), "invalid") {
			return api.Failf("validating challenge 'https://acme.invalid/authz/%s' failed - status: invalid", domain)
		}
	}
	if err := w.Sleep(w.Scaled(5 * time.Second)); err != nil {
		return err
	}
	now := time.Now()
	issued := Authority().Issue(&x509.Certificate{Subject: pkix.Name{CommonName: order.Domains[0]}, DNSNames: order.Domains, NotBefore: now.Add(-time.Hour), NotAfter: now.Add(90 * day)})
	if err := install(w, pair{httpd.PEM(issued.Leaf), httpd.KeyPEM(issued)}, force); err != nil {
		return err
	}
	restartProxy(w)
	return nil
}
