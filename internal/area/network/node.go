package network

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

func networkPath(node string) string { return pve.Path("nodes", node, "network") }

// interfaces is the store of the interfaces of one of PVE's types.
type interfaces struct{ kind string }

// An update that does not repeat an address removes it.
var interfaceEndpoint = object.Endpoint{Path: "/nodes/{node}/network", Param: "iface", Name: "{name}", Repeat: []string{"type", "cidr", "cidr6"}}

func (s interfaces) Read(ctx context.Context, c *object.Cluster, iface option.Value) (option.Config, error) {
	config, err := interfaceEndpoint.Read(ctx, c, iface)
	if err == nil && config["type"] != s.kind {
		return nil, fmt.Errorf("that name belongs to an interface of the type %q", config["type"])
	}
	return config, err
}

func (s interfaces) Create(ctx context.Context, c *object.Cluster, edit object.Edit) (option.Config, error) {
	edit.Want["type"] = s.kind
	return nil, s.stage(ctx, c, edit, func() error {
		_, err := interfaceEndpoint.Create(ctx, c, edit)
		return err
	})
}

func (s interfaces) Update(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	for _, key := range []string{"method", "method6"} {
		if method := edit.Have[key]; method != "static" && method != "manual" && method != "" {
			return fmt.Errorf("it gets its address by %q, which any edit through Proxmox's API would turn off; edit /etc/network/interfaces on the node instead", method)
		}
	}
	return s.stage(ctx, c, edit, func() error { return interfaceEndpoint.Update(ctx, c, edit) })
}

func (s interfaces) Delete(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	return s.stage(ctx, c, edit, func() error { return interfaceEndpoint.Delete(ctx, c, edit) })
}

func (interfaces) stage(ctx context.Context, c *object.Cluster, edit object.Edit, write func() error) error {
	node := edit.Object.Get("node").Text()
	return c.Stage(ctx, networkPath(node), staging{c, node}, func(pve.Params) error { return write() })
}

// staging is a node's one file of staged edits, which everyone shares.
type staging struct {
	c    *object.Cluster
	node string
}

func (s staging) Begin(ctx context.Context) error {
	reply, err := s.c.Do(ctx, http.MethodGet, networkPath(s.node), nil)
	var changes string
	if err == nil {
		err = reply.Decode("changes", &changes)
	}
	if err != nil || strings.TrimSpace(changes) == "" {
		return err
	}
	return fmt.Errorf("node %s has staged network edits, which this change would put into effect too. "+
		"Apply or revert them first, under System > Network:\n%s", s.node, strings.TrimSpace(changes))
}

func (staging) Params() pve.Params { return nil }

func (s staging) Commit(ctx context.Context) error {
	_, err := s.c.Run(ctx, http.MethodPut, networkPath(s.node), nil)
	return err
}

func (s staging) Abort(ctx context.Context) error {
	return s.c.Delete(ctx, networkPath(s.node), nil, nil)
}

// warnOfLockout warns of a change to an interface that the provider's own requests pass through.
func warnOfLockout(ctx context.Context, c *object.Cluster, change contract.Change) contract.Problems {
	without := func(v option.Value) option.Value {
		return v.Without("comment").Without(object.Imported).Without(contract.TimeoutsBlock)
	}
	if change.Prior.IsNull() || without(change.Prior).Equal(without(change.Planned)) {
		return nil
	}
	all, err := c.List(ctx, networkPath(change.Prior.Get("node").Text()), nil)
	if err != nil {
		return nil //nolint:nilerr // A check that cannot be made is skipped.
	}
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", c.Endpoint().Host) // Behind a proxy the name need not resolve here.
	for _, iface := range all {
		for _, key := range []string{"cidr", "cidr6"} {
			prefix, err := netip.ParsePrefix(iface[key])
			ours := err == nil && slices.ContainsFunc(addresses, func(a netip.Addr) bool { return a.Unmap() == prefix.Addr() })
			if ours && carries(all, change.Prior.Get("name").Text(), iface["iface"], len(all)) {
				return contract.Problems{{
					Summary: "the provider's own connection runs over it",
					Detail: fmt.Sprintf("The endpoint's address %s is on %s. If this change breaks it, Proxmox does not roll back, and the node can be reached only by its console or another address.",
						prefix.Addr(), iface["iface"]),
				}}
			}
		}
	}
	return nil
}

// carries reports whether lower is upper or lies below it, at most depth levels down.
func carries(all []option.Config, lower, upper string, depth int) bool {
	if lower == upper || depth == 0 {
		return lower == upper
	}
	var below []string
	if match := vlanName.FindStringSubmatch(upper); match != nil && match[1] != "" {
		below = append(below, match[1])
	}
	for _, iface := range all {
		if iface["iface"] == upper {
			below = append(below, strings.Fields(iface["bridge_ports"]+" "+iface["slaves"]+" "+iface["vlan-raw-device"])...)
		}
	}
	return slices.ContainsFunc(below, func(name string) bool { return carries(all, lower, name, depth-1) })
}
