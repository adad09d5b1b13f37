package object

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"

	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/engine/object/catalog"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/provider/connection"
	"terraform.local/pve/proxmox/internal/provider/rows"
)

// DataSources returns a data source for each listing.
func DataSources() []func() datasource.DataSource {
	var all []func() datasource.DataSource
	for _, listing := range catalog.Listings {
		all = append(all, func() datasource.DataSource { return &listSource{listing: listing} })
	}
	return all
}

type listSource struct {
	connection.DataSource
	listing *object.Listing
}

var _ datasource.DataSourceWithValidateConfig = (*listSource)(nil)

func (s *listSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_" + s.listing.Name
}

func (s *listSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = rows.DataSourceSchema(s.listing.Doc, s.listing.Arguments, option.Rows{s.listing.Row()})
}

func (s *listSource) ValidateConfig(_ context.Context, req datasource.ValidateConfigRequest, resp *datasource.ValidateConfigResponse) {
	resp.Diagnostics.Append(rows.Faults(s.listing.Arguments, s.listing.Arguments.Validate(rows.Value(req.Config.Raw)))...)
}

func (s *listSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	found, err := s.listing.Read(ctx, cluster(s.Connection), rows.Value(req.Config.Raw))
	if err != nil {
		resp.Diagnostics.Append(connection.Diagnostic("Cannot read proxmox_"+s.listing.Name, err))
		return
	}
	store(ctx, &resp.State, found)
}
