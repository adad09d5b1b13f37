package object

import (
	"context"
	"errors"
	"slices"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
)

// Lister returns the import ids of a type's objects, in any order. Beside an error, it returns those that it found.
type Lister func(ctx context.Context, c *Cluster) ([]string, error)

// ListAt is the Lister that reads the list at a path. id spells each entry's id, with its keys in braces, as in "{zone}".
func ListAt(path, id string) Lister {
	return ListWhere(path, id, func(option.Config) bool { return true })
}

// ListWhere is ListAt for the entries that keep selects.
func ListWhere(path, id string, keep func(entry option.Config) bool) Lister {
	return func(ctx context.Context, c *Cluster) (ids []string, _ error) {
		entries, err := c.List(ctx, path, nil)
		for _, entry := range entries {
			if keep(entry) {
				ids = append(ids, placeholder.ReplaceAllStringFunc(id, func(key string) string { return entry[key[1:len(key)-1]] }))
			}
		}
		return ids, err
	}
}

// ListOnNodes joins the Listers of all nodes. One that fails does not hide the objects of the others.
func ListOnNodes(of func(node string) Lister) Lister {
	return func(ctx context.Context, c *Cluster) (ids []string, _ error) {
		cluster, err := c.Resources(ctx)
		for _, node := range cluster.NodeNames() {
			found, failure := of(node)(ctx, c)
			ids, err = append(ids, found...), errors.Join(err, failure)
		}
		return ids, err
	}
}

// ListOnly is the Lister of one object that always exists.
func ListOnly(id string) Lister {
	return func(context.Context, *Cluster) ([]string, error) { return []string{id}, nil }
}

// sortedIDs calls List.
func (r *Resource) sortedIDs(ctx context.Context, run *contract.Run) ([]string, error) {
	ids, err := r.List(ctx, ClusterOf(run))
	return slices.Compact(slices.Sorted(slices.Values(ids))), err
}

func (r *Resource) inventory() contract.Inventory {
	inventory := contract.Inventory{IsUntouched: func(state option.Value) bool {
		return r.isSingleton(state) && !slices.ContainsFunc(r.fields(state), func(f option.Field) bool { return r.stores(f) && differs(f, state) })
	}}
	if r.List != nil {
		inventory.List = r.sortedIDs
	}
	if r.Guest != nil {
		inventory.Guest = r.guestOf
	}
	return inventory
}
