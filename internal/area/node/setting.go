package node

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

func nodeRow() *option.Option { return object.Node("node").Required().Doc("The name of the node.") }

var everyNode = object.ListOnNodes(object.ListOnly)

func pathOf(v option.Value, parts ...string) string {
	return pve.Path("nodes", v.Get("node").Text()) + pve.Path(parts...)
}

// absence is a pve.ErrGone that says what is missing, and the way out.
type absence struct{ summary, detail string }

func (a absence) Error() string { return a.summary + ". " + a.detail }
func (absence) Unwrap() error   { return pve.ErrGone }

// get reads a path below the object's node. The settings of a node that has left the cluster are gone.
func get(ctx context.Context, c *object.Cluster, v option.Value, out any, parts ...string) error {
	err := c.Get(ctx, pathOf(v, parts...), nil, out)
	if err != nil {
		if missing := missingNode(ctx, c, v); missing != nil {
			return missing
		}
	}
	return err
}

func getConfig(ctx context.Context, c *object.Cluster, v option.Value, path string) (option.Config, error) {
	var reply object.FlatObject
	err := get(ctx, c, v, &reply, path)
	return option.Config(reply), err
}

func missingNode(ctx context.Context, c *object.Cluster, v option.Value) error {
	cluster, _ := c.Resources(ctx)
	if name, names := v.Get("node").Text(), cluster.NodeNames(); len(names) > 0 && !slices.Contains(names, name) {
		return absence{fmt.Sprintf("there is no node %q", name), "The cluster has " + option.Enumerate(names, "and") + "."}
	}
	return nil
}

// asProblem reports an absence. It may be drift, and so must not fail the plan of a destroy.
func asProblem(err error) contract.Problems {
	if missing, found := errors.AsType[absence](err); found {
		return contract.Problems{{Severity: contract.ErrorAtApply, Summary: missing.summary, Detail: missing.detail}}
	}
	return nil
}

type review = func(ctx context.Context, c *object.Cluster, change contract.Change) contract.Problems

// onNode runs a review, which may be nil, of a creation or an update on a node that the cluster has.
func onNode(next review) review {
	return func(ctx context.Context, c *object.Cluster, change contract.Change) contract.Problems {
		if !change.Planned.Get("node").IsSet() {
			return nil
		}
		if problems := asProblem(missingNode(ctx, c, change.Planned)); problems != nil || next == nil {
			return problems
		}
		return next(ctx, c, change)
	}
}

// setting is the store of a Singleton.
type setting struct {
	read  func(ctx context.Context, c *object.Cluster, v option.Value) (option.Config, error)
	write func(ctx context.Context, c *object.Cluster, edit object.Edit) error
	// reset gets the edit of a destruction. Without it, that changes nothing.
	reset func(ctx context.Context, c *object.Cluster, edit object.Edit) error
}

func (s setting) Read(ctx context.Context, c *object.Cluster, v option.Value) (option.Config, error) {
	return s.read(ctx, c, v)
}

func (s setting) Create(ctx context.Context, c *object.Cluster, edit object.Edit) (option.Config, error) {
	return nil, s.write(ctx, c, edit)
}

func (s setting) Update(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	return s.write(ctx, c, edit)
}

func (s setting) Delete(ctx context.Context, c *object.Cluster, edit object.Edit) error {
	if s.reset == nil {
		return nil
	}
	return s.reset(ctx, c, edit)
}

// address declares an IP address as a node's files take it.
func address(name string) *option.Option {
	return option.Address(name, option.AnyIP).Required().Pattern(`[^%]+`, "an address, without the name of an interface")
}
