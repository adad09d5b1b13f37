// Package metric simulates metric servers. It sends them nothing.
package metric

import (
	"fmt"
	"slices"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/section"
)

// Area is this part of the API.
var Area = core.Area{Routes: routes}

type state struct {
	servers section.File
	tokens  map[string]string
}

func stateOf(c *core.Cluster) *state {
	st := core.State[state](c)
	if st.servers == nil {
		st.servers, st.tokens = section.File{}, map[string]string{}
	}
	return st
}

// Token returns the token of an InfluxDB server.
func Token(c *core.Cluster, id string) string { return stateOf(c).tokens[id] }

func table(version core.Version) section.Table {
	const label = `[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?`
	t := section.Table{
		Props: section.Declare(api.Schema{
			"server": api.String().Format(api.Address).Required(), "port": api.Int().Range(1, 65536).Required(),
			"disable": api.Bool(), "mtu": api.Int().Range(512, 65536), "timeout": api.Int().Min(0), "proto": api.Enum("udp", "tcp"),
			"path":          api.String().Format(api.Matching(`(`+label+`\.)*`+label, "value does not look like a valid graphite path")),
			"influxdbproto": api.Enum("udp", "http", "https"), "max-body-size": api.Int().Min(1), "verify-certificate": api.Bool(),
		}, api.String(), "organization bucket token api-path-prefix"),
		Types: map[string]section.Options{
			"graphite": section.Takes("server* port disable mtu timeout proto path"),
			"influxdb": section.Takes("server* port* disable mtu timeout influxdbproto organization bucket token api-path-prefix max-body-size verify-certificate"),
		},
	}
	if version >= core.PVE9 {
		t.Props = t.Props.With(api.Schema{
			"otel-protocol": api.Enum("http", "https"), "otel-path": api.String(), "otel-timeout": api.Int().Range(1, 10), "otel-verify-ssl": api.Bool(),
			"otel-max-body-size": api.Int().Min(1024), "otel-compression": api.Enum("none", "gzip"),
			"otel-headers": api.String().MaxLen(1024), "otel-resource-attributes": api.String().MaxLen(1024),
		})
		t.Types["opentelemetry"] = section.Takes("server* port disable otel-protocol otel-path otel-timeout otel-verify-ssl otel-max-body-size otel-compression otel-headers otel-resource-attributes")
	}
	return t
}

func routes(rt *core.Router) {
	const path = "/cluster/metrics/server"
	t, key := table(rt.Version), api.Schema{"id": api.String().Format(api.ConfigID)}
	audit, modify := core.Need("/", "Sys.Audit"), core.Need("/", "Sys.Modify")
	write := func(change func(r *core.Request, st *state, id string) error) core.Handler {
		return func(r *core.Request) (any, error) {
			return nil, r.WithClusterLock("file-status_cfg", func() error { return change(r, stateOf(r.Cluster), r.Params.Take("id")) })
		}
	}
	rt.Get(path, audit, nil, func(r *core.Request) (any, error) {
		servers, rows := stateOf(r.Cluster).servers, []api.Object{}
		for _, id := range servers.IDs() {
			s := servers[id]
			rows = append(rows, api.Object{"id": id, "type": s["type"], "server": s["server"], "port": s.Int("port"), "disable": s.Int("disable")})
		}
		return rows, nil
	})
	rt.Get(path+"/{id}", audit, key, func(r *core.Request) (any, error) {
		if server := stateOf(r.Cluster).servers[r.Params["id"]]; server != nil {
			return t.Props.JSON(server), nil
		}
		return nil, api.Failf("status server entry '%s' does not exist", r.Params["id"])
	})
	rt.Post(path+"/{id}", modify, t.Props.With(key, api.Schema{"type": t.TypeProp().Required()}), write(func(r *core.Request, st *state, id string) error {
		if st.servers[id] != nil {
			return api.Failf("Metric server '%s' already exists", id)
		}
		kind, token := r.Params.Take("type"), r.Params.Take("token")
		server, err := t.New(kind, r.Params)
		if err == nil {
			err = testConnection(server)
		}
		if err == nil {
			st.servers[id], st.tokens[id] = t.Stored(server), token
		}
		return err
	}))
	update := t.Props.With(key, api.Schema{"digest": api.Digest(), "delete": api.String().List(api.ConfigID).MaxLen(4096)})
	rt.Put(path+"/{id}", modify, update, write(func(r *core.Request, st *state, id string) error { return st.update(t, id, r.Params) }))
	rt.Delete(path+"/{id}", modify, key, write(func(_ *core.Request, st *state, id string) error {
		if st.servers[id] == nil {
			return api.FailAt("API2/Cluster/MetricServer.pm", 295, "cannot lookup undefined type!")
		}
		delete(st.servers, id)
		delete(st.tokens, id)
		return nil
	}))
}

// update stores the token before it tests the connection, as PVE does.
func (st *state) update(t section.Table, id string, params api.Params) error {
	if err := core.CheckDigest(params.Take("digest"), st.servers.Digest()); err != nil {
		return err
	}
	if st.servers[id] == nil {
		return api.Failf("no such server '%s'", id)
	}
	removed, token := api.SplitList(params.Take("delete")), params.Take("token")
	server, err := t.Edit(st.servers[id], params, removed)
	if err != nil {
		return err
	}
	if token != "" || slices.Contains(removed, "token") {
		st.tokens[id] = token
	}
	if err := testConnection(server); err != nil {
		return err
	}
	st.servers[id] = t.Stored(server)
	return nil
}

func testConnection(server api.Params) error {
	refused := fmt.Sprintf("500 Can't connect to %s:%s (Connection refused)", server["server"], server["port"])
	switch {
	case server["port"] != core.ClosedPort:
	case server["type"] == "opentelemetry":
		return api.FailAt("Status/OpenTelemetry.pm", 707, "Connection test failed: "+refused)
	case server.Bool("disable"):
	case server["proto"] == "tcp":
		return api.Failf("couldn't create carbon socket [%s]:%s - Connection refused", server["server"], server["port"])
	case server.Or("influxdbproto", "udp") != "udp":
		return api.Failf("%s", refused)
	}
	return nil
}
