package network

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

const (
	fabricsPath = sdnPath + "/fabrics"
	// fabricParam and fabricNodeParam name a new object, and so are the kinds of their edits.
	fabricParam     = "id"
	fabricNodeParam = "node_id"

	publicKeys = "public_keys"
	skipRoutes = "skip_route_generation"
)

var (
	fabricEndpoint     = object.Endpoint{Path: fabricsPath + "/fabric", Param: fabricParam, Name: "{name}"}
	fabricNodeEndpoint = object.Endpoint{Path: fabricsPath + "/node/{fabric}", Param: fabricNodeParam, Name: "{node}"}
	fabricBlocks       = []string{"interfaces", "peers", "redistribute"}
)

func isOfFabric(kind string) bool { return kind == fabricParam || kind == fabricNodeParam }

// decodeFabric turns a fabric or a node into what its rows read. fabricWriter does the opposite.
func decodeFabric(config option.Config) option.Config {
	config = object.Endpoint{Blocks: fabricBlocks}.Decode(config)
	if config["type"] = config["protocol"]; config["role"] == "external" {
		config["type"] += "-external"
	}
	if config["type"] == "bgp" && config[fabricParam] != "" && config["bfd"] == "" {
		config["bfd"] = "0"
	}
	var keys []string
	interfaces, peers := object.SplitItems(config["interfaces"]), object.SplitItems(config["peers"])
	for _, iface := range interfaces {
		if key := iface["public_key"]; key != "" {
			keys = append(keys, iface["name"]+":"+key)
		}
		delete(iface, "public_key")
	}
	for _, peer := range peers {
		peer.Put(skipRoutes, map[string]string{"1": "1", "true": "1"}[peer[skipRoutes]])
		delete(peer, "type")
	}
	config.Put(publicKeys, sortedWords(strings.Join(keys, " ")))
	config.Put("interfaces", object.JoinItems(interfaces))
	config.Put("peers", object.JoinItems(peers))
	for _, key := range append(fabricBlocks, "allowed_ips") {
		config.Put(key, strings.ReplaceAll(sortedWords(config[key]), " ", "\n"))
	}
	return withoutKeys(config, "protocol", "role", "digest")
}

func decodePublicKeys(text string) option.Value {
	keys := option.Fields{}
	for word := range strings.FieldsSeq(text) {
		name, key, _ := strings.Cut(word, ":")
		keys[name] = option.Of(key)
	}
	return option.ObjectOf(keys)
}

// fabricWriter sends the edits of fabrics and their nodes. Each must name the protocol, and "delete" is an array.
type fabricWriter struct{ object.Endpoint }

func (w fabricWriter) Create(ctx context.Context, c *object.Cluster, edit object.Edit) (option.Config, error) {
	return nil, edit.Send(ctx, c, http.MethodPost, w.Collection(edit.Object), w.params(edit))
}

func (w fabricWriter) Update(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	return edit.Send(ctx, c, http.MethodPut, w.At(edit.Object), w.params(edit))
}

func (w fabricWriter) params(edit object.Edit) pve.Params {
	protocol, isExternal := strings.CutSuffix(edit.Want["type"], "-external")
	role := map[bool]string{false: "internal", true: "external"}
	peers := object.SplitItems(edit.Want["peers"])
	for _, peer := range peers {
		peer["type"] = role[peer["node_iface"] == ""]
	}
	edit.Want = edit.Want.Clone()
	edit.Want.Put("peers", object.JoinItems(peers))
	w.Blocks, w.Arrays = fabricBlocks, []string{"allowed_ips"}
	params := w.Params(edit).Set("protocol", protocol)
	if delete(params, "type"); params["delete"] != nil {
		params["delete"] = pve.SplitList(params.Get("delete"))
	}
	if w.Param == fabricNodeParam && (protocol == "bgp" || protocol == "wireguard") {
		params.Set("role", role[isExternal])
	}
	if edit.Have == nil {
		at := w.At(edit.Object)
		params.Set(w.Param, at[strings.LastIndex(at, "/")+1:])
	}
	return params
}

// allFabrics is the fabrics by name, and their nodes by "FABRIC/NODE".
type allFabrics struct{ fabrics, nodes map[string]option.Config }

// readFabrics returns what the login may see in a view. Proxmox VE 8 has none.
func readFabrics(ctx context.Context, c *object.Cluster, view pve.Params) (allFabrics, error) {
	var reply struct{ Fabrics, Nodes []object.FlatObject }
	err := c.Get(ctx, fabricsPath+"/all", view, &reply)
	all := allFabrics{map[string]option.Config{}, map[string]option.Config{}}
	for _, fabric := range reply.Fabrics {
		all.fabrics[fabric[fabricParam]] = decodeFabric(option.Config(fabric))
	}
	for _, node := range reply.Nodes {
		all.nodes[node["fabric_id"]+"/"+node[fabricNodeParam]] = decodeFabric(option.Config(node))
	}
	if errors.Is(err, pve.ErrNotImplemented) {
		err = nil
	}
	return all, err
}

// members returns a fabric's nodes by name.
func (all allFabrics) members(fabric string) map[string]option.Config {
	nodes := map[string]option.Config{}
	for _, node := range all.nodes {
		if node["fabric_id"] == fabric {
			nodes[node[fabricNodeParam]] = node
		}
	}
	return nodes
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func listFabrics(ctx context.Context, c *object.Cluster) ([]string, error) {
	all, err := readFabrics(ctx, c, running())
	return sortedKeys(all.fabrics), err
}

func listFabricNodes(ctx context.Context, c *object.Cluster) ([]string, error) {
	all, err := readFabrics(ctx, c, running())
	return sortedKeys(all.nodes), err
}

var errNoFabrics = errors.New("fabrics need Proxmox VE 9")

// readFabric finds a fabric or a node among those that are in effect.
func readFabric(ctx context.Context, c *object.Cluster, endpoint object.Endpoint, it option.Value, name string) (option.Config, error) {
	config, err := findRunning(ctx, c, endpoint, it, name)
	switch {
	case errors.Is(err, pve.ErrNotImplemented):
		return nil, errNoFabrics
	case err != nil:
		return nil, err
	}
	return decodeFabric(config), nil
}

type fabrics struct{}

func (fabrics) Read(ctx context.Context, c *object.Cluster, fabric option.Value) (option.Config, error) {
	return readFabric(ctx, c, fabricEndpoint, fabric, fabric.Get("name").Text())
}

func (f fabrics) Create(ctx context.Context, c *object.Cluster, edit object.Edit) (option.Config, error) {
	return nil, f.Update(ctx, c, edit)
}

func (fabrics) Update(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	return applySDN(ctx, c, fabricEndpoint, edit)
}

// Delete keeps a fabric that is renamed from taking its nodes along, as PVE would let it.
func (f fabrics) Delete(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	left, err := c.List(ctx, fabricsPath+pve.Path("node", edit.Object.Get("name").Text()), running())
	if len(left) > 0 {
		return fmt.Errorf("it is still used by %s; remove that first", fabricNodeUser(left[0]["fabric_id"]+"/"+left[0][fabricNodeParam]).Label)
	}
	if err != nil {
		return object.GoneIfMissing(err)
	}
	edit.Want = nil
	return f.Update(ctx, c, edit)
}

type fabricNodes struct{}

func (fabricNodes) Read(ctx context.Context, c *object.Cluster, node option.Value) (option.Config, error) {
	return readFabric(ctx, c, fabricNodeEndpoint, node, node.Get("node").Text())
}

func (f fabricNodes) Create(ctx context.Context, c *object.Cluster, edit object.Edit) (option.Config, error) {
	if err := awaitNamed(ctx, c, contract.Ref{Kind: refFabric, Name: edit.Object.Get("fabric").Text()}); err != nil {
		return nil, err
	}
	return nil, f.Update(ctx, c, edit)
}

func (fabricNodes) Update(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	if err := checkLosses(ctx, c, edit, deliberately); err != nil {
		return err
	}
	if strings.HasPrefix(edit.Have["type"]+edit.Want["type"], "wireguard") {
		return applyTunnels(ctx, c, edit)
	}
	return applySDN(ctx, c, fabricNodeEndpoint, edit)
}

func (f fabricNodes) Delete(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	edit.Want = nil
	return f.Update(ctx, c, edit)
}

// checkPendingFabrics fails if a fabric or a node has a staged edit that is not among ours.
// It compares the two views itself, because PVE takes some lists for changed when they are not.
func checkPendingFabrics(ctx context.Context, c *object.Cluster, ours []sdnEdit) error {
	staged, err := readFabrics(ctx, c, nil)
	if err != nil {
		return err
	}
	inEffect, err := readFabrics(ctx, c, running())
	for _, e := range ours {
		for _, all := range []allFabrics{staged, inEffect} {
			if fabric, isNode := strings.CutPrefix(e.Path, fabricsPath+"/node/"); isNode {
				delete(all.nodes, fabric+"/"+e.Name)
			} else if e.Kind == fabricParam {
				delete(all.fabrics, e.Name)
			}
		}
	}
	if err == nil && (!maps.EqualFunc(staged.fabrics, inEffect.fabrics, maps.Equal) || !maps.EqualFunc(staged.nodes, inEffect.nodes, maps.Equal)) {
		return errPending
	}
	return err
}
