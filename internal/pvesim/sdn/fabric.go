package sdn

import (
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/section"
)

// Fabrics follow Proxmox's source alone. A node's id in its file is "FABRIC_NODE".

const (
	fabricsPath = "/cluster/sdn/fabrics"
	noFabric    = "fabric '%s' does not exist in configuration"
)

func fabricRoutes(rt *core.Router) {
	const fabric, nodes, node = fabricsPath + "/fabric/{id}", fabricsPath + "/node/{fabric_id}", fabricsPath + "/node/{fabric_id}/{node_id}"
	views := api.Schema{"pending": api.Bool(), "running": api.Bool()}
	allocate := core.Need("/sdn/fabrics/{id}", "SDN.Allocate")
	modify := core.All(core.Need("/sdn/fabrics/{fabric_id}", "SDN.Allocate"), core.Need("/nodes/{node_id}", "Sys.Modify"))

	rt.Get(fabricsPath+"/all", core.Anyone, views, func(r *core.Request) (any, error) {
		return api.Object{"fabrics": listFabrics(r, fabrics), "nodes": listFabrics(r, fabricNodes)}, nil
	})
	rt.Get(fabricsPath+"/fabric", core.Anyone, views, func(r *core.Request) (any, error) { return listFabrics(r, fabrics), nil })
	rt.Get(nodes, core.Need("/sdn/fabrics/{fabric_id}", "SDN.Audit"), views, func(r *core.Request) (any, error) {
		if v, id := viewOf(r, fabrics), r.Params["fabric_id"]; v.file[id] == nil || v.before != nil && v.before[id] == nil {
			return nil, api.Failf(noFabric, id)
		}
		return listFabrics(r, fabricNodes), nil
	})
	audit := core.All(core.NeedAny("/sdn/fabrics/{fabric_id}", readers...), core.NeedAny("/nodes/{node_id}", "Sys.Audit", "Sys.Modify"))
	token := api.Schema{"lock-token": api.String(), "digest": api.Digest()}
	rt.Add(
		core.Route{Method: http.MethodGet, Path: fabric, Allow: core.NeedAny("/sdn/fabrics/{id}", readers...), ParamsFor: anyParams, Handle: getFabric},
		core.Route{Method: http.MethodGet, Path: node, Allow: audit, ParamsFor: anyParams, Handle: getFabric},
		core.Route{Method: http.MethodPost, Path: fabricsPath + "/fabric", Allow: core.Need("/sdn/fabrics", "SDN.Allocate"), ParamsFor: schemaFor(fabrics, false), Handle: editing("adding fabric", addFabric)},
		core.Route{Method: http.MethodPut, Path: fabric, Allow: allocate, ParamsFor: schemaFor(fabrics, true), Handle: editing("updating fabric", updateFabric)},
		core.Route{Method: http.MethodDelete, Path: fabric, Allow: allocate, Params: token, Handle: editing("deleting fabric", deleteFabric)},
		core.Route{Method: http.MethodPost, Path: nodes, Allow: modify, ParamsFor: schemaFor(fabricNodes, false), Handle: editing("adding node", addFabricNode)},
		core.Route{Method: http.MethodPut, Path: node, Allow: modify, ParamsFor: schemaFor(fabricNodes, true), Handle: editing("updating node", updateFabric)},
		core.Route{Method: http.MethodDelete, Path: node, Allow: modify, Params: token, Handle: editing("deleting node", func(c configuration, sent api.Params) error {
			_, err := c.findFabric(sent)
			delete(c[fabricNodes], nodeKey(sent))
			return err
		})},
	)
}

// anyParams is for a call whose schema does not forbid parameters that it lacks. PVE ignores those.
func anyParams(_ *core.Cluster, input api.Input) api.Schema {
	schema := api.Schema{}
	for name := range input {
		schema[name] = api.String()
	}
	return schema
}

func nodeKey(node api.Params) string { return node["fabric_id"] + "_" + node["node_id"] }

func listFabrics(r *core.Request, k kind) []api.Object {
	v, rows := viewOf(r, k), []api.Object{}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(append(v.file.IDs(), v.before.IDs()...)))) {
		fabric, node, isNode := strings.Cut(id, "_")
		if isNode && !r.Params.Has("fabric_id") {
			node = id // The list of all asks for a right on this, which no node is called.
		}
		if r.Params.Or("fabric_id", fabric) != fabric || !r.CanAny("/sdn/fabrics/"+fabric, readers...) || isNode && !r.CanAny("/nodes/"+node, "Sys.Audit", "Sys.Modify") {
			continue
		}
		row := fabricProps.JSON(v.file[id])
		if v.before != nil {
			row = difference(fabricProps, v.before[id], v.file[id])
		}
		rows = append(rows, withLinks(row))
	}
	return rows
}

// withLinks shows the empty list of a routing node's interfaces.
func withLinks(row api.Object) api.Object {
	if row["node_id"] != nil && row["protocol"] != "wireguard" && row["interfaces"] == nil {
		row["interfaces"] = []string{}
	}
	return row
}

func getFabric(r *core.Request) (any, error) {
	staged := stateOf(r.Cluster).staged
	entry, err := staged.findFabric(r.Params)
	row := withLinks(fabricProps.JSON(entry))
	row["digest"] = staged.fabricsDigest()
	return row, err
}

func (c configuration) fabricsDigest() string {
	return core.Digest(c[fabrics].Digest() + c[fabricNodes].Digest())
}

// findFabric returns the fabric or the node that a request names.
func (c configuration) findFabric(sent api.Params) (api.Params, error) {
	switch id := sent.Or("id", sent["fabric_id"]); {
	case c[fabrics][id] == nil:
		return nil, api.Failf(noFabric, id)
	case !sent.Has("node_id"):
		return c[fabrics][id], nil
	case c[fabricNodes][nodeKey(sent)] == nil:
		return nil, api.Failf("node '%s' does not exist in fabric '%s'", sent["node_id"], id)
	}
	return c[fabricNodes][nodeKey(sent)], nil
}

// editing makes a handler that edits a copy of the configuration, which must be valid as a whole to be saved.
func editing(what string, edit func(c configuration, sent api.Params) error) core.Handler {
	return func(r *core.Request) (any, error) {
		return nil, locked(r, what+" failed", func() error {
			st, sent := stateOf(r.Cluster), maps.Clone(r.Params)
			next := st.staged.clone()
			delete(sent, "lock-token")
			if err := core.CheckDigest(sent.Take("digest"), next.fabricsDigest()); err != nil {
				return err
			}
			if err := edit(next, sent); err != nil {
				return err
			}
			if err := next.checkFabrics(); err != nil {
				return err
			}
			st.staged = next
			return nil
		})
	}
}

func addFabric(c configuration, sent api.Params) error {
	switch {
	case sent["protocol"] == "ospf" && !sent.Has("area"):
		return api.Failf("missing field `area`")
	case c[fabrics][sent["id"]] != nil:
		return api.Failf("fabric '%s' already exists in config", sent["id"])
	case sent["protocol"] == "bgp":
		sent["bfd"] = sent.Or("bfd", "0")
	}
	for _, key := range []string{"ip_prefix", "ip6_prefix"} {
		if prefix, err := netip.ParsePrefix(sent[key]); err == nil {
			sent[key] = prefix.Masked().String()
		}
	}
	c[fabrics][sent["id"]] = sent
	return nil
}

var errProtocol = api.Failf("node has a different protocol than the referenced fabric")

func addFabricNode(c configuration, sent api.Params) error {
	fabric := c[fabrics][sent["fabric_id"]]
	for _, key := range map[string][]string{"bgp internal": {"asn"}, "wireguard ": {"role"}, "wireguard external": {"public_key", "endpoint"}}[sent["protocol"]+" "+sent["role"]] {
		if !sent.Has(key) {
			return api.Failf("missing field `%s`", key)
		}
	}
	switch {
	case fabric == nil:
		return api.Failf(noFabric, sent["fabric_id"])
	case fabric["protocol"] != sent["protocol"]:
		return errProtocol
	case c[fabricNodes][nodeKey(sent)] != nil:
		return api.Failf("node '%s' already exists in config for fabric %s", sent["node_id"], sent["fabric_id"])
	}
	c[fabricNodes][nodeKey(sent)] = sent
	giveKeys(sent, sent.Array("interfaces"))
	return nil
}

// updateFabric edits a fabric or a node. A WireGuard node loses the interfaces that the request does not repeat.
func updateFabric(c configuration, sent api.Params) error {
	entry, err := c.findFabric(sent)
	switch {
	case err != nil:
		return err
	case entry["protocol"] != sent["protocol"]:
		return errProtocol
	case sent.Or("role", entry["role"]) != entry["role"]:
		return api.Failf("cannot change role of existing WireGuard node")
	}
	maps.Copy(entry, sent)
	giveKeys(entry, sent.Array("interfaces"))
	for _, key := range append(sent.Array("delete"), "delete") {
		delete(entry, key)
	}
	return nil
}

// giveKeys sets a WireGuard node's interfaces, each with the public key that PVE keeps for its name.
func giveKeys(node api.Params, interfaces []string) {
	if node["protocol"] != "wireguard" {
		return
	}
	for i, text := range interfaces {
		iface, _ := tunnel.Parse(text)
		key := sha256.Sum256([]byte(node["node_id"] + "/" + iface["name"]))
		iface["public_key"] = base64.StdEncoding.EncodeToString(key[:])
		interfaces[i] = tunnel.Print(iface)
	}
	if node["interfaces"] = strings.Join(interfaces, "\x00"); len(interfaces) == 0 {
		delete(node, "interfaces")
	}
}

// deleteFabric takes the fabric's nodes along.
func deleteFabric(c configuration, sent api.Params) error {
	const source = "API2/Network/SDN/Fabrics/Fabric.pm"
	if _, err := c.findFabric(sent); err != nil {
		return err
	}
	names := func(_ string, user api.Params) bool { return user["fabric"] == sent["id"] }
	if controller := c[controllers].Find(names); controller != "" {
		return api.FailAt(source, 227, `this fabric is still used in the EVPN controller "`+controller+`"`)
	}
	if zone := c[zones].Find(names); zone != "" {
		return api.FailAt(source, 236, `this fabric is still used in the VXLAN zone "`+zone+`"`)
	}
	delete(c[fabrics], sent["id"])
	c[fabricNodes] = c.nodesWhere(func(node api.Params) bool { return node["fabric_id"] != sent["id"] })
	return nil
}

func (c configuration) nodesWhere(keep func(node api.Params) bool) section.File {
	nodes := maps.Clone(c[fabricNodes])
	maps.DeleteFunc(nodes, func(_ string, node api.Params) bool { return !keep(node) })
	return nodes
}

// checkUnderlay says why a node cannot make the tunnels of a zone that names a fabric.
func (c configuration) checkUnderlay(zone api.Params, node string) error {
	if !zone.Has("fabric") {
		return nil
	}
	member, err := c.findFabric(api.Params{"fabric_id": zone["fabric"], "node_id": node})
	if err == nil && !member.Has("ip") {
		return api.Failf("Node %s requires an IP in the fabric %s", node, zone["fabric"])
	}
	return err
}
