package sdn

import (
	"maps"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// protocol holds what the fabrics and nodes of one protocol take beside the common parameters.
type protocol struct {
	fabric, node api.Schema
	// removable and nodeRemovable list what "delete" can name.
	removable, nodeRemovable string
}

var (
	fabricID = api.String().Pattern(`[a-zA-Z0-9][a-zA-Z0-9-]{0,6}[a-zA-Z0-9]`).MinLen(2).MaxLen(8)
	policyID = api.String().Pattern(`[a-zA-Z0-9][a-zA-Z0-9_-]{0,30}[a-zA-Z0-9]?`)
	cidr4    = api.String().Format(api.CIDRv4)
	cidr6    = api.String().Format(api.CIDRv6)
	linkName = api.String().Format(api.Iface).Required()
	role     = api.Enum("internal", "external")

	anyFabric = api.Schema{"id": fabricID.Required(), "ip_prefix": cidr4, "ip6_prefix": cidr6}
	anyNode   = api.Schema{"fabric_id": fabricID.Required(), "node_id": api.Node().Required(), "ip": api.String().Format(api.IPv4), "ip6": api.String().Format(api.IPv6)}

	tunnel = api.Schema{
		"name": api.String().Pattern(`[a-zA-Z0-9][a-zA-Z0-9-]{0,6}[a-zA-Z0-9]?`).Required(), "listen_port": api.Int().Range(1, 65535).Required(),
		"ip": cidr4, "ip6": cidr6, "public_key": api.String(),
	}
	tunnelPeer = api.Schema{
		"type": role.Required(), "node": api.String().Required(), "iface": api.String().Required(),
		"node_iface": api.String(), "endpoint": api.String(), "skip_route_generation": api.Bool(),
	}
)

func arrayOf(keys api.Schema) api.Prop { return api.Array(api.String().Props(keys)) }

func redistribution(sources ...string) api.Prop {
	return arrayOf(api.Schema{"source": api.Enum(sources...).Required(), "route-map": policyID})
}

var protocols = map[string]protocol{
	"openfabric": {
		fabric:    api.Schema{"hello_interval": api.Int().Range(1, 600), "csnp_interval": api.Int().Range(1, 600), "route_filter": policyID},
		node:      api.Schema{"interfaces": arrayOf(api.Schema{"name": linkName, "hello_multiplier": api.Int().Range(2, 100), "ip": cidr4, "ip6": cidr6})},
		removable: "hello_interval csnp_interval route_filter", nodeRemovable: "interfaces ip ip6",
	},
	"ospf": {
		fabric: api.Schema{"area": api.String(), "route_filter": policyID, "redistribute": redistribution("bgp", "connected", "kernel", "static")},
		node: api.Schema{"interfaces": arrayOf(api.Schema{
			"name": linkName, "ip": cidr4, "network_type": api.Enum("broadcast", "non-broadcast", "point-to-multipoint", "point-to-point"),
		})},
		removable: "redistribute route_filter", nodeRemovable: "interfaces ip ip6",
	},
	"bgp": {
		fabric: api.Schema{
			"bfd": api.Bool(), "route_filter": policyID, "route_map_in": policyID, "route_map_out": policyID,
			"redistribute": redistribution("connected", "kernel", "ospf", "static"),
		},
		node:      api.Schema{"role": role.Required(), "asn": api.Int().Range(0, 1<<32-1), "interfaces": arrayOf(api.Schema{"name": linkName})},
		removable: "redistribute route_filter route_map_in route_map_out", nodeRemovable: "interfaces ip ip6",
	},
	"wireguard": {
		fabric: api.Schema{"persistent_keepalive": api.Int().Range(0, 65535)},
		node: api.Schema{
			"role": role, "endpoint": api.String(), "public_key": api.String(), "allowed_ips": api.Array(api.String()),
			"interfaces": arrayOf(tunnel), "peers": arrayOf(tunnelPeer),
		},
		removable: "persistent_keepalive", nodeRemovable: "allowed_ips endpoint interfaces ip ip6 peers",
	},
}

// schemaFor returns the parameters of a write, which depend on the protocol that it names.
func schemaFor(k kind, isUpdate bool) func(*core.Cluster, api.Input) api.Schema {
	return func(_ *core.Cluster, input api.Input) api.Schema {
		name, named := input["protocol"].(string)
		if !named { // Router.Parameters calls it the type.
			name, _ = input["type"].(string)
		}
		own, removable := anyFabric.With(protocols[name].fabric), protocols[name].removable
		if k == fabricNodes {
			own, removable = anyNode.With(protocols[name].node), protocols[name].nodeRemovable
		}
		if isUpdate {
			own["delete"] = api.Array(api.Enum(strings.Fields(removable)...))
		}
		return own.With(api.Schema{"protocol": api.Enum(slices.Sorted(maps.Keys(protocols))...).Required(), "digest": api.Digest(), "lock-token": api.String()})
	}
}

// fabricProps gives the type of each key in a reply.
var fabricProps = func() api.Schema {
	all := api.Schema{}
	for _, p := range protocols {
		all = all.With(p.fabric, p.node)
	}
	return all
}()
