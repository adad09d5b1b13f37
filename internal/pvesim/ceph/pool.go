package ceph

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

type pool struct {
	id                int
	name, application string
	// profile is that of an erasure-coded pool.
	profile string
	// values are under the names of `ceph osd pool get`. pg_num is the number that the pool is to have.
	values api.Params
	// groups is the number that it has until then.
	groups string
	until  time.Time
}

// splitTime is how long a pool with volumes takes to get to a new number of placement groups.
const splitTime = time.Hour

// add makes a pool as Ceph does. One of that name that exists is no error.
func (st *state) add(name string, groups int, profile string) *pool {
	if st.pools[name] != nil {
		return st.pools[name]
	}
	st.lastID++
	p := &pool{id: st.lastID, name: name, profile: profile, values: api.Params{
		"size": "3", "min_size": "2", "pg_num": strconv.Itoa(groups), "crush_rule": replicatedRules[0], "pg_autoscale_mode": "on",
	}}
	if chunks, isCoded := st.profiles[profile]; isCoded {
		k, m := chunks[0], chunks[1]
		p.values["size"], p.values["min_size"], p.values["crush_rule"] = strconv.Itoa(k+m), strconv.Itoa(k+min(1, m-1)), name
	}
	st.pools[name] = p
	return p
}

func findPool(c *core.Cluster, name string) (*pool, error) {
	if p := stateOf(c).pools[name]; p != nil {
		return p, nil
	}
	return nil, api.Failf("error with 'osd pool get': mon_cmd failed - unrecognized pool '%s'", name)
}

// current returns the values as Ceph reports them.
func (p *pool) current() api.Params {
	values := maps.Clone(p.values)
	if time.Now().Before(p.until) {
		values["pg_num"] = p.groups
	}
	return values
}

func (p *pool) isBelow(s *core.Storage) bool {
	return s.Type == "rbd" && (s.Options.Or("pool", "rbd") == p.name || s.Options["data-pool"] == p.name)
}

func (p *pool) holds(v *core.Volume) bool {
	return p.isBelow(v.Storage) && !v.Storage.Options.Has("monhost")
}

// statistics counts three objects for each image, and one for each 4 MiB of its data.
func (p *pool) statistics(c *core.Cluster) api.Object {
	var objects, stored int64
	for _, v := range c.AllVolumes() {
		if p.holds(v) {
			objects, stored = objects+3+v.Used()/(4*api.MiB), stored+v.Used()
		}
	}
	return api.Object{"objects": objects, "stored": stored, "bytes_used": stored * int64(p.values.Int("size")), "percent_used": 0}
}

func (p *pool) describe() api.Object {
	values := p.current()
	row := api.Object{
		"size": values.Int("size"), "min_size": values.Int("min_size"), "pg_num": values.Int("pg_num"), "pg_autoscale_mode": values["pg_autoscale_mode"],
		"pg_num_min": nil, "target_size": nil, "target_size_ratio": nil,
	}
	for key, name := range map[string]string{"pg_num_min": "pg_num_min", "target_size": "target_size_bytes", "target_size_ratio": "target_size_ratio"} {
		if values.Has(name) {
			row[key] = values.Float(name)
		}
	}
	return row
}

func (p *pool) autoscaleStatus() api.Object {
	return api.Object{"pool_id": p.id, "pool_name": p.name, "pg_num_target": p.values.Int("pg_num"), "pg_num_final": p.values.Int("pg_num"), "would_adjust": false}
}

func listPools(r *core.Request) (any, error) {
	st, rows := stateOf(r.Cluster), []api.Object{}
	for _, p := range st.sortedPools() {
		row, rule, applications := p.describe(), p.values["crush_rule"], api.Object{}
		if p.application != "" {
			applications[p.application] = api.Object{}
		}
		maps.Copy(row, api.Object{
			"pool": p.id, "pool_name": p.name, "type": "replicated", "crush_rule": slices.Index(st.rules(), rule), "crush_rule_name": rule, "application_metadata": applications,
			"autoscale_status": p.autoscaleStatus(), "pg_num_final": p.values.Int("pg_num"), "bytes_used": p.statistics(r.Cluster)["bytes_used"], "percent_used": 0,
		})
		if p.profile != "" {
			row["type"] = "erasure"
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func poolStatus(r *core.Request) (any, error) {
	p, err := findPool(r.Cluster, r.Params["name"])
	if err != nil {
		return nil, err
	}
	row := p.describe()
	row["id"], row["name"], row["crush_rule"], row["pgp_num"], row["hashpspool"], row["use_gmt_hitset"] = p.id, p.name, p.values["crush_rule"], row["pg_num"], true, true
	for flag := range strings.FieldsSeq("noscrub nodeep-scrub nodelete nopgchange nosizechange write_fadvise_dontneed fast_read") {
		row[flag] = false
	}
	if r.Params.Bool("verbose") {
		row["statistics"], row["autoscale_status"], row["application_list"] = p.statistics(r.Cluster), p.autoscaleStatus(), strings.Fields(p.application)
	}
	return row, nil
}

// settingsIn returns a request's settings under Ceph's names.
func settingsIn(params api.Params) api.Params {
	values := api.Params{}
	for key := range settings {
		if params.Has(key) && key != "name" {
			values[key] = params[key]
		}
	}
	if size, ok := api.ParseSize(values.Take("target_size")); ok {
		values["target_size_bytes"] = strconv.FormatInt(size, 10)
	}
	return values
}

// setAll goes on after a refusal. It sets size first, and skips what the pool had before that.
func (p *pool) setAll(w *core.Worker, values api.Params) error {
	before, keys := p.current(), slices.Sorted(maps.Keys(values))
	if at := slices.Index(keys, "size"); at >= 0 {
		keys = slices.Insert(slices.Delete(keys, at, at+1), 0, "size")
	}
	var refused []string
	for _, key := range keys {
		if p.profile != "" && (key == "size" || key == "crush_rule") || before.Has(key) && before[key] == values[key] {
			continue
		}
		if err := p.set(w.Cluster, key, values[key]); err != nil {
			w.Logf("%v", err)
			refused = append(refused, key)
		}
	}
	if slices.Sort(refused); refused != nil {
		return api.Failf("Could not set: %s", strings.Join(refused, ", "))
	}
	return nil
}

// set follows the rules of Ceph's monitor.
func (p *pool) set(c *core.Cluster, key, value string) error {
	n, _ := strconv.Atoi(value)
	switch {
	case key == "size" && n == 1:
		return api.Failf("configuring pool size as 1 is disabled by default.")
	case key == "min_size" && n > p.values.Int("size"):
		return api.Failf("pool min_size must be between 1 and size, which is set to %s", p.values["size"])
	case key == "pg_num" && n < p.values.Int("pg_num_min"):
		return api.Failf("specified pg_num %d < pg_num_min %s", n, p.values["pg_num_min"])
	case key == "pg_num_min" && n > p.values.Int("pg_num"):
		return api.Failf("specified pg_num_min %d > pg_num %s", n, p.values["pg_num"])
	case key == "crush_rule" && !slices.Contains(replicatedRules, value):
		return api.Failf("crush rule %s does not exist", value)
	case key == "application" && cmp.Or(p.application, value) != value:
		return api.Failf("Pool '%s' already has an enabled application", p.name)
	case key == "application":
		p.application = value
		return nil
	case key == "size":
		p.values["min_size"] = strconv.Itoa(n - n/2)
	case key == "pg_num" && slices.ContainsFunc(c.AllVolumes(), p.holds):
		p.groups, p.until = p.current()[key], time.Now().Add(c.Scaled(splitTime))
	}
	if p.values[key] = value; value == "0" {
		delete(p.values, key)
	}
	return nil
}

func createPool(r *core.Request) (any, error) {
	st, name := stateOf(r.Cluster), r.Params["name"]
	coding, _ := erasureCoding.Parse(r.Params["erasure-coding"]) // The schema has checked one that was sent.
	isCoded := r.Params.Bool("erasure-coding")
	if err := r.CheckQuorum(); err != nil {
		return nil, err
	}
	if _, found := st.profiles[coding["profile"]]; coding.Has("profile") && !found {
		return nil, api.Failf("Erasure code profile '%s' does not exist.", coding["profile"])
	}
	addsStorage := r.Params.BoolOr("add_storages", isCoded)
	if err := r.Check("/storage", "Datastore.Allocate"); addsStorage && err != nil {
		return nil, err
	}
	values := api.Params{"pg_num": "128", "size": "3", "min_size": "2", "application": "rbd", "pg_autoscale_mode": "warn"}
	maps.Copy(values, settingsIn(r.Params))
	return r.Fork("cephcreatepool", name, func(w *core.Worker) error {
		storage := api.Params{"pool": name, "krbd": "0", "content": "images,rootdir"}
		if isCoded {
			storage["pool"], storage["data-pool"] = name+"-metadata", name+"-data"
			if err := st.addDataPool(w, name, coding, maps.Clone(values)); err != nil {
				return err
			}
			values["pg_num"] = "32"
		}
		if err := st.add(storage["pool"], values.Int("pg_num"), "").setAll(w, values); err != nil || !addsStorage {
			return err
		}
		if w.Storages[name] != nil {
			return api.Failf("adding PVE storage for ceph pool '%s' failed: create storage failed: storage ID '%[1]s' already defined", name)
		}
		w.Storages[name] = &core.Storage{ID: name, Type: "rbd", Options: storage}
		return nil
	}).UPID, nil
}

func (st *state) addDataPool(w *core.Worker, name string, coding, values api.Params) error {
	profile, chunks := coding.Or("profile", "pve_ec_"+name), [2]int{coding.Int("k"), coding.Int("m")}
	if old, found := st.profiles[profile]; !found {
		st.profiles[profile] = chunks
	} else if old != chunks && !coding.Has("profile") {
		return api.Failf("could not create erasure code profile '%s': will not override erasure code profile %[1]s", profile)
	}
	delete(values, "min_size")
	return st.add(name+"-data", values.Int("pg_num"), profile).setAll(w, values)
}

func updatePool(r *core.Request) (any, error) {
	return r.Fork("cephsetpool", r.Params["name"], func(w *core.Worker) error {
		p, err := findPool(w.Cluster, r.Params["name"])
		if err != nil {
			return err
		}
		return p.setAll(w, settingsIn(r.Params))
	}).UPID, nil
}

// destroyPool sees only the images that a storage shows.
func destroyPool(r *core.Request) (any, error) {
	if err := r.Check("/storage", "Datastore.Allocate"); r.Params.Bool("remove_storages") && err != nil {
		return nil, err
	}
	return r.Fork("cephdestroypool", r.Params["name"], func(w *core.Worker) error {
		p, err := findPool(w.Cluster, r.Params["name"])
		if err != nil {
			return err
		}
		for _, s := range w.SortedStorages() {
			if p.isBelow(s) && !r.Params.Bool("force") && len(w.Volumes(s)) > 0 {
				return api.Failf("ceph pool '%s' still in use by storage '%s'", p.name, s.ID)
			}
		}
		st := stateOf(w.Cluster)
		delete(st.pools, p.name)
		w.DropVolumes(p.holds)
		if r.Params.BoolOr("remove_ecprofile", true) {
			delete(st.profiles, p.profile)
		}
		maps.DeleteFunc(w.Storages, func(_ string, s *core.Storage) bool {
			return r.Params.Bool("remove_storages") && p.isBelow(s) && !s.Options.Has("monhost")
		})
		return nil
	}).UPID, nil
}
