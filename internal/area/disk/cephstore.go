package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

var errNoCeph = errors.New("no node has Ceph. Install it and set up its monitors and OSDs first, under Ceph in a node's menu")

// askCeph asks one node after the other, until it finds one that is up and has Ceph.
func askCeph(ctx context.Context, c *object.Cluster, ask func(node string) error) error {
	cluster, err := c.Resources(ctx)
	if err != nil {
		return err
	}
	failure, online := errNoCeph, cluster.OnlineNodeNames()
	for _, node := range slices.Concat(online, slices.DeleteFunc(cluster.NodeNames(), func(node string) bool { return slices.Contains(online, node) })) {
		switch err := ask(node); {
		case errors.Is(err, pve.ErrOffline):
			failure = err
		case !object.Says(err, "binary not installed") && !object.Says(err, "pveceph configuration not initialized"):
			return err
		}
	}
	return failure
}

func poolPath(node string, parts ...string) string {
	return pve.Path(append([]string{"nodes", node, "ceph", "pool"}, parts...)...)
}

// listPools returns Ceph's pools by name, and the node that has answered.
func listPools(ctx context.Context, c *object.Cluster) (node string, byName map[string]option.Config, err error) {
	byName = map[string]option.Config{}
	err = askCeph(ctx, c, func(asked string) error {
		node = asked
		list, err := c.List(ctx, poolPath(node), nil)
		for _, pool := range list {
			byName[pool["pool_name"]] = pool
		}
		return err
	})
	return node, byName, err
}

// listCephPools names an erasure-coded pair once. It leaves out Ceph's own pools, which start with a dot.
func listCephPools(ctx context.Context, c *object.Cluster) (ids []string, _ error) {
	_, listed, err := listPools(ctx, c)
	if errors.Is(err, errNoCeph) {
		return nil, nil
	}
	for name := range listed {
		for _, suffix := range []string{dataSuffix, metadataSuffix} {
			if base, cut := strings.CutSuffix(name, suffix); cut && listed[base] == nil && listed[base+metadataSuffix] != nil && listed[base+dataSuffix]["type"] == "erasure" {
				name = base
				break
			}
		}
		if !strings.HasPrefix(name, ".") {
			ids = append(ids, name)
		}
	}
	return ids, err
}

// pools are those of one resource, each with its status. Without erasure coding there is only main.
// With it, main is that of the metadata, and is missing if a creation or a destruction got only half way.
type pools struct {
	node       string
	main, data option.Config
}

func (p pools) all() []option.Config {
	return slices.DeleteFunc([]option.Config{p.main, p.data}, func(pool option.Config) bool { return pool == nil })
}

// findPools returns pve.ErrGone if there is none. Just after an import, the name can be that of one pool or of a pair.
func findPools(ctx context.Context, c *object.Cluster, v option.Value) (found pools, _ error) {
	node, listed, err := listPools(ctx, c)
	if err != nil {
		return found, err
	}
	status := func(name string) option.Config {
		var pool object.FlatObject
		if listed[name] == nil || err != nil {
			return nil
		}
		if err = c.Get(ctx, poolPath(node, name, "status"), pve.Params{}.SetBool("verbose", true), &pool); err == nil {
			pool["type"] = listed[name]["type"]
		}
		return option.Config(pool)
	}
	found.node = node
	switch name, isPair := nameOf(v), v.Get("data_pool").IsSet() || v.Get("data_chunks").Int() > 0; {
	case !isPair && listed[name] != nil:
		found.main = status(name)
	case (isPair || v.Get("pool").IsNull()) && listed[name+dataSuffix]["type"] == "erasure":
		found.main, found.data = status(name+metadataSuffix), status(name+dataSuffix)
	default:
		err = pve.ErrGone
	}
	return found, err
}

// The keys that say how copies are kept, and those about placement groups. With erasure coding, the latter are for the data pool.
var (
	copyKeys  = []string{"size", "min_size", "crush_rule", "application", "pg_autoscale_mode"}
	groupKeys = []string{"application", "pg_autoscale_mode", "pg_num", "pg_num_min", "target_size", "target_size_ratio"}
)

// settings returns a pool's status in the form that the rows read.
func settings(status option.Config, application string) option.Config {
	config := status.Clone()
	// Ceph takes hours to get to a new number of groups, and only the autoscaler tells where it is heading.
	config.Put("pg_num", cmp.Or(status.Props("autoscale_status").Get("pg_num_target"), status["pg_num"]))
	if size, ok := option.ParseStoredSize(status["target_size"]); ok {
		config["target_size"] = max(size/option.KiB*option.KiB, option.KiB).String()
	}
	if applications := slices.Sorted(slices.Values(strings.Fields(status["application_list"]))); slices.Contains(applications, application) {
		config["application"] = application
	} else if len(applications) > 0 {
		config["application"] = applications[0]
	}
	return config
}

func applicationOf(v option.Value) string { return strings.ToLower(v.Get("application").Text()) }

type cephStore struct{}

func (cephStore) Read(ctx context.Context, c *object.Cluster, v option.Value) (option.Config, error) {
	found, err := findPools(ctx, c, v)
	if err != nil {
		return nil, err
	}
	config := option.Config{"pool": found.main["name"]}
	copies, groups := settings(found.main, applicationOf(v)), settings(found.main, applicationOf(v))
	if found.data != nil {
		groups, config["pool"], config["data_pool"] = settings(found.data, applicationOf(v)), nameOf(v)+metadataSuffix, found.data["name"]
	}
	for _, key := range copyKeys {
		config.Put(key, copies[key])
	}
	for _, key := range groupKeys {
		config.Put(key, groups[key])
	}
	return config, nil
}

// creationParams never adds a storage, as Proxmox would for an erasure-coded pool.
func creationParams(name string, want option.Config) pve.Params {
	params := pve.Params{}.Set("name", name).SetBool("add_storages", false)
	for _, key := range copyKeys {
		params.SetNonEmpty(key, want[key])
	}
	return params
}

func (s cephStore) Create(ctx context.Context, c *object.Cluster, edit object.Edit) (option.Config, error) {
	node, _, err := listPools(ctx, c)
	if err != nil {
		return nil, err
	}
	params := creationParams(nameOf(edit.Object), edit.Want).SetNonEmpty("pg_num", edit.Want["pg_num"])
	if edit.Object.Get("data_chunks").Int() > 0 {
		params.Set(erasureKey, object.EncodeItem(erasureRows, edit.Object)[erasureKey])
	}
	if err := edit.Send(ctx, c, http.MethodPost, poolPath(node), params); err != nil {
		return nil, err
	}
	// Proxmox would give the autoscaler's hints to both pools of a pair, and it can miss min_size.
	return nil, s.Update(ctx, c, edit)
}

func (cephStore) Update(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	found, err := findPools(ctx, c, edit.Object)
	if err != nil {
		return err
	}
	if found.main == nil {
		if err = edit.Send(ctx, c, http.MethodPost, poolPath(found.node), creationParams(nameOf(edit.Object)+metadataSuffix, edit.Want).SetInt("pg_num", metadataGroups)); err == nil {
			found, err = findPools(ctx, c, edit.Object)
		}
		if err != nil {
			return err
		}
	}
	if found.data == nil {
		return found.set(ctx, c, edit, found.main, slices.Concat(copyKeys, groupKeys))
	}
	if err := found.set(ctx, c, edit, found.main, copyKeys); err != nil {
		return err
	}
	return found.set(ctx, c, edit, found.data, groupKeys)
}

// metadataGroups is the number of placement groups that Proxmox gives the metadata pool of a pair.
const metadataGroups = 32

// set gives one pool the wanted values of some keys. Proxmox sets a request's keys in the order of their names, and skips
// those that had the value beforehand. But a new size resets min_size, and pg_num cannot go below pg_num_min. So it can take two requests.
func (p pools) set(ctx context.Context, c *object.Cluster, edit object.Edit, pool option.Config, keys []string) error {
	have, first, then := settings(pool, applicationOf(edit.Object)), pve.Params{}, pve.Params{}
	number := func(text string) int { return option.Of(text).Int() }
	for _, key := range keys {
		row := cephRows.Find(key)
		switch want := row.Decode(edit.Want[key]); {
		case row.Same(want, row.Decode(have[key])) || row.Spec.Sticky && want.IsNull() || key == "pg_num" && edit.Want["pg_autoscale_mode"] == "on":
		case key == "size":
			first.Set(key, want.Text())
			then.Set("min_size", cephRows.Find("min_size").Decode(edit.Want["min_size"]).Text())
		case key == "pg_num_min" && want.Int() < number(have[key]):
			first.SetInt(key, want.Int())
		case key == "target_size":
			then.Set(key, fmt.Sprint(int64(want.Size())))
		default:
			then.Set(key, row.Encode(want))
		}
	}
	if least := then.Get("pg_num_min"); number(least) > number(cmp.Or(then.Get("pg_num"), have["pg_num"])) {
		then.Set("pg_num", least)
	}
	for _, params := range []pve.Params{first, then} {
		if len(params) == 0 {
			continue
		}
		if err := edit.Send(ctx, c, http.MethodPut, poolPath(p.node, pool["name"]), params); err != nil {
			return err
		}
	}
	return nil
}

// Delete removes the metadata of a pair first, because it is the data pool by which findPools knows the pair.
func (cephStore) Delete(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	state, label := edit.Object, "Ceph pool "+nameOf(edit.Object)
	if !edit.Successor.IsNull() { // The plan cannot tell a tainted resource whose name has changed too.
		return contract.Labelled(label, refuseReplacement())
	}
	found, err := findPools(ctx, c, state)
	if err == nil {
		err = found.contents(c, state).checkEmpty(ctx, c, cephRef(state), label)
	}
	ownsProfile := state.Get("data_chunks").Int() > 0 && state.Get("erasure_profile").Text() == ""
	for _, pool := range found.all() {
		if err == nil {
			err = edit.Send(ctx, c, http.MethodDelete, poolPath(found.node, pool["name"]), pve.Params{}.SetBool("remove_ecprofile", ownsProfile))
		}
	}
	if object.Says(err, "unrecognized pool") { // An earlier try's task has removed it meanwhile.
		return fmt.Errorf("%w: %w", pve.ErrOutcomeUnknown, err)
	}
	return err
}
