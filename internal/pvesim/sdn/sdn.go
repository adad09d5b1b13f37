// Package sdn serves /cluster/sdn. Writes change a staged configuration; an
// apply makes it the running one and reloads each node, and only then does a
// vnet exist as a bridge there.
package sdn

import (
	"cmp"
	"maps"
	"slices"

	"github.com/google/uuid"

	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/network"
	"terraform.local/pve/proxmox/internal/pvesim/section"
)

// Area is this part of the API.
var Area = core.Area{Routes: routes, Setup: setup}

// kind names one of the files.
type kind string

const (
	zones       kind = "zone"
	vnets       kind = "vnet"
	subnets     kind = "subnet"
	controllers kind = "controller"
	fabrics     kind = "fabric"
	fabricNodes kind = "fabric node"
)

type configuration map[kind]section.File

func (c configuration) clone() configuration {
	clone := configuration{}
	for _, k := range []kind{zones, vnets, subnets, controllers, fabrics, fabricNodes} {
		clone[k] = c[k].Clone()
	}
	return clone
}

type state struct {
	staged, running configuration
	// applies counts the applies, and so is the running configuration's version.
	applies int
	// lock is the token of the global lock, or "". It never expires.
	lock string
	// ipam holds the ids of the subnets that PVE's address manager knows. It is
	// not staged, so a rollback leaves it as it is.
	ipam  map[string]bool
	nodes map[string]generated
	// plugins holds the address managers and the DNS servers.
	plugins configuration
}

func stateOf(c *core.Cluster) *state { return core.State[state](c) }

func setup(c *core.Cluster) {
	st := stateOf(c)
	st.staged, st.running = st.staged.clone(), st.running.clone()
	st.ipam, st.nodes = map[string]bool{}, map[string]generated{}
	st.plugins = configuration{ipams: {}, dnsServers: {}}
	network.SetOverlay(c, st)
	c.Hooks.Bridge = func(node, name string) (string, bool) {
		if vnet := st.running[vnets][name]; vnet != nil {
			return vnet["zone"], st.nodes[node].vnets[name]
		}
		return network.LocalZone, network.IsBridge(network.Running(c, node, name))
	}
	c.Hooks.BridgeMTU = func(node, name string) int {
		zone := st.running[zones][st.running[vnets][name]["zone"]]
		if zone["type"] == "vxlan" || zone["type"] == "evpn" {
			return cmp.Or(zone.Int("mtu"), 1450)
		}
		return cmp.Or(zone.Int("mtu"), network.MTU(c, node, zone.Or("bridge", name)), 1500)
	}
	c.Hooks.Resources = append(c.Hooks.Resources, st.resources)
}

// Status is what tests can learn of the SDN.
type Status struct {
	// Applies counts the calls that committed the configuration.
	Applies int
	// Pending says that there are edits which have not been applied.
	Pending bool
	// Locked says that someone holds the global lock.
	Locked bool
}

// StatusOf reports on a cluster's SDN.
func StatusOf(c *core.Cluster) Status {
	st := stateOf(c)
	return Status{Applies: st.applies, Pending: st.pending(), Locked: st.lock != ""}
}

// RunningVnets lists the vnets that have been applied.
func RunningVnets(c *core.Cluster) []string {
	return slices.Sorted(maps.Keys(stateOf(c).running[vnets]))
}

// ZoneOf returns the zone of a vnet that has been applied, or "".
func ZoneOf(c *core.Cluster, vnet string) string { return stateOf(c).running[vnets][vnet]["zone"] }

func (st *state) pending() bool { return !maps.EqualFunc(st.staged, st.running, section.File.Equal) }

// locked runs a write if the caller has the token of the global lock, or
// nobody holds it. A token that is no longer current then does no harm.
func locked(r *core.Request, failure string, write func() error) error {
	err := r.WithClusterLock("domain-sdn", func() error {
		if token := stateOf(r.Cluster).lock; token != "" && token != r.Params["lock-token"] {
			return api.FailAt("Network/SDN.pm", 291, "invalid lock token provided!")
		}
		return write()
	})
	if err != nil {
		return api.Failf("%s: %v", failure, err)
	}
	return nil
}

// finishing runs an apply or a rollback. The lock is released only on request,
// though the parameter is documented to default to that.
func finishing(r *core.Request, failure string, finish func(st *state)) error {
	return locked(r, failure, func() error {
		st := stateOf(r.Cluster)
		finish(st)
		if r.Params.Bool("lock-token") && r.Params.Bool("release-lock") {
			st.lock = ""
		}
		return nil
	})
}

func routes(rt *core.Router) {
	allocate := core.Need("/sdn", "SDN.Allocate")
	var token, release api.Schema
	if rt.Version >= core.PVE9 {
		token = api.Schema{"lock-token": api.String()}
		release = token.With(api.Schema{"release-lock": api.Bool()})
		rt.Post("/cluster/sdn/lock", allocate, api.Schema{"allow-pending": api.Bool()}, acquireLock)
		rt.Delete("/cluster/sdn/lock", allocate, token.With(api.Schema{"force": api.Bool()}), releaseLock)
		fabricRoutes(rt)
		rt.Post("/cluster/sdn/rollback", allocate, release, func(r *core.Request) (any, error) {
			return nil, finishing(r, "could not rollback SDN configuration", func(st *state) { st.staged = st.running.clone() })
		})
	}
	rt.Put("/cluster/sdn", allocate, release, apply)
	for _, objects := range []objects{zoneObjects(), vnetObjects(), subnetObjects(), controllerObjects()} {
		objects.add(rt, token)
	}
	pluginRoutes(rt, token)
	nodeRoutes(rt)
}

func acquireLock(r *core.Request) (any, error) {
	st := stateOf(r.Cluster)
	err := locked(r, "could not acquire lock for SDN config", func() error {
		if st.pending() && !r.Params.Bool("allow-pending") {
			return api.FailAt("API2/Network/SDN.pm", 150, "configuration has pending changes")
		}
		st.lock = uuid.Must(uuid.NewV7()).String()
		return nil
	})
	if err != nil {
		return nil, err
	}
	return st.lock, nil
}

func releaseLock(r *core.Request) (any, error) {
	release := func() error {
		stateOf(r.Cluster).lock = ""
		return nil
	}
	if r.Params.Bool("force") {
		return nil, release()
	}
	return nil, locked(r, "could not release lock", release)
}

// apply commits at once, and leaves the nodes to a task that ends OK whatever
// happens on them. A node's reload also applies its own staged edits.
func apply(r *core.Request) (any, error) {
	err := finishing(r, "could not commit SDN config", func(st *state) {
		st.running = st.staged.clone()
		st.applies++
	})
	if err != nil {
		return nil, err
	}
	return r.Fork("reloadnetworkall", "", func(w *core.Worker) error {
		for _, node := range w.Nodes {
			w.Logf("%s: reloading network config", node.Name)
			if w.CheckRoute(node) != nil || w.Join(network.Reload(w.Worker(node.Name, core.Root))) != nil {
				w.Logf("command 'pvesh set /nodes/%s/network --regenerate-frr 0' failed: exit code 255", node.Name)
			}
		}
		return nil
	}).UPID, nil
}
