package guest

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// firewall is all of a guest's firewall, as Proxmox lists it.
type firewall struct {
	Options option.Config   `json:"options,omitempty"`
	Rules   []option.Config `json:"rules,omitempty"`
	Aliases []option.Config `json:"aliases,omitempty"`
	Sets    []ipSet         `json:"sets,omitempty"`
}

// hasInvalidPart reports whether a rule or an entry names what is not there.
func (f firewall) hasInvalidPart() bool {
	isInvalid := func(part option.Config) bool { return part["errors"] != "" }
	return slices.ContainsFunc(f.Rules, isInvalid) || slices.ContainsFunc(f.Sets, func(set ipSet) bool { return slices.ContainsFunc(set.Entries, isInvalid) })
}

type ipSet struct {
	Set     option.Config   `json:"set"`
	Entries []option.Config `json:"entries,omitempty"`
}

func (f firewall) isEmpty() bool { return len(f.Options)+len(f.Rules)+len(f.Aliases)+len(f.Sets) == 0 }

func readFirewall(ctx context.Context, client *pve.Client, g pve.Guest) (f firewall, err error) {
	var options entries
	if err := client.Get(ctx, g.Path("firewall", "options"), nil, &options); err != nil {
		return f, err
	}
	f.Options = options.config()
	if f.Rules, err = list(ctx, client, g.Path("firewall", "rules"), nil); err != nil {
		return f, err
	}
	if f.Aliases, err = list(ctx, client, g.Path("firewall", "aliases"), nil); err != nil {
		return f, err
	}
	sets, err := list(ctx, client, g.Path("firewall", "ipset"), nil)
	for _, set := range sets {
		members, err := list(ctx, client, g.Path("firewall", "ipset", set["name"]), nil)
		if err != nil {
			return f, err
		}
		f.Sets = append(f.Sets, ipSet{set, members})
	}
	return f, err
}

// write gives a guest this firewall in place of its own, which a clone has from its template. An empty one leaves that as it is.
func (f firewall) write(ctx context.Context, client *pve.Client, g pve.Guest) error {
	if f.isEmpty() {
		return nil
	}
	have, err := readFirewall(ctx, client, g)
	if err != nil || have.equals(f) {
		return err
	}
	send := func(method, path string, params pve.Params) {
		if err == nil {
			_, err = client.Do(ctx, method, path, params)
		}
	}
	path := func(parts ...string) string { return g.Path(append([]string{"firewall"}, parts...)...) }
	for range have.Rules {
		send(http.MethodDelete, path("rules", "0"), nil)
	}
	for _, set := range have.Sets {
		send(http.MethodDelete, path("ipset", set.Set["name"]), pve.Params{}.SetBool("force", true))
	}
	for _, alias := range have.Aliases {
		send(http.MethodDelete, path("aliases", alias["name"]), nil)
	}
	for _, alias := range f.Aliases {
		send(http.MethodPost, path("aliases"), paramsOf(alias))
	}
	for _, set := range f.Sets {
		send(http.MethodPost, path("ipset"), paramsOf(set.Set))
		for _, entry := range set.Entries {
			send(http.MethodPost, path("ipset", set.Set["name"]), paramsOf(entry))
		}
	}
	for _, rule := range slices.Backward(f.Rules) { // Proxmox puts each new rule first.
		send(http.MethodPost, path("rules"), paramsOf(rule))
	}
	stale := slices.DeleteFunc(have.Options.Keys(), func(key string) bool { return f.Options[key] != "" })
	if !maps.Equal(have.Options, f.Options) {
		send(http.MethodPut, path("options"), paramsOf(f.Options).SetNonEmpty("delete", strings.Join(stale, ",")))
	}
	return err
}

func (f firewall) equals(other firewall) bool {
	same := func(a, b []option.Config) bool { return slices.EqualFunc(a, b, maps.Equal) }
	return maps.Equal(f.Options, other.Options) && same(f.Rules, other.Rules) && same(f.Aliases, other.Aliases) &&
		slices.EqualFunc(f.Sets, other.Sets, func(a, b ipSet) bool { return maps.Equal(a.Set, b.Set) && same(a.Entries, b.Entries) })
}
