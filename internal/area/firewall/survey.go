package firewall

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// survey is the firewalls as they are, and the way of the provider's requests through them.
// It reads each thing when it is first needed, so with the cluster's firewall off it costs one request.
type survey struct {
	now  view
	hops func() []hop
	// err is the first failure. What could not be read counts as absent, so no answer holds after it.
	err error
}

func newSurvey(ctx context.Context, c *object.Cluster) *survey {
	s, seen := &survey{}, parts{}
	s.now = func(part contract.Ref) []option.Config {
		if _, found := seen[part]; !found && s.err == nil {
			seen[part], s.err = readPart(ctx, c, part)
		}
		return seen[part]
	}
	s.hops = sync.OnceValue(func() []hop {
		hops, err := readHops(ctx, c)
		s.err = cmp.Or(s.err, err)
		return hops
	})
	return s
}

// cut returns a hop that the edits would block, or nil.
func (s *survey) cut(edits parts) *hop {
	after := s.now.with(edits)
	if !after.isOn() {
		return nil
	}
	for _, h := range s.hops() {
		if h, cut := h.isCut(s.now, after); cut && s.err == nil {
			return &h
		}
	}
	return nil
}

// mayCut reports whether a swap can block a hop that was open before it. That takes the loss of a rule
// that can accept the hop's packets, or a new one that can drop them. The cost does not grow with the list.
func (s *survey) mayCut(by swap) bool {
	can := func(rule option.Config, accept bool) bool {
		if rule["type"] == "group" {
			return inEffect(rule)
		}
		return (rule["action"] == "ACCEPT") == accept && slices.ContainsFunc(s.hops(), func(h hop) bool {
			ports, applies := tcpPorts(rule, h.direction)
			return applies && hasPort(ports, h.toPort)
		})
	}
	return s.now.isOn() && (can(by.out, true) || can(by.in, false))
}

func readPart(ctx context.Context, c *object.Cluster, part contract.Ref) (items []option.Config, err error) {
	firewall, name := clusterPath, strings.TrimPrefix(part.Name, string(clusterID)+"/")
	if node, found := strings.CutPrefix(part.Name, string(nodeID(""))); found {
		firewall = pve.Path("nodes", node, "firewall")
	}
	path := map[option.Reference]string{
		optionsKind: firewall + "/options", rulesKind: firewall + "/rules", groupKind: groupsPath + pve.Path(name),
		setKind: firewall + pve.Path("ipset", name), aliasKind: firewall + pve.Path("aliases", name), subnetsKind: vnetsPath + pve.Path(name, "subnets"),
	}[part.Kind]
	if part.Kind == optionsKind || part.Kind == aliasKind {
		var one object.FlatObject
		err = c.Get(ctx, path, nil, &one)
		items = []option.Config{option.Config(one)}
	} else {
		items, err = c.List(ctx, path, nil)
	}
	if err != nil {
		return nil, ignoring(err, pve.ErrNotFound)
	}
	return items, nil
}

func readHops(ctx context.Context, c *object.Cluster) (hops []hop, _ error) {
	var conn pve.Connection
	members, err := c.List(conn.Trace(ctx), "/cluster/status", nil)
	members = slices.DeleteFunc(members, func(m option.Config) bool { return m["type"] != "node" || m["online"] != "1" && m["local"] != "1" })
	slices.SortFunc(members, func(a, b option.Config) int {
		return cmp.Or(strings.Compare(b["local"], a["local"]), strings.Compare(a["name"], b["name"]))
	})
	var endpoint node
	for i, member := range members {
		n := node{name: member["name"], address: parseNet(member["ip"]).Addr()}
		interfaces, err := c.List(ctx, pve.Path("nodes", n.name, "network"), nil)
		if err != nil {
			return nil, err
		}
		for _, iface := range interfaces {
			for _, key := range []string{"cidr", "cidr6"} {
				if prefix, err := netip.ParsePrefix(iface[key]); err == nil {
					n.links = append(n.links, link{iface["iface"], prefix})
				}
			}
		}
		if i == 0 {
			endpoint, hops = n, arrival(n, conn, c.ClientAddress(), isHere)
		} else {
			hops = append(hops, relay(endpoint, n)...)
		}
	}
	return hops, err
}
