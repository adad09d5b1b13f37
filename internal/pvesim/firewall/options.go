package firewall

import (
	"maps"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/section"
)

var (
	policy   = api.Enum("ACCEPT", "REJECT", "DROP")
	logLevel = api.Enum(logLevels...)

	clusterOptions = api.Schema{
		"enable": api.Int().Min(0), "ebtables": api.Bool(),
		"policy_in": policy, "policy_out": policy, "policy_forward": api.Enum("ACCEPT", "DROP"),
		"log_ratelimit": api.String().Props(api.Schema{
			"enable": api.Bool().DefaultKey().Required(),
			"rate":   api.String().Pattern(`[1-9][0-9]*/(second|minute|hour|day)`),
			"burst":  api.Int().Min(0),
		}),
	}

	nodeOptions = section.Declare(api.Schema{
		"log_level_in": logLevel, "log_level_out": logLevel, "log_level_forward": logLevel,
		"tcp_flags_log_level": logLevel, "smurf_log_level": logLevel,
		"protection_synflood_rate": api.Int(), "protection_synflood_burst": api.Int(),

		"nf_conntrack_max":                     api.Int().Min(32768),
		"nf_conntrack_tcp_timeout_established": api.Int().Min(7875),
		"nf_conntrack_tcp_timeout_syn_recv":    api.Int().Range(30, 60),
		"nf_conntrack_helpers": api.String().List(func(helper string) error {
			if !conntrackHelpers.has(helper) {
				return api.FailAt("Firewall.pm", 1167, "unknown helper "+helper)
			}
			return nil
		}),
	}, api.Bool(), "enable nosmurfs tcpflags ndp nf_conntrack_allow_invalid protection_synflood log_nf_conntrack nftables")

	vnetOptions = api.Schema{"enable": api.Bool(), "policy_forward": api.Enum("ACCEPT", "DROP"), "log_level_forward": logLevel}

	guestOptions = section.Declare(api.Schema{
		"policy_in": policy, "policy_out": policy, "log_level_in": logLevel, "log_level_out": logLevel,
	}, api.Bool(), "enable macfilter dhcp ndp radv ipfilter")
)

func (l level) optionRoutes(rt *core.Router) {
	rt.Get(l.path+"/options", l.audit, nil, l.reading(func(c *call) (any, error) { return c.options(), nil }))
	rt.Put(l.path+"/options", l.modify, l.options.With(editParams), l.writing(setOptions))
}

func (c *call) options() api.Object {
	object := c.level.options.JSON(c.local.options)
	stamp(object)
	return object
}

func setOptions(c *call) error {
	if err := c.checkDigest(c.options()); err != nil {
		return err
	}
	options := maps.Clone(c.local.options)
	for _, name := range c.Params.List("delete") {
		if _, known := c.level.options[name]; !known {
			return api.BadParamf("delete", "no such option '%s'", name)
		}
		delete(options, name)
	}
	for name := range c.level.options {
		if c.Params.Has(name) {
			options[name] = c.Params[name]
		}
	}
	maps.DeleteFunc(options, func(_, value string) bool { return value == "" })
	c.local.options = options
	return nil
}
