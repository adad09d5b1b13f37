package host

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/certificate"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/nodes"
)

const acmeDomainSlots = 6

var (
	acmeDomain = api.Matching(`(?i)[a-z0-9][a-z0-9_-]*(\.[a-z0-9][a-z0-9_-]*)+`, "value '%s' does not look like a valid domain name!")
	acmeKeys   = api.Schema{"account": api.String().Format(api.ConfigID), "domains": api.String().List(acmeDomain)}
	domainKeys = api.Schema{
		"domain": api.String().Format(acmeDomain).DefaultKey().Required(), "plugin": api.String().Format(api.ConfigID),
		"alias": api.String().Format(api.Matching(`(?i)[a-z0-9_][a-z0-9_-]*(\.[a-z0-9_][a-z0-9_-]*)+`, "value '%s' does not look like a valid alias name!")),
	}
)

func configRoutes(rt *core.Router) {
	keys := api.Schema{
		"acme": api.String().Props(acmeKeys), "description": api.String().MaxLen(64 << 10),
		"ballooning-target": api.Int().Range(0, 100), "startall-onboot-delay": api.Int().Range(0, 300),
		"wakeonlan": api.String().Props(api.Schema{
			"mac": api.String().Format(api.MACAddress).DefaultKey().Required(), "bind-interface": api.String().Format(api.Iface), "broadcast-address": api.String().Format(api.IPv4),
		}),
	}
	if rt.Version >= core.PVE9 {
		keys["location"] = nodes.Location
	}
	for i := range acmeDomainSlots {
		keys["acmedomain"+strconv.Itoa(i)] = api.String().Props(domainKeys)
	}
	const path = "/nodes/{node}/config"
	rt.Get(path, core.Need("/", "Sys.Audit"), api.Schema{"property": api.Enum(slices.Sorted(maps.Keys(keys))...)}, func(r *core.Request) (any, error) {
		config := api.Params{}
		maps.Copy(config, r.FindNode(r.Node).Config)
		if digest := digestOf(config); digest != "" {
			config["digest"], config["description"] = digest, config.Or("description", "")
		}
		maps.DeleteFunc(config, func(key, _ string) bool { return key != r.Params.Or("property", key) })
		return config, nil
	})
	rt.Put(path, core.Need("/", "Sys.Modify"), keys.With(api.Schema{"delete": api.String().List(api.ConfigID), "digest": api.String().MaxLen(40)}), writeConfig)
}

// digestOf returns "" for an empty file, which any digest matches.
func digestOf(config api.Params) string {
	if len(config) == 0 {
		return ""
	}
	return core.Digest(fmt.Sprintf("%q", config))
}

func writeConfig(r *core.Request) (any, error) {
	node := r.FindNode(r.Node)
	if digest := digestOf(node.Config); digest != "" {
		if err := core.CheckDigest(r.Params["digest"], digest); err != nil {
			return nil, err
		}
	}
	config := maps.Clone(node.Config)
	maps.Copy(config, r.Params)
	for _, key := range append(r.Params.List("delete"), "node", "delete", "digest") {
		delete(config, key)
	}
	if description := strings.TrimRight(config.Take("description"), "\n"); description != "" {
		config["description"] = description + "\n"
	}
	if _, err := certificate.OrderOf(r.Cluster, config); err != nil {
		return nil, err
	}
	if !r.Quorate() {
		return nil, api.Failf("unable to open file '/etc/pve/nodes/%s/config.tmp.1' - Permission denied", r.Node)
	}
	node.Config = config
	return nil, nil
}
