package guest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/datasource"

	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/provider/connection"
	"terraform.local/pve/proxmox/internal/provider/rows"
	"terraform.local/pve/proxmox/internal/pve"
)

// filters are the arguments by which both data sources select guests.
func filters(role func(*option.Option) *option.Option) option.Rows {
	return option.Rows{
		role(option.String("name")).Doc("The guest's name."),
		role(option.Set("tags", option.String("").Fold(strings.ToLower))).Doc("Tags that the guest has all of, in any case."),
		role(option.String("pool")).Doc("The guest's pool. Seeing it takes `Pool.Audit`."),
		role(option.Bool("template").Default(option.Null())).Doc("Whether the guest is a template."),
		option.String("node").Input().Doc("The node that the guest is on."),
	}
}

// Select returns the guests of the type that match the arguments of a data source.
func (t *Type) Select(ctx context.Context, client *pve.Client, arguments option.Value) ([]pve.Guest, error) {
	guests, err := guest.List(ctx, client, t.kind.Traits().Type)
	return slices.DeleteFunc(guests, func(g pve.Guest) bool {
		for name, have := range map[string]option.Value{
			"vm_id": option.Of(g.ID), "name": option.Of(g.Name), "pool": option.Of(g.Pool), "node": option.Of(g.Node), "template": option.Of(g.Template),
		} {
			if want := arguments.Get(name); want.IsSet() && !want.Equal(have) {
				return true
			}
		}
		return slices.ContainsFunc(arguments.Get("tags").Texts(), func(tag string) bool {
			return !slices.ContainsFunc(g.Tags, func(have string) bool { return strings.EqualFold(have, tag) })
		})
	}), err
}

// one is proxmox_vm or proxmox_container as a data source.
type one struct {
	connection.DataSource
	*Type
}

// NewDataSource returns the data source that reads one guest.
func (t *Type) NewDataSource() datasource.DataSource { return &one{Type: t} }

func (o *one) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_" + o.name
}

func (*one) arguments() option.Rows {
	return append(filters(func(row *option.Option) *option.Option { return row }), guest.ID("vm_id").Doc("The guest's id."))
}

func (o *one) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	reported := slices.DeleteFunc(rows.Reported(o.rows()), func(row *option.Option) bool { return row.Name == "planned_actions" })
	resp.Schema = rows.DataSourceSchema(fmt.Sprintf("The one %s that matches all the arguments, with its options, devices and addresses.", o.kind.Traits().Word()), o.arguments(), reported)
}

func (o *one) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	arguments, word := rows.Value(req.Config.Raw), o.kind.Traits().Word()
	var written []string
	for _, row := range o.arguments() {
		if v := arguments.Get(row.Name); v.IsSet() {
			written = append(written, row.Name+" = "+rows.Literal(row, v))
		}
	}
	if written == nil {
		resp.Diagnostics.AddError("No "+word+" is selected", "Set vm_id, name, tags, pool, template or node.")
		return
	}
	matches, err := o.Select(ctx, o.Client, arguments)
	switch selection := strings.Join(written, ", "); {
	case err != nil:
		resp.Diagnostics.Append(connection.Diagnostic("Cannot list the guests", err))
	case len(matches) == 0:
		resp.Diagnostics.AddError(fmt.Sprintf("No %s has %s", word, selection),
			fmt.Sprintf("Or the login lacks %s on it. For a list that may be empty, use proxmox_%ss.", pve.VMAudit, o.name))
	case len(matches) > 1:
		var candidates []string
		for _, g := range matches {
			candidates = append(candidates, fmt.Sprintf("%d (%s) on %s", g.ID, g.Name, g.Node))
		}
		resp.Diagnostics.AddError(fmt.Sprintf("Several guests have %s", selection),
			fmt.Sprintf("They are %s. Add an argument that tells them apart, or use proxmox_%ss.", option.Enumerate(candidates, "and"), o.name))
	default:
		result, err := o.manager(o.Connection).Inspect(ctx, matches[0].ID)
		if resp.Diagnostics.Append(o.outcome(result.Warnings, err)...); err != nil {
			return
		}
		state := result.State.With(arguments.Get("node"), "node")
		resp.State.Raw = rows.Raw(state, req.Config.Raw.Type())
	}
}

// many is proxmox_vms or proxmox_containers.
type many struct {
	connection.DataSource
	*Type
}

// NewListDataSource returns the data source that lists guests.
func (t *Type) NewListDataSource() datasource.DataSource { return &many{Type: t} }

func (m *many) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_" + m.name + "s"
}

func (m *many) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	entry := option.Object("",
		option.Int("vm_id").Doc("The guest's id."),
		option.String("name").Doc("The guest's name."),
		option.String("node").Doc("The node that the guest is on."),
		option.String("pool").Doc("The guest's pool."),
		option.Set("tags", option.String("")).Doc("The guest's tags."),
		option.Bool("template").Doc("Whether the guest is a template."),
		option.Bool("running").Doc("Whether the guest is powered on."),
	)
	resp.Schema = rows.DataSourceSchema(
		fmt.Sprintf("The %ss that match all the arguments. Those on a node that is down are listed as the cluster last heard of them.", m.kind.Traits().Word()),
		filters((*option.Option).Input), option.Rows{option.List(m.name+"s", entry).Doc("The matches, by id.")})
}

func (m *many) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	arguments := rows.Value(req.Config.Raw)
	matches, err := m.Select(ctx, m.Client, arguments)
	if err != nil {
		resp.Diagnostics.Append(connection.Diagnostic("Cannot list the guests", err))
		return
	}
	entries := make([]option.Value, len(matches))
	for i, g := range matches {
		entries[i] = option.ObjectOf(option.Fields{
			"vm_id": option.Of(g.ID), "name": option.OrNull(g.Name), "node": option.Of(g.Node), "pool": option.OrNull(g.Pool),
			"tags": option.TextsOf(g.Tags...), "template": option.Of(g.Template), "running": option.Of(g.Status == "running"),
		})
	}
	resp.State.Raw = rows.Raw(arguments.With(option.ListOf(entries...), m.name+"s"), req.Config.Raw.Type())
}
