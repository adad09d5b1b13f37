// Package firewall serves the firewall configuration of the cluster, its nodes,
// its guests and its vnets. No packet is filtered.
package firewall

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/sdn"
)

// Area is this part of the API.
var Area = core.Area{Routes: routes, Setup: setup}

// Scope names a list of rules, and for all but a group the file that holds it:
// "cluster", "node/NAME", "guest/ID", "vnet/NAME" or "group/NAME".
type Scope string

// Rule is a firewall rule under the API's keys.
type Rule = api.Params

const clusterScope Scope = "cluster"

func guestScope(id int) Scope { return Scope("guest/" + strconv.Itoa(id)) }

// list is an IP set or a security group, or the rules of a file. Its items are
// never changed in place, so copies may share them.
type list struct {
	comment string
	items   []api.Params
}

// file is one of PVE's .fw files.
type file struct {
	options api.Params
	rules   list
	// aliases is keyed by the name in lower case.
	aliases        map[string]api.Params
	ipsets, groups map[string]*list
}

type state struct {
	files   map[Scope]*file
	history map[Scope][][]Rule
}

func setup(c *core.Cluster) {
	st := core.State[state](c)
	st.files, st.history = map[Scope]*file{}, map[Scope][][]Rule{}
	c.Hooks.GuestRemoved = append(c.Hooks.GuestRemoved, func(g *core.Guest, _ bool) { delete(st.files, guestScope(g.ID)) })
	c.Hooks.GuestCloned = append(c.Hooks.GuestCloned, func(source, clone *core.Guest) {
		st.files[guestScope(clone.ID)] = st.file(guestScope(source.ID)).clone()
	})
}

func (st *state) file(scope Scope) *file {
	if st.files[scope] == nil {
		st.files[scope] = &file{options: api.Params{}, aliases: map[string]api.Params{}, ipsets: map[string]*list{}, groups: map[string]*list{}}
	}
	return st.files[scope]
}

func (f *file) clone() *file {
	clone := &file{options: maps.Clone(f.options), rules: f.rules, aliases: maps.Clone(f.aliases), ipsets: map[string]*list{}}
	for name, set := range f.ipsets {
		clone.ipsets[name] = new(*set)
	}
	return clone
}

// History returns a list of rules as it was after each write, oldest first.
func History(c *core.Cluster, scope Scope) [][]Rule {
	return slices.Clone(core.State[state](c).history[scope])
}

// level is a place that has firewall settings.
type level struct {
	// name is what PVE calls it in errors.
	name          string
	path          string
	audit, modify core.Permission
	scope         func(r *core.Request) Scope
	options       api.Schema
}

// call is a request with the files that it sees. At the cluster they are one.
type call struct {
	*core.Request
	level         level
	local, shared *file
}

func (l level) reading(read func(c *call) (any, error)) core.Handler {
	return func(r *core.Request) (any, error) {
		st := core.State[state](r.Cluster)
		return read(&call{Request: r, level: l, local: st.file(l.scope(r)), shared: st.file(clusterScope)})
	}
}

func (l level) writing(write func(c *call) error) core.Handler {
	return l.reading(func(c *call) (any, error) {
		return nil, c.WithClusterLock("firewall-"+string(l.scope(c.Request)), func() error { return write(c) })
	})
}

func routes(rt *core.Router) {
	cluster := level{
		name: "cluster", path: "/cluster/firewall", options: clusterOptions,
		audit: core.Need("/", "Sys.Audit"), modify: core.Need("/", "Sys.Modify"),
		scope: func(*core.Request) Scope { return clusterScope },
	}
	node := level{
		name: "host", path: "/nodes/{node}/firewall", options: nodeOptions,
		audit: core.Need("/nodes/{node}", "Sys.Audit"), modify: core.Need("/nodes/{node}", "Sys.Modify"),
		scope: func(r *core.Request) Scope { return Scope("node/" + r.Node) },
	}
	// A guest's file goes by its id alone. PVE does not look for the guest.
	vm := level{
		name: "vm", path: "/nodes/{node}/qemu/{vmid}/firewall", options: guestOptions,
		audit: core.Need("/vms/{vmid}", "VM.Audit"), modify: core.Need("/vms/{vmid}", "VM.Config.Network"),
		scope: func(r *core.Request) Scope { return guestScope(r.VMID()) },
	}
	container := vm
	container.name, container.path = "ct", "/nodes/{node}/lxc/{vmid}/firewall"

	// A vnet's file outlives it.
	vnet := level{
		name: "vnet", path: "/cluster/sdn/vnets/{vnet}/firewall", options: vnetOptions,
		audit: onVnet("SDN.Audit", "SDN.Allocate"), modify: onVnet("SDN.Allocate"),
		scope: func(r *core.Request) Scope { return Scope("vnet/" + r.Params["vnet"]) },
	}

	for _, l := range []level{cluster, node, vm, container, vnet} {
		l.optionRoutes(rt)
		l.ruleRoutes(rt, l.path+"/rules", nil)
	}
	for _, l := range []level{cluster, vm, container} {
		l.aliasRoutes(rt)
		l.ipsetRoutes(rt)
		rt.Get(l.path+"/refs", l.audit, api.Schema{"type": api.Enum("alias", "ipset")}, l.reading(references))
	}
	cluster.groupRoutes(rt)
	rt.Get("/cluster/firewall/macros", core.Anyone, nil, func(*core.Request) (any, error) {
		var rows []api.Object
		for _, key := range sortedKeys(macros()) {
			rows = append(rows, api.Object{"macro": macros()[key].name, "descr": strings.Join(macros()[key].traffic, " ")})
		}
		return rows, nil
	})
}

// onVnet demands one of the privileges on a vnet that has been applied.
func onVnet(privileges ...string) core.Permission {
	return func(r *core.Request) error {
		zone := sdn.ZoneOf(r.Cluster, r.Params["vnet"])
		if zone == "" {
			return api.FailAt("API2/Firewall/Helpers.pm", 54, "invalid vnet specified")
		}
		return r.CheckAny("/sdn/zones/"+zone+"/"+r.Params["vnet"], privileges...)
	}
}

// stamp gives every row the digest of all rows, and returns it.
func stamp(rows ...api.Object) string {
	var text strings.Builder
	for _, row := range rows {
		for _, key := range sortedKeys(row) {
			if key != "errors" {
				fmt.Fprintf(&text, "%s:%v\n", key, row[key])
			}
		}
	}
	digest := core.Digest(text.String())
	for _, row := range rows {
		row["digest"] = digest
	}
	return digest
}

// checkDigest compares the caller's digest with that of stamped rows.
func (c *call) checkDigest(rows ...api.Object) error {
	if len(rows) == 0 {
		return core.CheckDigest(c.Params["digest"], stamp())
	}
	return core.CheckDigest(c.Params["digest"], fmt.Sprint(rows[0]["digest"]))
}

// references lists the aliases and IP sets that a rule here may name.
func references(c *call) (any, error) {
	rows := []api.Object{}
	add := func(kind, name, ref, scope, note string) {
		if c.Params.Or("type", kind) != kind {
			return
		}
		rows = append(rows, withComment(api.Object{"type": kind, "name": name, "ref": ref, "scope": scope}, note))
	}
	files := map[string]*file{"dc": c.shared}
	if c.local != c.shared {
		files["guest"] = c.local
	}
	for _, scope := range sortedKeys(files) {
		f := files[scope]
		for _, name := range sortedKeys(f.ipsets) {
			add("ipset", name, "+"+name, scope, f.ipsets[name].comment)
		}
		for _, name := range sortedKeys(f.aliases) {
			add("alias", name, name, scope, f.aliases[name]["comment"])
		}
	}
	for _, name := range c.sdnSets() {
		add("ipset", name, "+"+name, "sdn", "")
	}
	return rows, nil
}

// sdnSets lists the IP sets that PVE derives from the running vnets.
func (c *call) sdnSets() (names []string) {
	for _, vnet := range sdn.RunningVnets(c.Cluster) {
		names = append(names, vnet+"-all", vnet+"-gateway", vnet+"-no-gateway", vnet+"-dhcp")
	}
	return names
}

func withComment(row api.Object, text string) api.Object {
	if text != "" {
		row["comment"] = text
	}
	return row
}
