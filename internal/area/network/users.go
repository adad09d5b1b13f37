package network

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

const (
	refZone       option.Reference = "SDN zone"
	refSubnet     option.Reference = "SDN subnet"
	refController option.Reference = "SDN controller"
	refFabric     option.Reference = "SDN fabric"
	refFabricNode option.Reference = "SDN fabric node"
	refIPAM       option.Reference = "SDN address manager"
	refDNS        option.Reference = "SDN DNS server"
)

func interfaceRef(iface option.Value) contract.Ref {
	return contract.InterfaceRef(iface.Get("node").Text(), iface.Get("name").Text())
}

// isRenamed reports whether an object's successor has another id. What is built on the object is then often replaced
// or changed with it, but is planned only later. So it is not listed as a user, and the destruction checks for it.
func isRenamed(state, successor option.Value, identity ...string) bool {
	return !successor.IsNull() && slices.ContainsFunc(identity, func(name string) bool { return !state.Get(name).Equal(successor.Get(name)) })
}

var interfaceUsage = &contract.Usage{Users: interfaceUsers, GoesFirst: true, Way: "move them to another interface, or remove them"}

func interfaceUsers(ctx context.Context, run *contract.Run, state, successor option.Value) ([]contract.User, error) {
	n, name := nodeOf(object.ClusterOf(run), state.Get("node").Text()), state.Get("name").Text()
	now, changes, err := n.list(ctx)
	if err != nil {
		return nil, err
	}
	var users []contract.User
	if !isRenamed(state, successor, "node", "name") {
		j, _ := stagedSteps.Get(run, n.name)
		for name := range j.Written {
			if changes != "" && j.wrote(name, now[name]) { // The apply takes that back.
				now[name] = j.Before[name]
			}
		}
		now = now.with(n.waiting()...)
		for _, upper := range now.above(name) {
			users = append(users, contract.User{Ref: contract.InterfaceRef(n.name, upper), Label: "interface " + upper})
		}
	}
	fabrics, err := fabricsOver(ctx, n.c, n.name, name)
	users = append(users, fabrics...)
	if kind := now[name]["type"]; err != nil || kind == "bond" || kind == "vlan" || kind == ovsBond || kind == ovsPort {
		return users, err
	}
	zones, err := sdnUsers(ctx, run, "zone", refZone, func(zone option.Config) bool {
		return zone["bridge"] == name && covers(zone, n.name)
	})
	if err != nil {
		return nil, err
	}
	guests, err := contract.GuestUsers(run.Client.GuestsUsing(ctx, n.name, pve.OnBridge(name)))
	return slices.Concat(guests, users, zones), err
}

func covers(zone option.Config, node string) bool {
	return zone["nodes"] == "" || slices.Contains(pve.SplitList(zone["nodes"]), node)
}

func (s interfaces) uses(iface option.Value) (refs []contract.Ref) {
	for _, lower := range below(s.config(iface)) {
		refs = append(refs, contract.InterfaceRef(iface.Get("node").Text(), lower))
	}
	return refs
}

// sdnUsers lists the zones, vnets or controllers that match.
func sdnUsers(ctx context.Context, run *contract.Run, kind string, as option.Reference, matches func(option.Config) bool) (users []contract.User, _ error) {
	list, err := object.ClusterOf(run).List(ctx, sdnObjects{kind}.endpoint().Path, running())
	for _, entry := range list {
		if matches(entry) {
			users = append(users, contract.User{Ref: contract.Ref{Kind: as, Name: entry[kind]}, Label: "SDN " + kind + " " + entry[kind]})
		}
	}
	return users, err
}

func zoneUses(zone option.Value) (refs []contract.Ref) {
	nodes := zone.Get("nodes").Texts()
	if len(nodes) == 0 || zone.Get("nodes").HasUnknown() {
		nodes = []string{contract.EveryNode}
	}
	for _, node := range nodes {
		refs = append(refs, contract.InterfaceRef(node, cmp.Or(zone.Get("vlan", "bridge").Text(), zone.Get("qinq", "bridge").Text())))
	}
	return append(append(refs, namedBy(zone)...), contract.Ref{Kind: refController, Name: zone.Get("evpn", "controller").Text()})
}

var zoneUsage = &contract.Usage{
	Way: "move them to another zone, or remove them",
	Users: func(ctx context.Context, run *contract.Run, state, _ option.Value) ([]contract.User, error) {
		return sdnUsers(ctx, run, "vnet", contract.RefBridge, func(vnet option.Config) bool { return vnet["zone"] == state.Get("name").Text() })
	},
}

var controllerUsage = &contract.Usage{
	Way: "remove them",
	Users: func(ctx context.Context, run *contract.Run, state, _ option.Value) ([]contract.User, error) {
		return sdnUsers(ctx, run, "zone", refZone, func(zone option.Config) bool { return zone["controller"] == state.Get("name").Text() })
	},
}

var vnetUsage = &contract.Usage{Users: vnetUsers, GoesFirst: true, Way: "move the guests to another bridge or vnet, and remove the subnets"}

func vnetUsers(ctx context.Context, run *contract.Run, state, successor option.Value) ([]contract.User, error) {
	name := state.Get("name").Text()
	guests, err := contract.GuestUsers(run.Client.GuestsUsing(ctx, "", pve.OnBridge(name)))
	if err != nil || isRenamed(state, successor, "name") {
		return guests, err
	}
	subnets, err := subnetsOn(ctx, object.ClusterOf(run), name)
	return append(guests, subnets...), err
}

func subnetsOn(ctx context.Context, c *object.Cluster, vnet string) (users []contract.User, _ error) {
	list, err := c.List(ctx, subnetsPath(vnet), running())
	for _, subnet := range list {
		users = append(users, contract.User{Ref: contract.Ref{Kind: refSubnet, Name: vnet + "/" + subnet["cidr"]}, Label: "SDN subnet " + subnet["cidr"]})
	}
	if errors.Is(err, pve.ErrNotFound) || errors.Is(err, pve.ErrForbidden) {
		return nil, nil
	}
	return users, err
}

func subnetRef(subnet option.Value) contract.Ref {
	return contract.Ref{Kind: refSubnet, Name: subnet.Get("vnet").Text() + "/" + subnet.Get("cidr").Text()}
}

// usesNamed returns the Uses of an object that names another in an attribute.
func usesNamed(kind option.Reference, attribute string) func(option.Value) []contract.Ref {
	return func(user option.Value) []contract.Ref {
		return []contract.Ref{{Kind: kind, Name: user.Get(attribute).Text()}}
	}
}
