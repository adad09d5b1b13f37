package object

import (
	"context"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
)

// Listing describes a data source that reports a list of objects.
type Listing struct {
	// Name is the data source's type without the provider's prefix, and Attribute holds the list.
	Name, Attribute string
	Doc             string
	Arguments       option.Rows
	// Rows describe one object. The list is sorted by the first.
	Rows  option.Rows
	Fetch func(ctx context.Context, c *Cluster, arguments option.Value) ([]option.Config, error)
}

// Row returns the row of the list.
func (l *Listing) Row() *option.Option {
	return option.List(l.Attribute, option.Object("", l.Rows...)).Doc("What was found, sorted by `" + l.Rows[0].Name + "`.")
}

// Read returns the arguments together with the list.
func (l *Listing) Read(ctx context.Context, c *Cluster, arguments option.Value) (option.Value, error) {
	configs, err := l.Fetch(ctx, c, arguments)
	items := make([]option.Value, len(configs))
	for i, config := range configs {
		items[i] = DecodeItem(l.Rows, config)
	}
	key := l.Rows[0].Name
	slices.SortFunc(items, func(a, b option.Value) int { return strings.Compare(a.Get(key).Text(), b.Get(key).Text()) })
	return arguments.With(option.ListOf(items...), l.Attribute), err
}
