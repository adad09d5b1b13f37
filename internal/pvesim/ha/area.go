// Package ha simulates /cluster/ha and a manager that acts on it after a delay.
package ha

import (
	"fmt"
	"maps"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// Area is /cluster/ha.
var Area = core.Area{
	Routes: func(rt *core.Router) {
		resourceRoutes(rt)
		groupRoutes(rt)
		statusRoutes(rt)
		if rt.Version >= core.PVE9 {
			ruleRoutes(rt)
		}
	},
	Setup: setup,
}

var (
	mayRead  = core.Need("/", "Sys.Audit")
	mayWrite = core.Need("/", "Sys.Console")

	comment    = api.String().MaxLen(4096)
	nodeList   = api.String().List(api.Matching(`[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?(:\d+)?`, "value does not look like a valid ha node"))
	editParams = api.Schema{"delete": api.String().List(api.ConfigID).MaxLen(4096), "digest": api.Digest()}
)

// locked runs a change under the HA lock. A failure gets the prefix.
func locked(r *core.Request, prefix string, change func(s *stack) error) (any, error) {
	if err := r.WithClusterLock("domain-ha", func() error { return change(stackOf(r.Cluster)) }); err != nil {
		return nil, api.Failf("%s: %v", prefix, err)
	}
	return nil, nil
}

// digestOf stands for the digest of a file with these sections.
func digestOf[K comparable](sections map[K]api.Params) string {
	return core.Digest(fmt.Sprint(sections))
}

// merged returns a section's options after a request. It knows the options of
// schema, of which those that are required cannot be deleted.
func merged(current, params api.Params, schema api.Schema) (api.Params, error) {
	options := api.Params{}
	maps.Copy(options, current)
	for name := range schema {
		if value, sent := params[name]; strings.ContainsAny(value, "\r\n") {
			return nil, api.Failf("property contains a line feed")
		} else if sent {
			options[name] = strings.TrimSpace(value)
		}
	}
	for _, name := range params.List("delete") {
		if prop, known := schema[name]; !known {
			return nil, api.Failf("no such option '%s'", name)
		} else if prop.IsRequired() {
			return nil, api.Failf("unable to delete required option '%s'", name)
		}
		delete(options, name)
	}
	maps.DeleteFunc(options, func(name, value string) bool { return value == "" && !schema[name].IsRequired() })
	return options, nil
}
