package core

import (
	"maps"
	"reflect"

	"github.com/huandu/go-clone"

	"terraform.local/pve/proxmox/internal/pvesim/api"
)

// OnNodes marks an area's state that is not in the cluster's file system, and so does not go stale on a node that is cut off.
type OnNodes interface{ KeptOnNodes() }

// replica is a node's copy of the cluster's file system.
type replica struct {
	guests     map[int]*Guest
	storages   map[string]*Storage
	access     Access
	datacenter api.Params
	areas      map[reflect.Type]any
	ha         HA
}

var replicator = func() *clone.Allocator {
	allocator := clone.NewAllocator(nil, nil)
	for _, shared := range []any{&Cluster{}, &Task{}, &Node{}, reflect.TypeFor[Node]()} {
		allocator.MarkAsOpaquePointer(reflect.TypeOf(shared))
	}
	return allocator
}()

// SetCutOff takes a node out of the cluster's membership, which leaves it with the configuration as it is now, or lets it join again.
func (c *Cluster) SetCutOff(node *Node, cutOff bool) {
	if node.CutOff == cutOff {
		return
	}
	if node.CutOff, node.replica = cutOff, nil; cutOff {
		areas := maps.Clone(c.areas)
		maps.DeleteFunc(areas, func(_ reflect.Type, state any) bool { return isOnNodes(state) })
		current := &replica{c.Guests, c.Storages, c.Access, c.Datacenter, areas, c.Hooks.HA}
		node.replica, _ = reflect.TypeAssert[*replica](replicator.CloneSlowly(reflect.ValueOf(current)))
	}
}

func isOnNodes(state any) bool {
	_, marked := state.(OnNodes)
	return marked
}

// seenFrom returns the cluster as a node reads it. The result is not for writes, nor for starting tasks.
func (c *Cluster) seenFrom(name string) *Cluster {
	old := c.FindNode(name).replica
	if old == nil {
		return c
	}
	view := *c
	view.Guests, view.Storages, view.Access, view.Datacenter = maps.Clone(old.guests), old.storages, old.access, old.datacenter
	view.areas, view.Hooks.HA = old.areas, old.ha
	for key, state := range c.areas {
		if isOnNodes(state) {
			view.areas[key] = state
		}
	}
	// Its own guests go on running and stopping, and nobody else can edit them.
	for id, g := range c.Guests {
		if g.Node == name && view.Guests[id] != nil {
			view.Guests[id] = g
		}
	}
	return &view
}

// IsMember reports whether the node is in the part of the cluster that is not cut off.
func (n *Node) IsMember() bool { return n.Online && !n.CutOff }

// Sees reports whether the worker's node has a node in its membership.
func (w *Worker) Sees(node *Node) bool {
	return node.Name == w.Node || !w.FindNode(w.Node).CutOff && (node.IsMember() || node.JustDied)
}

// Quorate reports whether the worker's node has quorum.
func (w *Worker) Quorate() bool {
	return w.Cluster.Quorate() && (!w.FindNode(w.Node).CutOff || len(w.Nodes) == 1)
}

// CheckQuorum fails if the cluster's configuration is read-only on the worker's node.
func (w *Worker) CheckQuorum() error {
	if !w.Quorate() {
		return api.Failf("cluster not ready - no quorum?")
	}
	return nil
}

// CheckRoute fails as the API's proxy does if the worker's node cannot connect to another.
func (w *Worker) CheckRoute(node *Node) error {
	isolated := func(n *Node) bool { return n.CutOff && !n.KeepsRoute }
	switch {
	case node.Name == w.Node && node.Online:
		return nil
	case node.JustDied:
		return &api.Error{Status: StatusBrokenHop, Message: "Connection reset by peer"}
	case !node.Online || isolated(node) || isolated(w.FindNode(w.Node)):
		return &api.Error{Status: StatusNoRoute, Message: "No route to host"}
	}
	return nil
}
