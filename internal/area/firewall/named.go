package firewall

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

const (
	namedForm  = "cluster/NAME or guest/ID/NAME"
	entriesKey = "entries"
	groupType  = "firewall_group"
)

// Group is a security group.
var Group = &object.Resource{
	Name: groupType, Noun: string(groupKind), Identity: object.Named("name"), List: object.ListAt(groupsPath, "{group}"),
	Peers:   object.PeersByID([]string{"cluster_firewall_security_group"}, "name", "id"),
	Doc:     "A security group, which is a named list of firewall rules. To apply it on any firewall, add a rule there whose `group` is this group's name.",
	Rows:    option.Rows{name("name", 18).Required().Doc("The group's name. Changing it renames the group in place, and updates the rules that use it."), comment(), ruleBlocks()},
	Check:   func(config option.Value) contract.Problems { return checkRules(config, true) },
	Review:  review(groupKind, reviewMacros, reviewChanges, reviewRename),
	Renames: true, Ref: refTo(groupKind), Uses: uses, Usage: usage(groupKind, "change those rules. "+
		"A rule that refers to this resource's name attribute is updated automatically in a rename"),
	Store: namedLists{kind: groupKind, collection: "groups", param: "group", key: rulesKey, read: showRules},
}

// network spells an address or a network as PVE stores it.
func network(text string) string {
	text = strings.ToLower(strings.TrimSpace(text))
	if prefix, err := netip.ParsePrefix(text); err == nil && !prefix.IsSingleIP() {
		return prefix.String()
	} else if err == nil {
		return prefix.Addr().String()
	}
	if address, err := netip.ParseAddr(text); err == nil {
		return address.String()
	}
	return text
}

func checkNetwork(v option.Value) error {
	text := network(v.Text())
	_, notNetwork := netip.ParsePrefix(text)
	if _, notAddress := netip.ParseAddr(text); notNetwork != nil && notAddress != nil || strings.Contains(text, "%") {
		return fmt.Errorf(`must be an address or a network, such as "192.0.2.7" or "10.0.0.0/8", not %q`, v.Text())
	}
	return nil
}

func checkEntry(v option.Value) error {
	m, _ := parseMention(network(v.Text()))
	switch prefix, err := netip.ParsePrefix(network(v.Text())); {
	case err == nil && prefix.Bits() == 0:
		return errors.New("cannot be the whole address space, which Proxmox does not allow in an IP set")
	case err == nil && prefix != prefix.Masked():
		return fmt.Errorf("must be a network, not a host address with a prefix length; write %q or %q", prefix.Masked(), prefix.Addr())
	case m.kind == aliasKind:
		return nil
	}
	return checkNetwork(v)
}

var entryRows = option.Rows{
	option.String("cidr").Required().Normalize(network).Check(checkEntry).Doc("An address such as `192.0.2.7`, a network such as `10.0.0.0/8`, or the name of an alias."),
	option.Bool("no_match").Key("nomatch").Doc("Whether to exclude this address or network from the set, as an exception to the other entries."),
	comment(),
}

var entryBlocks = object.UniqueBy(object.Collection("entry", entryRows...), "cidr").Key(entriesKey).
	Doc("One address or network in the IP set. Repeat the block for each. For more than a few hundred, use `entries` instead.")

// IPSet is a named set of addresses.
var IPSet = &object.Resource{
	Name: "firewall_ipset", Noun: string(setKind), Identity: scoped(namedForm, "vm_id", "name"), List: listNamed("ipset"),
	Peers: object.Peers{Types: []string{"firewall_ipset"}, ID: peerName},
	Doc:   "An IP set, which is a named list of addresses and networks. It belongs to the cluster, or to one guest if `vm_id` is set. A rule refers to it as `+NAME`.",
	Rows: option.Rows{
		name("name", maxNameLength).Required().Doc("The IP set's name."), guestRow, comment(),
		entryBlocks,
	},
	Review: review(setKind),
	Guest:  object.InGuest, Ref: refTo(setKind), Uses: uses, Usage: usage(setKind, "change those rules. To rename it, add a second IP set and point the rules at that one"),
	Store: namedLists{kind: setKind, collection: "ipset", param: "name", key: entriesKey,
		read: func(ctx context.Context, c *object.Cluster, path string) ([]option.Config, error) {
			entries, err := c.List(ctx, path, nil)
			return markSkipped(entries), object.GoneIfMissing(err)
		}},
}

// writeEntries adds the narrowest entries first, and then removes the widest first. The narrowest entry that has
// an address decides, so no address that stays in or out is ever the other.
func writeEntries(ctx context.Context, c *object.Cluster, v option.Value, path string, want []option.Config) error {
	have, err := c.List(ctx, path, nil)
	if all := slices.Concat(have, want); slices.ContainsFunc(all, func(entry option.Config) bool { return entry["nomatch"] == "1" }) {
		bits := map[string]int{}
		for _, entry := range all {
			bits[entry["cidr"]] = resolve(ctx, c, v, entry["cidr"]).Bits()
		}
		slices.SortStableFunc(want, func(a, b option.Config) int { return bits[b["cidr"]] - bits[a["cidr"]] })
		slices.SortStableFunc(have, func(a, b option.Config) int { return bits[a["cidr"]] - bits[b["cidr"]] })
	}
	if err != nil {
		return err
	}
	positions, kept := make(map[string]int, len(have)), make([]bool, len(have))
	for i, old := range slices.Backward(have) {
		positions[network(old["cidr"])] = i
	}
	for _, entry := range want {
		params := object.Edit{Want: entry}.Params()
		if at, found := positions[entry["cidr"]]; !found {
			err = c.Post(ctx, path, params, nil)
		} else if kept[at] = true; !maps.Equal(object.EncodeItem(entryRows, object.DecodeItem(entryRows, have[at])), entry) {
			delete(params, "cidr")
			err = c.Put(ctx, path+pve.Path(have[at]["cidr"]), params, nil)
		}
		if err != nil {
			return err
		}
	}
	for i := 0; i < len(have) && err == nil; i++ {
		if !kept[i] {
			err = c.Delete(ctx, path+pve.Path(have[i]["cidr"]), nil, nil)
		}
	}
	return err
}

// resolve returns the network that an address or an alias stands for in the firewall of v. It is not valid for any other text, or an alias that cannot be read.
func resolve(ctx context.Context, c *object.Cluster, v option.Value, text string) netip.Prefix {
	if m, _ := parseMention(text); m.kind == aliasKind {
		for _, part := range m.meanings(idOf(v)) {
			if part.Name == "" {
				break // A guest that is not known yet may have its own.
			}
			if alias, err := (aliases{}).Read(ctx, c, scoped(namedForm, "vm_id", "name").Parse(part.Name)); err == nil {
				return parseNet(alias["cidr"])
			}
		}
	}
	return parseNet(text)
}

// namedLists is the store of security groups or of IP sets: a name, a comment, and items below it.
type namedLists struct {
	kind                   option.Reference
	collection, param, key string
	read                   func(ctx context.Context, c *object.Cluster, path string) ([]option.Config, error)
}

func (n namedLists) Read(ctx context.Context, c *object.Cluster, v option.Value) (option.Config, error) {
	path, err := pathOf(ctx, c, v, n.collection)
	if err != nil {
		return nil, err
	}
	name := v.Get("name").Text()
	config, err := c.Find(ctx, path, nil, option.Config{n.param: name})
	if err != nil {
		return nil, err
	}
	items, err := n.read(ctx, c, path+pve.Path(name))
	config.Put(n.key, object.JoinItems(items))
	return config, err
}

func (n namedLists) Create(ctx context.Context, c *object.Cluster, edit object.Edit) (option.Config, error) {
	return nil, n.Update(ctx, c, edit)
}

func (n namedLists) Update(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	v, name, want := edit.Object, edit.Object.Get("name").Text(), object.SplitItems(edit.Want[n.key])
	renames := n.kind == groupKind && isRenamed(edit.Was, v)
	path, err := pathOf(ctx, c, v, n.collection)
	if err == nil {
		err = checkNames(ctx, c, n.kind, v)
	}
	if err == nil && renames {
		err = checkRename(ctx, c, edit.Was.Get("name").Text(), name)
	}
	if err != nil {
		return err
	}
	spellSets(ctx, c, v, want)
	holding := func(items []option.Config) parts {
		return parts{refOf(n.kind, edit.Was.Or(v)): items, refOf(n.kind, v): items}
	}
	return guarded(ctx, c, n.kind, v, holding(allOnWire(want)), func(isSafe stateSafety) (err error) {
		defer readingsOf(c).Clear()
		if renames {
			err = renameGroup(ctx, c, edit.Was, name)
		}
		if err == nil && (edit.Have == nil || edit.Have["comment"] != edit.Want["comment"]) {
			params := pve.Params{}.Set(n.param, name).Set("comment", edit.Want["comment"])
			if edit.Have != nil {
				// Renaming it to itself is how PVE edits the comment.
				params.Set("rename", name)
			}
			err = c.Post(ctx, path, params, nil)
		}
		if err != nil {
			return err
		}
		return pve.Retry(ctx, pve.Contended, func() error {
			if n.kind == setKind {
				return writeEntries(ctx, c, v, path+pve.Path(name), slices.Clone(want))
			}
			return writeSafely(ctx, c, path+pve.Path(name), want, func(rules []option.Config, by swap) bool { return isSafe(holding(rules), by) })
		})
	})
}

func (n namedLists) Delete(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	path, err := pathOf(ctx, c, edit.Object, n.collection, edit.Object.Get("name").Text())
	if err != nil {
		return err
	}
	return guarded(ctx, c, n.kind, edit.Object, parts{refOf(n.kind, edit.Object): nil}, func(stateSafety) error {
		if n.kind == groupKind {
			return removeGroup(ctx, c, path)
		}
		return c.Delete(ctx, path, pve.Params{}.Set("force", "1"), nil)
	})
}

// removeGroup empties a group from the bottom, so that a packet meets either the rule that it did, or none.
func removeGroup(ctx context.Context, c *object.Cluster, path string) error {
	if err := writeRules(ctx, c, path, nil); err != nil {
		return err
	}
	return c.Delete(ctx, path, nil, nil)
}

// Alias is a name for an address or a network.
var Alias = &object.Resource{
	Name: "firewall_alias", Noun: string(aliasKind), Identity: scoped(namedForm, "vm_id", "name"), Store: aliases{}, List: listNamed("aliases"),
	Peers: object.Peers{Types: []string{"firewall_alias"}, ID: peerName},
	Doc:   "A firewall alias, which is a name for an address or a network that rules and IP sets can use. It belongs to the cluster, or to one guest if `vm_id` is set.",
	Rows: option.Rows{
		object.Name("name").Required().Fold(strings.ToLower).Check(object.AtMost(maxNameLength)).Doc("The alias's name."), guestRow,
		option.String("cidr").Required().Normalize(network).Check(checkNetwork).Doc("The address or network that the alias stands for, such as `192.0.2.7` or `10.0.0.0/8`."),
		comment(),
	},
	Review: review(aliasKind),
	Guest:  object.InGuest, Ref: refTo(aliasKind), Usage: usage(aliasKind, "change those rules and IP sets. To rename it, add a second alias and point them at that one"),
}

type aliases struct{}

// at runs one of the endpoint's calls. An update replaces the alias as a whole.
func (aliases) at(ctx context.Context, c *object.Cluster, v option.Value, call func(object.Endpoint) error) error {
	path, err := pathOf(ctx, c, v, "aliases")
	if err != nil {
		return err
	}
	return call(object.Endpoint{Path: path, Param: "name", Name: "{name}", Repeat: []string{"cidr", "comment"}, Blank: true})
}

func (a aliases) Read(ctx context.Context, c *object.Cluster, v option.Value) (config option.Config, err error) {
	err = a.at(ctx, c, v, func(e object.Endpoint) (err error) {
		config, err = e.Read(ctx, c, v)
		return err
	})
	return config, err
}

// write runs a call that leaves the alias as items has it.
func (a aliases) write(ctx context.Context, c *object.Cluster, v option.Value, items []option.Config, call func(object.Endpoint) error) error {
	return guarded(ctx, c, aliasKind, v, parts{refOf(aliasKind, v): items}, func(stateSafety) error { return a.at(ctx, c, v, call) })
}

func (a aliases) Create(ctx context.Context, c *object.Cluster, edit object.Edit) (option.Config, error) {
	return nil, a.write(ctx, c, edit.Object, []option.Config{edit.Want}, func(e object.Endpoint) error {
		_, err := e.Create(ctx, c, edit)
		return err
	})
}

func (a aliases) Update(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	return a.write(ctx, c, edit.Object, []option.Config{edit.Want}, func(e object.Endpoint) error { return e.Update(ctx, c, edit) })
}

func (a aliases) Delete(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	return a.write(ctx, c, edit.Object, nil, func(e object.Endpoint) error { return e.Delete(ctx, c, edit) })
}
