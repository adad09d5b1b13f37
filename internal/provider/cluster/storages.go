package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/pve/proxmox/internal/provider/connection"
	"terraform.local/pve/proxmox/internal/pve"
)

type storagesSource struct{ connection.DataSource }

// NewStorages returns the data source proxmox_storages.
func NewStorages() datasource.DataSource { return &storagesSource{} }

type storagesModel struct {
	Node        types.String   `tfsdk:"node"`
	ContentType types.String   `tfsdk:"content_type"`
	Names       []string       `tfsdk:"names"`
	Storages    []storageModel `tfsdk:"storages"`
}

type storageModel struct {
	Name          string            `tfsdk:"name"`
	Node          string            `tfsdk:"node"`
	Type          string            `tfsdk:"type"`
	ContentTypes  []pve.ContentType `tfsdk:"content_types"`
	Shared        bool              `tfsdk:"shared"`
	Active        bool              `tfsdk:"active"`
	Formats       []string          `tfsdk:"formats"`
	DefaultFormat string            `tfsdk:"default_format"`
	Total         int64             `tfsdk:"total_bytes"`
	Used          int64             `tfsdk:"used_bytes"`
	Free          int64             `tfsdk:"free_bytes"`
}

func (*storagesSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_storages"
}

func (*storagesSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	contentTypes := []string{"images", "rootdir", "iso", "vztmpl", "import", "snippets", "backup"}
	resp.Schema = schema.Schema{
		MarkdownDescription: "The enabled storages on which the caller has `Datastore.Audit` or `Datastore.AllocateSpace`.",
		Attributes: map[string]schema.Attribute{
			"node": schema.StringAttribute{Optional: true, MarkdownDescription: "List only this node's. By default every online node's are listed."},
			"content_type": schema.StringAttribute{
				Optional: true, Validators: []validator.String{stringvalidator.OneOf(contentTypes...)},
				MarkdownDescription: "List only those that take this content: `" + strings.Join(contentTypes, "`, `") + "`.",
			},
			"names": texts("Their names, sorted, each once."),
			"storages": objects("One entry for each storage on each node, sorted by node and name.", map[string]schema.Attribute{
				"name":           text("Name of the storage."),
				"node":           text("Node that this entry describes."),
				"type":           text("Type, such as `dir`, `lvmthin` or `rbd`."),
				"content_types":  texts("Content that it takes, sorted."),
				"shared":         flag("Whether all nodes see the same content."),
				"active":         flag("Whether the node can reach it now."),
				"formats":        texts("Disk formats that it supports, sorted."),
				"default_format": text("Format of a disk that names none."),
				"total_bytes":    number("Capacity."),
				"used_bytes":     number("Space in use."),
				"free_bytes":     number("Space available."),
			}),
		},
	}
}

func (s *storagesSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var state storagesModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &state)...); resp.Diagnostics.HasError() {
		return
	}
	nodes, err := s.nodes(ctx, state.Node)
	if err != nil {
		resp.Diagnostics.Append(connection.Diagnostic("Cannot list storages", err))
		return
	}
	state.Names, state.Storages = []string{}, []storageModel{}
	for _, node := range nodes {
		storages, err := s.Client.Storages(ctx, node)
		switch summary := "Cannot list the storages of node " + node; {
		case err == nil:
			state.add(node, storages)
		case state.Node.IsNull() && errors.Is(err, pve.ErrUnreachable):
			// The cluster's list of online nodes lags.
			resp.Diagnostics.AddWarning(summary, "It is left out: "+err.Error())
		default:
			resp.Diagnostics.Append(connection.Diagnostic(summary, err))
			return
		}
	}
	slices.Sort(state.Names)
	state.Names = slices.Compact(state.Names)
	resp.Diagnostics.Append(resp.State.Set(ctx, state)...)
}

// nodes returns the wanted node, or else all that are online.
func (s *storagesSource) nodes(ctx context.Context, wanted types.String) ([]string, error) {
	cluster, err := s.Client.Resources(ctx)
	if err != nil {
		return nil, err
	}
	if wanted.IsNull() {
		cluster.Nodes = slices.DeleteFunc(cluster.Nodes, func(n pve.Node) bool { return !n.Online })
		return cluster.NodeNames(), nil
	}
	if _, ok := cluster.Node(wanted.ValueString()); !ok {
		return nil, fmt.Errorf("the cluster has no node %s; set node to one of: %s", wanted, strings.Join(cluster.NodeNames(), ", "))
	}
	return []string{wanted.ValueString()}, nil
}

func (m *storagesModel) add(node string, storages []pve.Storage) {
	for _, s := range storages {
		if !s.Enabled || !m.ContentType.IsNull() && !s.Holds(pve.ContentType(m.ContentType.ValueString())) {
			continue
		}
		m.Names = append(m.Names, s.Name)
		m.Storages = append(m.Storages, storageModel{
			Name: s.Name, Node: node, Type: s.Type, Shared: s.Shared, Active: s.Active,
			ContentTypes: append([]pve.ContentType{}, s.Content...), Formats: append([]string{}, s.Formats...), DefaultFormat: s.DefaultFormat,
			Total: s.Total, Used: s.Used, Free: s.Free,
		})
	}
}
