package object

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Listing describes a data source that reports a list of objects.
type Listing struct {
	// Name is the data source's type without "proxmox_", and Attribute holds the list.
	Name, Attribute string
	Doc             string
	Arguments       option.Rows
	// Rows describe one object. The list is sorted by the first.
	Rows option.Rows
	// Path and Params ask for the list. Path can name arguments in braces, as in "/nodes/{node}/network".
	Path   string
	Params pve.Params
	// Complete adds to an object what the list leaves out. It may be nil.
	Complete func(ctx context.Context, c *Cluster, listed option.Config) (option.Config, error)
}

// DataSources returns the listings as an Area lists them.
func DataSources(listings ...*Listing) (all []*contract.DataSource) {
	for _, l := range listings {
		list := option.List(l.Attribute, option.Object("", l.Rows...)).Output().Doc("The results, sorted by `" + l.Rows[0].Name + "`.")
		all = append(all, &contract.DataSource{Schema: contract.Schema{Name: l.Name, Doc: l.Doc, Rows: append(slices.Clone(l.Arguments), list)}, Fetch: l.fetch})
	}
	return all
}

// One returns the data source that reports the one object whose first row has a given value.
func (l *Listing) One(name string) *contract.DataSource {
	key := *l.Rows[0]
	key.Spec.Checks = nil // Proxmox's own objects need not have a name that a resource may have.
	outputs := l.Rows[1:].Outputs(func(*option.Option) bool { return false })
	return &contract.DataSource{
		Schema: contract.Schema{
			Name: name, Rows: append(option.Rows{key.Input().Required()}, outputs...),
			Doc: fmt.Sprintf("Looks up one %s, with the same attributes as an entry of `proxmox_%s`. It fails if there is no match.", name, l.Name),
		},
		Fetch: func(ctx context.Context, run *contract.Run, arguments option.Value) (contract.Result, error) {
			c, wanted := ClusterOf(run), arguments.Get(key.Name)
			configs, err := c.List(ctx, l.Path, l.Params)
			if err != nil {
				return contract.Result{}, err
			}
			var names []string
			for _, config := range configs {
				if found := DecodeItem(l.Rows[:1], config).Get(key.Name); !key.Same(found, wanted) {
					names = append(names, found.Text())
					continue
				}
				if l.Complete != nil {
					config, err = l.Complete(ctx, c, config)
				}
				return contract.Result{State: DecodeItem(l.Rows, config).With(wanted, key.Name)}, err
			}
			return contract.Result{}, notFound(fmt.Sprintf("There is no %s %s", name, wanted.Text()), names)
		},
	}
}

func (l *Listing) fetch(ctx context.Context, run *contract.Run, arguments option.Value) (contract.Result, error) {
	c := ClusterOf(run)
	configs, err := c.List(ctx, fillPath(l.Path, arguments), l.Params)
	if l.Complete != nil && err == nil {
		configs, err = readEach(ctx, configs, func(ctx context.Context, listed option.Config) (option.Config, error) {
			return l.Complete(ctx, c, listed)
		})
	}
	items := make([]option.Value, len(configs))
	for i, config := range configs {
		items[i] = DecodeItem(l.Rows, config)
	}
	key := l.Rows[0].Name
	slices.SortFunc(items, func(a, b option.Value) int { return strings.Compare(a.Get(key).Text(), b.Get(key).Text()) })
	return contract.Result{State: arguments.With(option.ListOf(items...), l.Attribute)}, err
}
