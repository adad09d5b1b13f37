package network

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

func networkPath(node string) string { return pve.Path("nodes", node, "network") }

// node is what a run knows of one node's network, and the transaction that edits it.
type node struct {
	c    *object.Cluster
	name string
	round

	mu sync.Mutex
	// earlierPlan and planned have the steps that the process before this one and this one have planned, by key, until they come.
	earlierPlan, planned map[string]step
	// applies says that a step has come.
	applies bool
	held    []step
	owed    layout
}

// round belongs to the one transaction that is open.
type round struct {
	// carried counts the held steps that are written.
	carried int
	// failure says why the file may hold a part of what belongs together.
	failure error
	// mayReload says that the reload's task was started, and that its end is not known.
	mayReload bool
}

type nodes struct{ sync.Map }

func nodeOf(c *object.Cluster, name string) *node {
	all := contract.Shared(c.Session, func() *nodes { return &nodes{} })
	stored, _ := all.LoadOrStore(name, sync.OnceValue(func() *node {
		n := &node{c: c, name: name, planned: map[string]step{}, owed: layout{}}
		n.earlierPlan, _ = plannedSteps.Get(c.Session, name)
		if owed, found := owedRemovals.Get(c.Session, name); found {
			n.owed = owed
		}
		return n
	}))
	return stored.(func() *node)()
}

// named returns as much of an interface's state as interfaceEndpoint needs.
func (n *node) named(name string) option.Value {
	return option.ObjectOf(option.Fields{"node": option.Of(n.name), "name": option.Of(name)})
}

// interfaces is the store of the interfaces of one of PVE's types.
type interfaces struct {
	kind string
	rows option.Rows
}

// An update that does not repeat an address removes it.
var interfaceEndpoint = object.Endpoint{Path: "/nodes/{node}/network", Param: "iface", Name: "{name}", Repeat: []string{"type", "cidr", "cidr6"}}

// config spells a state or a plan in PVE's keys. It is nil for a null one.
func (s interfaces) config(iface option.Value) option.Config {
	if iface.IsNull() {
		return nil
	}
	config := option.Config{"type": s.kind}
	for _, f := range option.Leaves(s.rows, nil, "") {
		if v := iface.Get(f.Path...); !v.IsNull() {
			f.Write(config, v)
		}
	}
	return settingsOf(iface.Get("name").Text(), config)
}

func stepOf(iface option.Value, have, want option.Config) step {
	return step{Name: iface.Get("name").Text(), Have: have, Want: want, Allowed: allowedIn(iface)}
}

func allowedIn(it option.Value) (addresses []string) {
	for _, text := range it.Get(allowDisconnect).Texts() {
		addresses = append(addresses, addressOf(text).String())
	}
	return addresses
}

// read returns an interface with its staged edits.
func (n *node) read(ctx context.Context, name string) (option.Config, error) {
	config, err := interfaceEndpoint.Read(ctx, n.c, n.named(name))
	switch config["type"] {
	case ovsNIC:
		config["type"] = nic
	case ovsBridge:
		now, _, err := n.list(ctx)
		return now.withOnlyNICs(name, config), err
	}
	return config, err
}

func (s interfaces) listOn(node string) object.Lister {
	return func(ctx context.Context, c *object.Cluster) (ids []string, _ error) {
		now, _, err := nodeOf(c, node).list(ctx)
		for name, iface := range now {
			if iface["type"] == s.kind && (s.kind != nic || now.hasSettings(name)) {
				ids = append(ids, node+"/"+name)
			}
		}
		return ids, err
	}
}

// Read shows an interface as this run's held steps will leave it, and without an edit of ours that is only staged.
func (s interfaces) Read(ctx context.Context, c *object.Cluster, iface option.Value) (config option.Config, err error) {
	n, name := nodeOf(c, iface.Get("node").Text()), iface.Get("name").Text()
	held, isHeld := n.heldAs(name)
	if !isHeld && c.Session.Plans.InState(interfaceRef(iface)) {
		n.forgive(name)
	}
	if isHeld || s.kind != nic && slices.Contains(n.owedNames(), name) {
		config = settingsOf(name, held.Want)
	} else if config, err = n.read(ctx, name); err == nil || errors.Is(err, pve.ErrGone) {
		config, err = n.inEffect(ctx, name, config)
	}
	switch {
	case err != nil:
		return nil, err
	case config == nil:
		return nil, pve.ErrGone
	case config["type"] != s.kind:
		return nil, fmt.Errorf("that name belongs to an interface of the type %q", config["type"])
	}
	return config, nil
}

func (s interfaces) Create(ctx context.Context, c *object.Cluster, edit object.Edit) (option.Config, error) {
	edit.Want["type"] = s.kind
	return nil, applyStep(ctx, c, edit, edit.Want)
}

func (interfaces) Update(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	if err := checkMethod(edit.Have); err != nil {
		return err
	}
	return applyStep(ctx, c, edit, edit.Want)
}

func checkMethod(iface option.Config) error {
	for _, key := range []string{"method", "method6"} {
		if method := iface[key]; method != "static" && method != "manual" && method != "" {
			return fmt.Errorf("it gets its address by %q, which any edit through Proxmox's API would turn off; edit /etc/network/interfaces on the node instead", method)
		}
	}
	return nil
}

func (interfaces) Delete(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	return applyStep(ctx, c, edit, nil)
}

func applyStep(ctx context.Context, c *object.Cluster, edit object.Edit, want option.Config) error {
	return nodeOf(c, edit.Object.Get("node").Text()).apply(ctx, edit, stepOf(edit.Object, edit.Have, want))
}
