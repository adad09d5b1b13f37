// Package ceph simulates the pools of a healthy Ceph cluster that every node is part of. It has the CRUSH rules replicated_rule and replicated_ssd.
package ceph

import (
	"maps"
	"slices"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

const base = "/nodes/{node}/ceph"

// Area is this part of the API.
var Area = core.Area{Routes: func(rt *core.Router) {
	mayRead, mayModify := core.NeedAny("/", "Sys.Audit", "Datastore.Audit"), core.Need("/", "Sys.Modify")
	rt.Get(base+"/status", mayRead, nil, status)
	rt.Get("/cluster/ceph/status", mayRead, nil, status)
	rt.Get(base+"/rules", mayRead, nil, listRules)
	rt.Get(base+"/pool", mayRead, nil, listPools)
	rt.Get(base+"/pool/{name}/status", mayRead, api.Schema{"verbose": api.Bool()}, poolStatus)
	rt.Post(base+"/pool", mayModify, settings.With(api.Schema{"add_storages": api.Bool(), "erasure-coding": api.String().Props(erasureCoding)}), createPool)
	rt.Put(base+"/pool/{name}", mayModify, settings, updatePool)
	rt.Delete(base+"/pool/{name}", mayModify, api.Schema{"force": api.Bool(), "remove_storages": api.Bool(), "remove_ecprofile": api.Bool()}, destroyPool)
}}

var (
	copies = api.Int().Range(1, 7)

	settings = api.Schema{
		"name": api.String().Pattern(`[^:/\s]+`).Required(), "size": copies, "min_size": copies,
		"pg_num": api.Int().Range(1, 32768), "pg_num_min": api.Int().Max(32768), "pg_autoscale_mode": api.Enum("on", "off", "warn"),
		"crush_rule": api.String(), "application": api.Enum("rbd", "cephfs", "rgw"),
		"target_size": api.String().Pattern(`(\d+(\.\d+)?)([KMGT])?`), "target_size_ratio": api.Number(),
	}
	erasureCoding = api.Schema{
		"k": api.Int().Min(2).Required(), "m": api.Int().Min(1).Required(), "failure-domain": api.String(), "device-class": api.String(), "profile": api.String(),
	}
)

var replicatedRules = []string{"replicated_rule", "replicated_ssd"}

// state is Ceph's own, so it does not go stale with a node's copy of the cluster's files.
type state struct {
	pools map[string]*pool
	// profiles has the k and m of each erasure code profile.
	profiles map[string][2]int
	lastID   int
}

func (*state) KeptOnNodes() {}

func stateOf(c *core.Cluster) *state {
	st := core.State[state](c)
	if st.pools == nil {
		st.pools, st.profiles = map[string]*pool{}, map[string][2]int{"default": {2, 2}}
		st.add(".mgr", 1, "").application = "mgr"
	}
	return st
}

func (st *state) sortedPools() []*pool {
	return slices.SortedFunc(maps.Values(st.pools), func(a, b *pool) int { return a.id - b.id })
}

// rules has one more for each erasure-coded pool.
func (st *state) rules() []string {
	rules := slices.Clone(replicatedRules)
	for _, p := range st.sortedPools() {
		if p.profile != "" {
			rules = append(rules, p.name)
		}
	}
	return rules
}

func listRules(r *core.Request) (any, error) {
	var rows []api.Object
	for _, name := range stateOf(r.Cluster).rules() {
		rows = append(rows, api.Object{"name": name})
	}
	return rows, nil
}

// status has a monitor on each node.
func status(r *core.Request) (any, error) {
	quorum, health, checks := []string{}, "HEALTH_OK", api.Object{}
	for _, node := range r.Nodes {
		if node.Online {
			quorum = append(quorum, node.Name)
		} else {
			health, checks["MON_DOWN"] = "HEALTH_WARN", api.Object{"severity": "HEALTH_WARN", "muted": false}
		}
	}
	return api.Object{"fsid": "00000000-0000-4000-8000-00000000ce9f", "quorum_names": quorum, "health": api.Object{"status": health, "checks": checks, "mutes": []any{}}}, nil
}
