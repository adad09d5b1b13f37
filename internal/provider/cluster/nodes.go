package cluster

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"

	"terraform.local/pve/proxmox/internal/provider/connection"
)

const mebibyte = 1 << 20

type nodesSource struct{ connection.DataSource }

// NewNodes returns the data source proxmox_nodes.
func NewNodes() datasource.DataSource { return &nodesSource{} }

type nodesModel struct {
	Names       []string    `tfsdk:"names"`
	OnlineNames []string    `tfsdk:"online_names"`
	Nodes       []nodeModel `tfsdk:"nodes"`
}

type nodeModel struct {
	Name       string `tfsdk:"name"`
	Online     bool   `tfsdk:"online"`
	CPUs       *int   `tfsdk:"cpus"`
	Memory     *int64 `tfsdk:"memory"`
	MemoryUsed *int64 `tfsdk:"memory_used"`
}

func (*nodesSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_nodes"
}

func (*nodesSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "The nodes of the cluster.",
		Attributes: map[string]schema.Attribute{
			"names":        texts("Names of all nodes, sorted."),
			"online_names": texts("Names of the nodes that are online, sorted."),
			"nodes": objects("All nodes, sorted by name. The figures are null where Proxmox gives none, as it does without `Sys.Audit` on the node.", map[string]schema.Attribute{
				"name":        text("Name of the node."),
				"online":      flag("Whether it is online."),
				"cpus":        number("Logical CPUs."),
				"memory":      number("Installed memory, in MiB."),
				"memory_used": number("Memory in use, in MiB."),
			}),
		},
	}
}

func (s *nodesSource) Read(ctx context.Context, _ datasource.ReadRequest, resp *datasource.ReadResponse) {
	cluster, err := s.Client.Resources(ctx)
	if err != nil {
		resp.Diagnostics.Append(connection.Diagnostic("Cannot list the nodes", err))
		return
	}
	state := nodesModel{Names: cluster.NodeNames(), OnlineNames: []string{}, Nodes: []nodeModel{}}
	for _, node := range cluster.Nodes {
		model := nodeModel{Name: node.Name, Online: node.Online}
		if node.MaxMem > 0 {
			model.CPUs, model.Memory, model.MemoryUsed = new(node.CPUs), new(node.MaxMem/mebibyte), new(node.Mem/mebibyte)
		}
		state.Nodes = append(state.Nodes, model)
		if node.Online {
			state.OnlineNames = append(state.OnlineNames, node.Name)
		}
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, state)...)
}
