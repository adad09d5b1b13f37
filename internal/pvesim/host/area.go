// Package host simulates each node's own settings.
package host

import (
	"maps"
	"strconv"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// Area is this part of the API.
var Area = core.Area{Routes: configRoutes}

func configRoutes(rt *core.Router) {
	params := api.Schema{"acme": api.String(), "description": api.String(), "delete": api.String().List(api.ConfigID), "digest": api.Digest()}
	for i := range 6 {
		params["acmedomain"+strconv.Itoa(i)] = api.String()
	}
	rt.Get("/nodes/{node}/config", core.Need("/", "Sys.Audit"), nil, func(r *core.Request) (any, error) {
		return params.JSON(r.FindNode(r.Node).Config), nil
	})
	rt.Put("/nodes/{node}/config", core.Need("/", "Sys.Modify"), params, func(r *core.Request) (any, error) {
		config := r.FindNode(r.Node).Config
		maps.Copy(config, r.Params)
		for _, key := range append(r.Params.List("delete"), "node", "delete", "digest") {
			delete(config, key)
		}
		return nil, nil
	})
}
