package certificate

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// node is what decides which certificate a node presents.
type node struct {
	name string
	// own is signed by the cluster's authority. The node presents custom instead, unless that is nil. It was uploaded or ordered.
	own, custom *x509.Certificate
	acme        settings
}

func readNode(ctx context.Context, client *pve.Client, name string) (n node, err error) {
	n.name = name
	var files []struct{ Filename, PEM string }
	if err := client.Get(ctx, pve.Path("nodes", name, "certificates", "info"), nil, &files); err != nil {
		return n, err
	}
	for _, file := range files {
		into := map[string]**x509.Certificate{"pve-ssl.pem": &n.own, "pveproxy-ssl.pem": &n.custom}[file.Filename]
		if into == nil {
			continue
		}
		chain, err := parseChain(file.PEM)
		if err != nil {
			return n, fmt.Errorf("%s on node %s %w", file.Filename, name, err)
		}
		*into = chain[0]
	}
	n.acme, err = readSettings(ctx, client, name)
	return n, err
}

// readIdleNode is readNode for an apply. An order that an interrupted run has left running ends first.
func readIdleNode(ctx context.Context, client *pve.Client, name string) (n node, err error) {
	err = pve.Retry(ctx, pve.RetryPolicy(), func() (err error) {
		if err = awaitTasks(ctx, client, name, "acmenewcert", "acmerenew", "acmerevoke"); err == nil {
			n, err = readNode(ctx, client, name)
		}
		return err
	})
	return n, err
}

// awaitTasks waits until a node runs no task of the types.
func awaitTasks(ctx context.Context, client *pve.Client, node string, types ...string) error {
	return pve.Poll(ctx, func() (bool, error) {
		tasks, err := client.ActiveTasks(ctx, node, 0)
		return !slices.ContainsFunc(tasks, func(task pve.UPID) bool { return slices.Contains(types, task.Type) }), err
	})
}

// presents returns the fingerprint of the certificate that the node presents.
func (n node) presents() string { return fingerprintOf(cmp.Or(n.custom, n.own)) }

func (n node) hasDomains() bool { return len(n.acme.names()) > 0 }

// renews reports whether the custom certificate is the one that the node orders and renews.
func (n node) renews() bool {
	return n.custom != nil && n.hasDomains() && !slices.ContainsFunc(n.acme.names(), func(name string) bool { return !slices.Contains(n.custom.DNSNames, name) })
}

// listNodes is the Lister of the nodes that keep selects.
func listNodes(keep func(node) bool) object.Lister {
	return object.ListOnNodes(func(name string) object.Lister {
		return func(ctx context.Context, c *object.Cluster) ([]string, error) {
			if n, err := readNode(ctx, c.Client, name); err != nil || !keep(n) {
				return nil, err
			}
			return []string{name}, nil
		}
	})
}

// settings are the keys of a node's config that say what it orders. "acme" has the account, and any number
// of domains that are proved over HTTP. Each slot has one domain with its plugin.
type settings option.Config

const (
	defaultAccount = "default"
	// standalone is the plugin that is always there. It answers on port 80 of the node.
	standalone = "standalone"
)

var domainSlots = option.Family{Prefix: "acmedomain", Count: 6}

type domain struct{ name, plugin, alias string }

func (d domain) needsSlot() bool { return d.plugin != standalone || d.alias != "" }

func readSettings(ctx context.Context, client *pve.Client, node string) (settings, error) {
	var config object.FlatObject
	err := client.Get(ctx, pve.Path("nodes", node, "config"), nil, &config)
	maps.DeleteFunc(config, func(key, _ string) bool { return key != "acme" && !domainSlots.Has(key) })
	return settings(config), err
}

func newSettings(account string, domains []domain) settings {
	s, slot := settings{}, 0
	var plain []string
	for _, d := range domains {
		if !d.needsSlot() {
			plain = append(plain, d.name)
			continue
		}
		s[domainSlots.Slot(slot)] = withoutEmpty(pve.Props{}.With(d.name, "domain").With(d.plugin, "plugin").With(d.alias, "alias"))
		slot++
	}
	s["acme"] = withoutEmpty(pve.Props{}.With(account, "account").With(strings.Join(plain, ";"), "domains"))
	return s
}

func withoutEmpty(props pve.Props) string {
	return slices.DeleteFunc(props, func(prop pve.Prop) bool { return prop.Value == "" }).String()
}

func (s settings) account() string {
	return cmp.Or(pve.ParseProps(s["acme"]).Get("account"), defaultAccount)
}

// domains are sorted by name.
func (s settings) domains() (all []domain) {
	for _, name := range pve.SplitList(pve.ParseProps(s["acme"]).Get("domains")) {
		all = append(all, domain{name: strings.ToLower(name), plugin: standalone})
	}
	for key, text := range s {
		if props := pve.ParseProps(text); domainSlots.Has(key) {
			all = append(all, domain{strings.ToLower(props.Get("domain", "")), cmp.Or(props.Get("plugin"), standalone), strings.ToLower(props.Get("alias"))})
		}
	}
	slices.SortFunc(all, func(a, b domain) int { return strings.Compare(a.name, b.name) })
	return all
}

func (s settings) names() (names []string) {
	for _, d := range s.domains() {
		names = append(names, d.name)
	}
	return names
}

func (s settings) means(other settings) bool {
	return s.account() == other.account() && slices.Equal(s.domains(), other.domains())
}

// uses returns the account and the plugins that a renewal needs.
func (s settings) uses() (refs []contract.Ref) {
	for _, d := range s.domains() {
		refs = append(refs, contract.Ref{Kind: refAccount, Name: s.account()})
		if d.plugin != standalone {
			refs = append(refs, contract.Ref{Kind: refPlugin, Name: d.plugin})
		}
	}
	return refs
}

// write gives a node these settings and no others. It can be repeated, and leaves the rest of the config alone.
func (s settings) write(ctx context.Context, client *pve.Client, node string) error {
	params, keys := pve.Params{}, []string{"acme"}
	for slot := range domainSlots.Count {
		keys = append(keys, domainSlots.Slot(slot))
	}
	for key, text := range s {
		params.Set(key, text)
	}
	params.SetNonEmpty("delete", strings.Join(slices.DeleteFunc(keys, func(key string) bool { return s[key] != "" }), ","))
	return pve.Retry(ctx, pve.RetryPolicy(), func() error { return client.Put(ctx, pve.Path("nodes", node, "config"), params, nil) })
}

// usedByNodes is the Usage of an account or a plugin.
func usedByNodes(kind option.Reference, way string) *contract.Usage {
	return &contract.Usage{Way: way, Users: func(ctx context.Context, run *contract.Run, state, _ option.Value) (users []contract.User, _ error) {
		cluster, err := run.Client.Resources(ctx)
		for _, name := range cluster.NodeNames() {
			s, failure := readSettings(ctx, run.Client, name)
			if err = errors.Join(err, failure); slices.Contains(s.uses(), contract.Ref{Kind: kind, Name: state.Get("name").Text()}) {
				users = append(users, contract.User{Ref: contract.Ref{Kind: refCertificate, Name: name}, Label: "the certificate of node " + name})
			}
		}
		return users, err
	}}
}
