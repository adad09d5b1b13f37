package firewall

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
)

const rateLimit = "log_ratelimit"

func logLevel(name string) *option.Option {
	return option.Enum(name, "emerg", "alert", "crit", "err", "warning", "notice", "info", "debug", "nolog").Default(option.Of("nolog"))
}

func policy(name, usual string) *option.Option {
	return option.Enum(name, "ACCEPT", "REJECT", "DROP").Default(option.Of(usual))
}

// enabled reads any number as true: the cluster's switch can hold the time at which it was set.
func enabled(usual bool) *option.Option {
	return option.Bool("enabled").Key("enable").Default(option.Of(usual)).
		Coded(option.Value.Text, func(text string) option.Value { return option.Of(text != "0") }).
		Doc("Whether this firewall is on. No firewall filters anything until the cluster's firewall is on, " +
			"and a guest's firewall filters only the NICs that have `firewall = true`.")
}

var (
	policies = option.Rows{
		policy("policy_in", "DROP").Doc("What happens to incoming traffic that no rule matches."),
		policy("policy_out", "ACCEPT").Doc("What happens to outgoing traffic that no rule matches."),
	}
	shared = option.Rows{
		logLevel("log_level_in").Doc("The log level for incoming traffic."),
		logLevel("log_level_out").Doc("The log level for outgoing traffic."),
		object.On("ndp").Doc("Whether to allow IPv6 neighbour discovery (NDP)."),
	}
	policyForward   = option.Enum("policy_forward", "ACCEPT", "DROP").Default(option.Of("ACCEPT")).Doc("What happens to forwarded traffic that no rule matches.")
	logLevelForward = logLevel("log_level_forward").Doc("The log level for forwarded traffic.")

	levels = []level{ofCluster, ofNode, ofGuest, ofVnet}

	optionsAt = map[level]option.Rows{
		ofCluster: slices.Concat(option.Rows{nodeRow, guestRow, vnetRow, enabled(false)}, policies, option.Rows{
			policyForward,
			object.On("ebtables").Doc("Whether Proxmox generates ebtables rules."),
			object.On("log_rate_limit").Key(rateLimit).Sub("enable", "").Doc("Whether to limit how many packets the firewall logs. `log_rate` and `log_burst` set the limit."),
			option.String("log_rate").Key(rateLimit).Sub("rate").Default(option.Of("1/second")).
				Pattern(`[1-9]\d*/(second|minute|hour|day)`, `a count and a second, minute, hour or day, such as "5/second"`).
				Doc("How many packets the firewall may log while `log_rate_limit` is on, per `second`, `minute`, `hour` or `day`, such as `5/second`."),
			option.Int("log_burst").Key(rateLimit).Sub("burst").Min(0).Default(option.Of(5)).Doc("How many packets the firewall logs in a burst before `log_rate` applies."),
		}),
		ofNode: slices.Concat(option.Rows{nodeRow, guestRow, vnetRow, enabled(true)}, shared, option.Rows{
			logLevelForward,
			object.On("smurf_filter").Key("nosmurfs").Doc("Whether to drop packets whose source is a broadcast address (smurf attacks)."),
			logLevel("smurf_log_level").Doc("The log level for packets that `smurf_filter` drops."),
			option.Bool("tcp_flags_filter").Key("tcpflags").Doc("Whether to drop packets with an invalid combination of TCP flags."),
			logLevel("tcp_flags_log_level").Doc("The log level for packets that `tcp_flags_filter` drops."),
			option.Bool("nftables").Doc("Whether to use the nftables firewall instead of the iptables one."),
			option.Bool("syn_flood_protection").Key("protection_synflood").
				Doc("Whether to limit the rate of new TCP connections from each source address. `syn_flood_rate` and `syn_flood_burst` set the limit."),
			option.Int("syn_flood_rate").Key("protection_synflood_rate").Min(1).Default(option.Of(200)).
				Doc("How many new TCP connections per second `syn_flood_protection` allows from one address."),
			option.Int("syn_flood_burst").Key("protection_synflood_burst").Min(1).Default(option.Of(1000)).
				Doc("How many new TCP connections `syn_flood_protection` allows from one address in a burst, before `syn_flood_rate` applies."),
			option.Int("conntrack_max").Key("nf_conntrack_max").Min(32768).Default(option.Of(262144)).Doc("The maximum number of connections that the node tracks."),
			option.Int("conntrack_established_timeout").Key("nf_conntrack_tcp_timeout_established").Min(7875).Default(option.Of(432000)).
				Doc("How many seconds the node keeps tracking an established TCP connection that is idle."),
			option.Int("conntrack_syn_timeout").Key("nf_conntrack_tcp_timeout_syn_recv").Range(30, 60).Default(option.Of(60)).
				Doc("How many seconds the node keeps tracking a half-open TCP connection."),
			option.Bool("conntrack_allow_invalid").Key("nf_conntrack_allow_invalid").Doc("Whether to allow packets that connection tracking marks as invalid."),
			option.Set("conntrack_helpers", option.Enum("", "amanda", "ftp", "irc", "netbios-ns", "pptp", "sane", "sip", "snmp", "tftp")).Key("nf_conntrack_helpers").
				Doc("The connection tracking helpers to enable. A helper recognises the related connections of its protocol, such as FTP's data connections."),
			option.Bool("log_conntrack").Key("log_nf_conntrack").Doc("Whether to log connection tracking events."),
		}),
		ofGuest: slices.Concat(option.Rows{nodeRow, guestRow, vnetRow, enabled(false)}, policies, shared, option.Rows{
			object.Explicit("dhcp").Doc("Whether to allow the guest's DHCP traffic. If this is not set, Proxmox shows the option as off, but allows DHCP all the same."),
			option.Bool("router_advertisement").Key("radv").Doc("Whether the guest may send IPv6 router advertisements."),
			object.On("mac_filter").Key("macfilter").Doc("Whether to drop packets that the guest sends from a MAC address other than its NIC's."),
			option.Bool("ip_filter").Key("ipfilter").Doc("Whether to drop packets that the guest sends from an IP address that is not its own. " +
				"Proxmox counts only a NIC's IPv6 link-local address and a container's static addresses as the guest's own. " +
				"To allow others on a NIC, list them in an IP set of the guest that is named after the NIC, such as `ipfilter-net0`."),
		}),
		ofVnet: {nodeRow, guestRow, vnetRow, enabled(false), policyForward, logLevelForward},
	}
)

// allOptions returns each option once, saying which levels have it.
func allOptions() option.Rows {
	all := option.Rows{nodeRow, guestRow, vnetRow}
	for _, at := range levels {
		for _, row := range optionsAt[at] {
			if all.Find(row.Name) != nil {
				continue
			}
			var having []string
			for _, other := range levels {
				if optionsAt[other].Find(row.Name) != nil {
					having = append(having, strings.Replace("a "+string(other), "a cluster", "the cluster", 1))
				}
			}
			described := *row
			if len(having) < len(levels) {
				described.Spec.Doc += fmt.Sprintf(" Only for %s.", option.Enumerate(having, "or"))
			} else {
				described.Spec.Doc, described.Spec.Default = row.Spec.Doc+" The default is `true` for a node, and `false` for the cluster, a guest or a vnet.", option.Null()
			}
			all = append(all, &described)
		}
	}
	return append(all, overwriteOptions)
}

var overwriteOptions = object.Explicit("overwrite").Input().
	Doc("Whether the provider may overwrite options that someone has already set, when it creates this resource. " +
		"You do not need this for a guest that the same configuration manages.")

const levelForm = "cluster, node/NAME, guest/ID or vnet/NAME"

// Options is the settings of one firewall.
var Options = &object.Resource{
	Name: oneOptions.name, Noun: string(optionsKind), Identity: scoped(levelForm, "node", "vm_id", "vnet"), Singleton: true, List: listOptions, Store: settings{},
	Peers: object.Peers{Types: []string{"firewall_options", "cluster_firewall", "node_firewall"}, ID: peerScope},
	Doc: "The options of one firewall. Set `node`, `vm_id` or `vnet` for the firewall of a node, a guest or a vnet, or none of them for the cluster's. " +
		"Destroying the resource resets the options that it manages to their defaults.",
	Rows:    allOptions(),
	RowsFor: func(v option.Value) option.Rows { return append(slices.Clip(optionsAt[levelOf(v)]), overwriteOptions) },
	Guest:   object.InGuest, Ref: refTo(optionsKind), Taken: optionsTaken, IfTaken: oneOptions.ifTaken,
	Review: review(optionsKind, oneOptions.reviewCreation),
}

type settings struct{}

func (settings) endpoint(ctx context.Context, c *object.Cluster, v option.Value) (object.Endpoint, error) {
	path, err := pathOf(ctx, c, v)
	return object.Endpoint{Path: path, Name: "options"}, err
}

func (s settings) Read(ctx context.Context, c *object.Cluster, v option.Value) (option.Config, error) {
	endpoint, err := s.endpoint(ctx, c, v)
	if err != nil {
		return nil, err
	}
	return endpoint.Read(ctx, c, v)
}

func (s settings) Create(ctx context.Context, c *object.Cluster, edit object.Edit) (option.Config, error) {
	return nil, s.Update(ctx, c, edit)
}

func (s settings) Update(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	endpoint, err := s.endpoint(ctx, c, edit.Object)
	if err != nil {
		return err
	}
	// PVE demands the switch beside a rate or a burst. Alone and on, it is the default.
	switch limit := edit.Want.Props(rateLimit); {
	case edit.Want[rateLimit] == edit.Have[rateLimit]:
	case len(limit) == 1 && limit.Get("enable", "") == "1":
		delete(edit.Want, rateLimit)
	case len(limit) > 0 && limit.Get("enable", "") == "":
		edit.Want[rateLimit] = limit.With("1", "enable").String()
	}
	return guarded(ctx, c, optionsKind, edit.Object, parts{refOf(optionsKind, edit.Object): {edit.Want}}, func(stateSafety) error {
		return interlockOf(c, edit.Object).writeOptions(ctx, c, endpoint, edit)
	})
}

func (s settings) Delete(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	return s.Update(ctx, c, edit)
}
