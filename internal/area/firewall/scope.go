package firewall

import (
	"context"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// level is whose firewall an object belongs to.
type level string

const (
	ofCluster level = "cluster"
	ofNode    level = "node"
	ofGuest   level = "guest"
	ofVnet    level = "vnet"
)

const (
	clusterPath = "/cluster/firewall"
	groupsPath  = clusterPath + "/groups"
	vnetsPath   = "/cluster/sdn/vnets"
)

var (
	nodeRow  = object.Node("node").Input().Excludes("vm_id").Doc("The name of the node, for a node's firewall.")
	guestRow = option.GuestID("vm_id").Input().Doc("The id of the VM or container, for a guest's firewall. The guest can be on any node. " +
		"Leave it out for the cluster's firewall.")
)

// owners gives the attribute that names the owner at each level below the cluster.
var owners = map[level]string{ofNode: "node", ofGuest: "vm_id", ofVnet: "vnet"}

func levelOf(v option.Value) level {
	switch {
	case !v.Get("vm_id").IsNull():
		return ofGuest
	case object.Given(v.Get("node")):
		return ofNode
	case object.Given(v.Get("vnet")):
		return ofVnet
	}
	return ofCluster
}

// scoped is the identity "cluster", "node/NAME", "guest/ID" or "vnet/NAME", followed by "/NAME" if it is among the names.
func scoped(form string, names ...string) object.Identity {
	named := slices.Contains(names, "name")
	return object.Identity{
		Names: names, Form: form,
		Format: func(v option.Value) string {
			parts := []string{string(levelOf(v)), v.Get(owners[levelOf(v)]).Text(), v.Get("name").Text()}
			return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "/")
		},
		Parse: func(id string) option.Value {
			parts, v := strings.Split(id, "/"), option.ObjectOf(nil)
			if last := len(parts) - 1; named && last > 0 {
				parts, v = parts[:last], v.With(option.Of(parts[last]), "name")
			}
			switch owner := owners[level(parts[0])]; {
			case named && v.Get("name").IsNull():
			case len(parts) == 1 && level(parts[0]) == ofCluster:
				return v
			case len(parts) == 2 && parts[1] != "" && slices.Contains(names, owner):
				return v.With(option.Of(parts[1]), owner)
			}
			return option.Null()
		},
	}
}

// pathOf returns the API path of the firewall that an object belongs to, followed by parts.
func pathOf(ctx context.Context, c *object.Cluster, v option.Value, parts ...string) (string, error) {
	parts = append([]string{"firewall"}, parts...)
	switch levelOf(v) {
	case ofGuest:
		g, err := c.LocateGuest(ctx, v.Get("vm_id").Int())
		return g.Path(parts...), err
	case ofNode:
		return pve.Path("nodes", v.Get("node").Text()) + pve.Path(parts...), nil
	case ofVnet:
		path, err := vnetPath(ctx, c, v.Get("vnet").Text())
		return path + pve.Path(parts...), err
	default:
		return "/cluster" + pve.Path(parts...), nil
	}
}

// peerScope returns the id of the firewall that one of bpg's resources belongs to. There a guest comes with its node.
func peerScope(old contract.PeerState) string {
	for _, name := range []string{"vm_id", "container_id"} {
		if option.Of(old.Text(name)).Int() > 0 {
			return "guest/" + old.Text(name)
		}
	}
	if node := old.Text("node_name"); node != "" {
		return "node/" + node
	}
	return "cluster"
}

// peerName returns the id of an alias or an IP set, which bpg keeps in the cluster even beside a node's name.
func peerName(old contract.PeerState) string {
	if scope := peerScope(old); strings.HasPrefix(scope, "guest/") {
		return scope + "/" + old.Text("name")
	}
	return "cluster/" + old.Text("name")
}

// name declares a name that PVE keeps in lower case.
func name(attribute string, longest int) *option.Option {
	return object.Name(attribute).Normalize(strings.ToLower).Check(object.AtMost(longest))
}
