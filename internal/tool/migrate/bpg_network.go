package migrate

import (
	"terraform.local/pve/proxmox/internal/tool/migrate/expr"
)

func bpgNetwork() []*mapping {
	nodeInterface := func(kind string, own ...ruleSet) *mapping {
		return resource("network_linux_"+kind, kind, same("name autostart comment gateway6"), keep("mtu").positive(),
			renamed("node_name", "node", "address", "ipv4", "address6", "ipv6", "gateway", "gateway4"),
			obsolete("timeout_reload", "the reload is waited for"), list(own...))
	}
	return []*mapping{
		nodeInterface("bridge", same("ports vlan_aware"), arg("vids", "vlan_ids").words(" ,;")),
		nodeInterface("vlan", renamed("interface", "parent", "vlan", "tag")),
		nodeInterface("bond", renamed("slaves", "ports", "bond_mode", "mode", "bond_primary", "primary", "bond_xmit_hash_policy", "hash_policy")),
	}
}

func bpgSDN() []*mapping {
	zone := func(kind string, own ...ruleSet) *mapping {
		return typed(kind, resource("sdn_zone_"+kind, "sdn_zone", renamed("id", "name"), same("dns dns_zone ipam mtu nodes reverse_dns"), under(kind, own...)))
	}
	return []*mapping{
		zone("simple", same("dhcp")),
		zone("vlan", same("bridge")),
		zone("qinq", same("bridge"), renamed("service_vlan", "tag", "service_vlan_protocol", "protocol")),
		zone("vxlan", same("peers")),
		zone("evpn", same("advertise_subnets controller exit_nodes exit_nodes_local_routing primary_exit_node vrf_vxlan"),
			arg("disable_arp_nd_suppression", "arp_nd_suppression").inverted(), arg("rt_import", "import_route_targets").words(","),
		),
		resource("sdn_vnet", "sdn_vnet", renamed("id", "name"), same("alias isolate_ports tag vlan_aware zone")),
		resource("sdn_subnet", "sdn_subnet", same("cidr dhcp_dns_server dns_zone_prefix gateway snat vnet"),
			object("dhcp_range", "dhcp_range", renamed("start_address", "start", "end_address", "end"))),
		typed("evpn", resource("sdn_controller_evpn", "sdn_controller", renamed("id", "name"), under("evpn", same("asn fabric peers")))),
	}
}

// firewallScope converts the arguments that say whose firewall it is. A guest's node is not named any more.
func firewallScope(ofNode bool) ruleList {
	node := obsolete("node_name", "a guest's node is found")[0]
	if ofNode {
		node = arg("node_name", "node").provided(func(s site) expr.Expr {
			given := func(name string) expr.Expr {
				// With only one of the two, it is a guest's firewall unless the id is meant to be null.
				if id := s.arg(name); !s.facts.isOftenNull(id) && !(s.has("vm_id") && s.has("container_id")) {
					return expr.True
				}
				return s.facts.isNotNull(s.arg(name))
			}
			return expr.If(given("vm_id"), expr.False, expr.Not(given("container_id")))
		})
	}
	return list(node, keep("vm_id"), arg("container_id", "vm_id"))
}

func firewallRule() *rule {
	return devices("rule", "rule", nil, same("comment enabled macro source"),
		arg("type", "direction").nonEmpty(), keep("action").nonEmpty(), keep("log").nonEmpty(),
		renamed("dest", "destination", "dport", "destination_port", "sport", "source_port", "iface", "interface", "proto", "protocol", "security_group", "group"))
}

func bpgFirewall() []*mapping {
	policies := renamed("input_policy", "policy_in", "output_policy", "policy_out")
	return []*mapping{
		resource("firewall_rules", "firewall_rules", firewallScope(true), firewallRule()),
		resource("cluster_firewall_security_group", "firewall_group", same("name comment"), firewallRule(),
			obsolete("node_name vm_id container_id", "a group always belongs to the cluster")),
		resource("firewall_alias", "firewall_alias", firewallScope(false), same("name cidr comment")),
		resource("firewall_ipset", "firewall_ipset", firewallScope(false), same("name comment"),
			devices("cidr", "entry", nil, same("comment"), renamed("name", "cidr", "nomatch", "no_match"))),
		resource("firewall_options", "firewall_options", firewallScope(false), policies, same("dhcp log_level_in log_level_out"),
			renamed("ipfilter", "ip_filter", "macfilter", "mac_filter"),
			keep("enabled").or(expr.False), keep("ndp").or(expr.False), arg("radv", "router_advertisement").or(expr.True),
		),
		resource("cluster_firewall", "firewall_options", policies, renamed("forward_policy", "policy_forward"), same("ebtables"),
			keep("enabled").or(expr.False),
			block("log_ratelimit", "", renamed("enabled", "log_rate_limit", "burst", "log_burst", "rate", "log_rate")),
		),
		resource("node_firewall", "firewall_options",
			same("enabled log_level_forward log_level_in log_level_out ndp nftables smurf_log_level tcp_flags_log_level"),
			renamed("node_name", "node", "nf_conntrack_max", "conntrack_max", "nf_conntrack_tcp_timeout_established", "conntrack_established_timeout", "nosmurfs", "smurf_filter")),
	}
}
