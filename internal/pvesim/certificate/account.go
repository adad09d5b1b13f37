package certificate

import (
	"maps"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

const (
	// terms are those of every directory.
	terms = "https://acme.invalid/terms"
	// defaultDirectory is only ever a name here.
	defaultDirectory = "https://acme-v02.api.letsencrypt.org/directory"
)

// needsBinding picks the directories whose CA asks for external account binding.
func needsBinding(directory string) bool { return strings.HasSuffix(directory, "/eab") }

// reach fails for a directory that is not https, and for one on a host in the domain "invalid".
func reach(directory string) error {
	if host, secure := strings.CutPrefix(directory, "https://"); !secure || strings.Contains(host+"/", ".invalid/") {
		return api.Failf("Error: GET to %s", directory)
	}
	return nil
}

type account struct {
	directory, terms string
	contacts         []string
}

func (a *account) object(name string) api.Object {
	id := core.Digest(name)[:16]
	atCA := api.Object{"status": "valid", "orders": "https://acme.invalid/orders/" + id, "key": api.Object{"kty": "RSA", "use": "sig", "e": "AQAB", "n": id}}
	var contacts []string
	for _, address := range a.contacts {
		contacts = append(contacts, "mailto:"+address)
	}
	if contacts != nil {
		atCA["contact"] = contacts
	}
	return api.Object{"account": atCA, "directory": a.directory, "tos": a.terms, "location": "https://acme.invalid/account/" + id}
}

func accountRoutes(rt *core.Router) {
	const all, one = "/cluster/acme/account", "/cluster/acme/account/{name}"
	named := api.Schema{"name": api.String().Format(api.ConfigID)}
	contact, directory := api.String().List(api.Email), api.String().Pattern(`^https?://.*`)
	rt.Get("/cluster/acme/meta", core.Need("/nodes", "Sys.Audit"), api.Schema{"directory": directory}, func(r *core.Request) (any, error) {
		url := r.Params.Or("directory", defaultDirectory)
		return api.Object{"termsOfService": terms, "externalAccountRequired": needsBinding(url)}, reach(url)
	})
	rt.Get(all, core.Anyone, nil, func(r *core.Request) (any, error) {
		rows := []api.Object{}
		for _, name := range slices.Sorted(maps.Keys(stateOf(r.Cluster).accounts)) {
			rows = append(rows, api.Object{"name": name})
		}
		return rows, nil
	})
	rt.Post(all, nil, named.With(api.Schema{
		"contact": contact.Required(), "directory": directory, "tos_url": api.String(),
		"eab-kid": api.String().Requires("eab-hmac-key"), "eab-hmac-key": api.String().Requires("eab-kid"),
	}), register)
	rt.Get(one, nil, named, withAccount(func(r *core.Request, a *account) any { return a.object(r.Params["name"]) }))
	rt.Put(one, nil, named.With(api.Schema{"contact": contact}), withAccount(func(r *core.Request, a *account) any {
		contacts := r.Params.List("contact")
		if len(contacts) == 0 {
			return accountTask(r, "acmerefresh", func() error { return nil })
		}
		return accountTask(r, "acmeupdate", func() error { a.contacts = contacts; return nil })
	}))
	rt.Delete(one, nil, named, withAccount(func(r *core.Request, _ *account) any {
		return accountTask(r, "acmedeactivate", func() error { delete(stateOf(r.Cluster).accounts, r.Params["name"]); return nil })
	}))
}

const missingAccount = "ACME account config file '%s' does not exist."

func withAccount(handle func(*core.Request, *account) any) core.Handler {
	return func(r *core.Request) (any, error) {
		if a := stateOf(r.Cluster).accounts[r.Params["name"]]; a != nil {
			return handle(r, a), nil
		}
		return nil, api.BadParamf("name", missingAccount, r.Params["name"])
	}
}

func accountTask(r *core.Request, kind string, work func() error) string {
	return r.Fork(kind, "", func(w *core.Worker) error { return w.WithClusterLock("acme-"+r.Params.Or("name", "default"), work) }).UPID
}

func register(r *core.Request) (any, error) {
	const exists = "ACME account config file '%s' already exists."
	accounts, name := stateOf(r.Cluster).accounts, r.Params.Or("name", "default")
	if accounts[name] != nil {
		return nil, api.BadParamf("name", exists, name)
	}
	a := &account{r.Params.Or("directory", defaultDirectory), r.Params["tos_url"], r.Params.List("contact")}
	return accountTask(r, "acmeregister", func() error {
		switch err := reach(a.directory); {
		case accounts[name] != nil:
			return api.Failf(exists, name)
		case err != nil:
			return api.Failf("Registration failed: %v", err)
		case a.terms == "":
			return api.Failf("Registration failed: Error: POST to %s: the terms of service are not agreed to", a.directory)
		case needsBinding(a.directory) && !r.Params.Bool("eab-hmac-key"):
			return api.Failf("Registration failed: Error: POST to %s: external account binding is required", a.directory)
		}
		accounts[name] = a
		return nil
	}), nil
}
