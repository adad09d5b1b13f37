package sdn

import (
	"slices"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/network"
)

// generated is what a node made of the running configuration at its last reload.
type generated struct {
	version int
	vnets   map[string]bool
}

// onNode reports whether a running zone covers a node.
func (st *state) onNode(zone, node string) bool {
	nodes := st.running[zones][zone].List("nodes")
	return len(nodes) == 0 || slices.Contains(nodes, node)
}

// Generate implements network.Overlay. A vnet that cannot be made is only logged.
func (st *state) Generate(w *core.Worker) {
	made := generated{version: st.applies, vnets: map[string]bool{}}
	for _, id := range st.running[vnets].IDs() {
		zone := st.running[vnets][id]["zone"]
		if !st.onNode(zone, w.Node) {
			continue
		}
		if bridge := st.running[zones][zone]["bridge"]; bridge != "" && network.Running(w.Cluster, w.Node, bridge) == "" {
			w.Logf("zone %s : vnet %s : %v\n", zone, id, api.FailAt("Network/SDN/Zones/Plugin.pm", 323, "can't find bridge "+bridge))
			continue
		}
		if err := st.running.checkUnderlay(st.running[zones][zone], w.Node); err != nil {
			w.Logf("zone %s : vnet %s : could not configure VXLAN zone %s: %v", zone, id, zone, err)
			continue
		}
		made.vnets[id] = true
	}
	st.nodes[w.Node] = made
}

// Vnets implements network.Overlay. It calls a vnet active as soon as it is
// committed, whether or not the node could make it.
func (st *state) Vnets(r *core.Request) map[string]api.Object {
	found := map[string]api.Object{}
	for id, vnet := range st.running[vnets] {
		if !st.onNode(vnet["zone"], r.Node) || !network.CanSee(r, vnet["zone"], id) {
			continue
		}
		found[id] = api.Object{
			"type": "vnet", "active": "1", "comments": nil,
			"ipam": api.Flag(st.running[zones][vnet["zone"]].Bool("ipam")), "vlanaware": api.Flag(vnet.Bool("vlanaware")),
		}
		if vnet.Has("alias") {
			found[id]["comments"] = vnet["alias"]
		}
	}
	return found
}

// vnetStatus tells how a running vnet fares on a node, and why.
func (st *state) vnetStatus(c *core.Cluster, id, node string) (status string, reason any) {
	bridge := st.running[zones][st.running[vnets][id]["zone"]]["bridge"]
	switch made := st.nodes[node]; {
	case made.version == 0:
		return "pending", "local sdn network configuration is not yet generated, please reload"
	case made.version < st.applies:
		return "pending", "local sdn network configuration is too old, please reload"
	case bridge != "" && network.Running(c, node, bridge) == "":
		return "error", "missing " + bridge
	case !made.vnets[id]:
		return "error", "vnet is not generated. Please check the 'reload network' task log."
	}
	return "available", nil
}

func (st *state) zoneStatus(c *core.Cluster, zone, node string) string {
	if st.nodes[node].version < st.applies {
		return "pending"
	}
	if st.running[vnets].Find(func(id string, vnet api.Params) bool {
		status, _ := st.vnetStatus(c, id, node)
		return vnet["zone"] == zone && status == "error"
	}) != "" {
		return "error"
	}
	return "available"
}

func (st *state) zonesOn(node string) []string {
	return slices.DeleteFunc(st.running[zones].IDs(), func(zone string) bool { return !st.onNode(zone, node) })
}

func nodeRoutes(rt *core.Router) {
	rt.Get("/nodes/{node}/sdn/zones", core.Anyone, nil, func(r *core.Request) (any, error) {
		st, rows := stateOf(r.Cluster), []api.Object{}
		for _, zone := range st.zonesOn(r.Node) {
			rows = append(rows, api.Object{"zone": zone, "status": st.zoneStatus(r.Cluster, zone, r.Node)})
		}
		return rows, nil
	})
	rt.Get("/nodes/{node}/sdn/zones/{zone}/content", core.Need("/sdn/zones/{zone}", "SDN.Audit"), nil, func(r *core.Request) (any, error) {
		st, zone, rows := stateOf(r.Cluster), r.Params["zone"], []api.Object{}
		for _, id := range st.running[vnets].IDs() {
			if st.running[vnets][id]["zone"] == zone && st.onNode(zone, r.Node) {
				status, reason := st.vnetStatus(r.Cluster, id, r.Node)
				rows = append(rows, api.Object{"vnet": id, "status": status, "statusmsg": reason})
			}
		}
		return rows, nil
	})
}

// resources gives the zones' rows in /cluster/resources.
func (st *state) resources(r *core.Request) []api.Object {
	var rows []api.Object
	for _, node := range r.Nodes {
		for _, zone := range st.zonesOn(node.Name) {
			if !r.Can("/sdn/zones/"+zone, "SDN.Audit") {
				continue
			}
			row := api.Object{"id": "network/" + node.Name + "/zone/" + zone, "type": "network", "network-type": "zone", "network": zone}
			if r.Version == core.PVE8 {
				row = api.Object{"id": "sdn/" + node.Name + "/" + zone, "type": "sdn", "sdn": zone}
			}
			row["node"], row["status"], row["zone-type"] = node.Name, st.zoneStatus(r.Cluster, zone, node.Name), st.running[zones][zone]["type"]
			rows = append(rows, row)
		}
	}
	return rows
}
