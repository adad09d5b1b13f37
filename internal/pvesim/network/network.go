// Package network serves a node's interfaces, with Open vSwitch installed. Like PVE it keeps
// them as the text of an interfaces file, edits a staged copy that all callers
// share, and reads it again for each request, with all that this loses.
package network

import (
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// Area is this part of the API.
var Area = core.Area{Routes: routes}

// LocalZone is the SDN zone that plain bridges belong to.
const LocalZone = "localnetwork"

// Overlay is the SDN, which adds its vnets to each node's network.
type Overlay interface {
	// Vnets describes those that the caller may see on the request's node.
	Vnets(r *core.Request) map[string]api.Object
	// Generate brings the worker's node up to the running SDN configuration.
	Generate(w *core.Worker)
}

type state struct {
	nodes   map[string]*node
	overlay Overlay
}

type node struct {
	// applied is the file in force, and staged its edited copy, or "".
	applied, staged string
	nics            []string
	// up holds the type of each interface that the last reload left running.
	up      map[string]string
	reloads int
}

// SetOverlay connects the SDN.
func SetOverlay(c *core.Cluster, overlay Overlay) { core.State[state](c).overlay = overlay }

func nodeOf(c *core.Cluster, name string) *node {
	st := core.State[state](c)
	if st.nodes == nil {
		st.nodes = map[string]*node{}
	}
	if st.nodes[name] == nil {
		st.nodes[name] = newNode(c.FindNode(name).Address)
	}
	return st.nodes[name]
}

func newNode(address string) *node {
	const empty = "\tbridge-ports none\n\tbridge-stp off\n\tbridge-fd 0\n\n"
	n := &node{
		nics: []string{"eno1", "eno2", "eno3", "eno4"},
		applied: "auto lo\niface lo inet loopback\n\n" +
			"auto vmbr0\niface vmbr0 inet static\n\taddress " + address + "/24\n" + empty +
			"auto vmbr1\niface vmbr1 inet manual\n" + empty +
			"auto vmbr42\niface vmbr42 inet manual\n" + empty,
	}
	n.bringUp()
	return n
}

func (n *node) current() interfaces {
	if n.staged != "" {
		return parse(n.staged, n.nics)
	}
	return parse(n.applied, n.nics)
}

func (n *node) changes() string {
	if n.staged == "" {
		return ""
	}
	return udiff.Unified("/etc/network/interfaces", "/etc/network/interfaces.new", n.applied, n.staged)
}

// bringUp starts the interfaces marked autostart and what they are built on.
func (n *node) bringUp() {
	all := parse(n.applied, n.nics)
	n.up = map[string]string{}
	var start func(name string)
	start = func(name string) {
		s := all.get(name)
		if s == nil || n.up[name] != "" {
			return
		}
		n.up[name] = s["type"]
		for _, lower := range append(portsOf(s), s["vlan-raw-device"]) {
			start(lower)
		}
	}
	for name, i := range all {
		if i.settings.Bool("autostart") {
			start(name)
		}
	}
}

// SetNICs replaces a node's physical NICs.
func SetNICs(c *core.Cluster, node string, names []string) { nodeOf(c, node).nics = names }

// Changes returns the diff of a node's staged edits, or "".
func Changes(c *core.Cluster, node string) string { return nodeOf(c, node).changes() }

// Reloads counts how often a node's network has been reloaded.
func Reloads(c *core.Cluster, node string) int { return nodeOf(c, node).reloads }

// Running returns the type of an interface that is up on a node, or "".
func Running(c *core.Cluster, node, name string) string { return nodeOf(c, node).up[name] }

// MTU returns the MTU that is in force on an interface, or 0 if it names none.
func MTU(c *core.Cluster, node, name string) int {
	n := nodeOf(c, node)
	return parse(n.applied, n.nics).get(name).Int("mtu")
}

// Reload forks the task that applies whatever is staged on the worker's node.
func Reload(w *core.Worker) *core.Task {
	return w.Fork("srvreload", "networking", func(w *core.Worker) error {
		n := nodeOf(w.Cluster, w.Node)
		if n.staged != "" {
			n.applied, n.staged = n.staged, ""
		}
		// This comes first, so a vnet cannot use a bridge that the same reload adds.
		core.State[state](w.Cluster).overlay.Generate(w)
		n.bringUp()
		n.reloads++
		return nil
	})
}

// CanSee reports whether the caller may list a bridge or vnet. A right on one
// of its VLANs is enough.
func CanSee(r *core.Request, zone, bridge string) bool {
	path := "/sdn/zones/" + zone + "/" + bridge
	return r.CanAny(path, "SDN.Audit", "SDN.Use") || slices.ContainsFunc(r.Access.ACL, func(e core.ACLEntry) bool {
		return strings.HasPrefix(e.Path, path+"/") && r.CanAny(e.Path, "SDN.Audit", "SDN.Use")
	})
}

func routes(rt *core.Router) {
	const path = "/nodes/{node}/network"
	modify := core.Need("/nodes/{node}", "Sys.Modify")
	filters := slices.Concat(interfaceTypes, []string{"any_bridge", "any_local_bridge", "include_sdn"})

	rt.Get(path, core.Anyone, api.Schema{"type": api.Enum(filters...)}, list)
	rt.Post(path, modify, settingsSchema, staging(create))
	rt.Put(path, modify, api.Schema{"regenerate-frr": api.Bool()}, func(r *core.Request) (any, error) {
		return Reload(r.Worker).UPID, nil
	})
	rt.Delete(path, modify, nil, func(r *core.Request) (any, error) {
		nodeOf(r.Cluster, r.Node).staged = ""
		return nil, nil
	})
	rt.Get(path+"/{iface}", core.Need("/nodes/{node}", "Sys.Audit"), ifaceKey, func(r *core.Request) (any, error) {
		n, name := nodeOf(r.Cluster, r.Node), r.Params["iface"]
		if i := n.current()[name]; i != nil {
			return i.object(n.up[name] != ""), nil
		}
		return nil, errNoInterface
	})
	rt.Put(path+"/{iface}", modify, settingsSchema.With(api.Schema{"delete": api.String().List(api.ConfigID)}), staging(update))
	rt.Delete(path+"/{iface}", modify, ifaceKey, staging(remove))
}

func list(r *core.Request) (any, error) {
	n, filter := nodeOf(r.Cluster, r.Node), r.Params["type"]
	if changes := n.changes(); changes != "" {
		r.Extra["changes"] = changes
	}
	found := map[string]api.Object{}
	for name, i := range n.current() {
		kind := i.settings["type"]
		wanted := filter == "" || filter == "include_sdn" || filter == kind || IsBridge(kind) && strings.HasPrefix(filter, "any_")
		if wanted && name != "lo" && (!IsBridge(kind) || CanSee(r, LocalZone, name)) {
			found[name] = i.object(n.up[name] != "")
		}
	}
	if filter == "any_bridge" || filter == "include_sdn" || filter == "vnet" {
		maps.Copy(found, core.State[state](r.Cluster).overlay.Vnets(r))
	}
	rows := []api.Object{}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		found[name]["iface"] = name
		rows = append(rows, found[name])
	}
	return rows, nil
}
