package nodes

import (
	"maps"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

const (
	usualMACPrefix = "BC:24:11"

	tagPattern   = `(?i:[a-z0-9_][a-z0-9_+.-]*)`
	tagList      = tagPattern + `(;` + tagPattern + `)*`
	colorPattern = tagPattern + `(:[0-9a-fA-F]{6}){1,2}`
)

var (
	rate      = api.Number().Min(0)
	transport = api.Schema{"type": api.Enum("secure", "insecure").DefaultKey().Required(), "network": api.String().Format(api.CIDR)}

	// Location declares where the cluster or a node is.
	Location = api.String().Props(api.Schema{
		"name": api.String().MaxLen(128), "latitude": api.Number().Range(-90, 90).Required(), "longitude": api.Number().Range(-180, 180).Required(),
	})

	// optionGroups are the options that are written as property strings and read as objects.
	optionGroups = map[string]api.Schema{
		"crs": {
			"ha": api.Enum("basic", "static", "dynamic"), "ha-rebalance-on-start": api.Bool(), "ha-auto-rebalance": api.Bool(),
			"ha-auto-rebalance-hold-duration": rate.Requires("ha-auto-rebalance"),
			"ha-auto-rebalance-margin":        rate.Max(100).Requires("ha-auto-rebalance"),
			"ha-auto-rebalance-threshold":     rate.Max(100).Requires("ha-auto-rebalance"),
			"ha-auto-rebalance-method":        api.Enum("bruteforce", "topsis").Requires("ha-auto-rebalance"),
		},
		"ha":          {"shutdown_policy": api.Enum("freeze", "failover", "conditional", "migrate").Required()},
		"migration":   transport,
		"replication": transport,
		"next-id":     {"lower": api.Int(), "upper": api.Int()},
		"notify": {
			"fencing": api.Enum("always", "never"), "package-updates": api.Enum("auto", "always", "never"), "replication": api.Enum("always", "never"),
			"target-fencing": api.String(), "target-package-updates": api.String(), "target-replication": api.String(),
		},
		"tag-style": {
			"case-sensitive": api.Bool(), "color-map": api.String().Pattern(colorPattern + `(;` + colorPattern + `)*`),
			"ordering": api.Enum("config", "alphabetical"), "shape": api.Enum("full", "circle", "dense", "none"),
		},
		"u2f":             {"appid": api.String(), "origin": api.String()},
		"user-tag-access": {"user-allow": api.Enum("none", "list", "existing", "free"), "user-allow-list": api.String().Pattern(tagList)},
		"webauthn":        {"allow-subdomains": api.Bool(), "id": api.String(), "origin": api.String(), "rp": api.String()},
	}

	plainOptions = api.Schema{
		"bwlimit":      api.String().Props(api.Schema{"clone": rate, "default": rate, "migration": rate, "move": rate, "restore": rate}),
		"consent-text": api.String().MaxLen(64 << 10), "description": api.String().MaxLen(64 << 10),
		"console": api.Enum("applet", "vv", "html5", "xtermjs"), "fencing": api.Enum("watchdog", "hardware", "both"),
		"email_from": api.String().Format(api.OrEmpty(api.Email)), "http_proxy": api.String().Pattern(`http://.*`),
		"keyboard":    api.Enum(strings.Fields("de de-ch da en-gb en-us es fi fr fr-be fr-ca fr-ch hu is it ja lt mk nl no pl pt pt-br sv sl tr")...),
		"language":    api.Enum(strings.Fields("ar ca da de en es eu fa fr hr he it ja ka kr nb nl nn pl pt_BR ru sl sv tr ukr zh_CN zh_TW")...),
		"location":    Location,
		"mac_prefix":  api.String().Format(api.Matching(`(?i)[a-f0-9][02468ace](:[a-f0-9]{2}){0,2}(:[a-f0-9]?)?`, "value is not a valid unicast MAC address prefix")),
		"max_workers": api.Int().Min(1), "migration_unsecure": api.Bool(), "registered-tags": api.String().Pattern(tagList),
	}
)

func optionRoutes(rt *core.Router) {
	params := plainOptions.With(api.Schema{"delete": api.String().List(api.ConfigID)})
	for name, keys := range optionGroups {
		params[name] = api.String().Props(keys)
	}
	if rt.Version == core.PVE8 {
		delete(params, "location")
		delete(params, "replication")
		params["crs"] = api.String().Props(api.Schema{"ha": api.Enum("basic", "static"), "ha-rebalance-on-start": api.Bool()})
	}
	rt.Get("/cluster/options", core.Anyone, nil, readOptions)
	rt.Put("/cluster/options", core.Need("/", "Sys.Modify"), params, func(r *core.Request) (any, error) {
		return nil, r.WithClusterLock("file-datacenter_cfg", func() error { return writeOptions(r) })
	})
}

func optionGroup(options api.Params, name string) api.Params {
	// What is stored has passed validation.
	keys, _ := optionGroups[name].Parse(options[name])
	return keys
}

func idRange(options api.Params) (lower, upper int) {
	bounds := optionGroup(options, "next-id")
	return bounds.IntOr("lower", 100), bounds.IntOr("upper", 1_000_000)
}

func writeOptions(r *core.Request) error {
	options := maps.Clone(r.Datacenter)
	deleted := api.SplitList(r.Params.Take("delete"))
	maps.Copy(options, r.Params)
	maps.DeleteFunc(options, func(name, value string) bool { return value == "" || slices.Contains(deleted, name) })
	if lower, upper := idRange(options); lower > upper {
		return api.Failf("lower (%d) <= upper (%d) boundary rule broken", lower, upper)
	}
	if options["console"] == "applet" {
		options["console"] = "html5"
	}
	if strings.EqualFold(options["mac_prefix"], usualMACPrefix) {
		delete(options, "mac_prefix")
	}
	if options.Has("migration_unsecure") && !options.Has("migration") {
		options["migration"] = map[string]string{"0": "secure", "1": "insecure"}[options.Take("migration_unsecure")]
	}
	if options.Has("description") {
		options["description"] = strings.TrimRight(options["description"], "\n") + "\n"
	}
	r.Datacenter = options
	return nil
}

func readOptions(r *core.Request) (any, error) {
	reply := api.Schema{"migration_unsecure": api.Bool()}.JSON(r.Datacenter)
	reply["description"], reply["mac_prefix"] = r.Datacenter["description"], r.Datacenter.Or("mac_prefix", usualMACPrefix)
	for name := range r.Datacenter {
		if optionGroups[name] == nil {
			continue
		}
		keys := optionGroup(r.Datacenter, name)
		// PVE leaves the numbers of a property string as text, but not its booleans.
		group := optionGroups[name].JSON(keys)
		for key, value := range keys {
			if key == "user-allow-list" {
				group[key] = keys.List(key)
			} else if optionGroups[name][key].Kind() != api.KindBoolean {
				group[key] = value
			}
		}
		reply[name] = group
	}
	if r.Datacenter.Has("registered-tags") {
		reply["registered-tags"] = r.Datacenter.List("registered-tags")
	}
	if !r.Can("/", "Sys.Audit") {
		maps.DeleteFunc(reply, func(name string, _ any) bool { return name != "console" && name != "tag-style" })
	}
	reply["allowed-tags"] = allowedTags(r)
	return reply, nil
}

func allowedTags(r *core.Request) []string {
	policy, registered := optionGroup(r.Datacenter, "user-tag-access"), r.Datacenter.List("registered-tags")
	privileged, mode := r.Can("/", "Sys.Modify"), policy.Or("user-allow", "free")
	tags := append([]string{}, registered...)
	if privileged || mode != "none" {
		tags = append(tags, policy.List("user-allow-list")...)
	}
	for _, g := range r.Guests {
		if privileged || (mode == "free" || mode == "existing") && r.Can(core.GuestPath(g.ID), "VM.Audit") {
			tags = append(tags, g.Config.List("tags")...)
		}
	}
	tags = slices.DeleteFunc(tags, func(tag string) bool { return !privileged && slices.Contains(registered, tag) })
	slices.Sort(tags)
	return slices.Compact(tags)
}
