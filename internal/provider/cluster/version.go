// Package cluster holds the data sources that describe the cluster itself.
package cluster

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"

	"terraform.local/pve/proxmox/internal/provider/connection"
)

type versionSource struct{ connection.DataSource }

// NewVersion returns the data source proxmox_version.
func NewVersion() datasource.DataSource { return &versionSource{} }

type versionModel struct {
	Version      string `tfsdk:"version"`
	Release      string `tfsdk:"release"`
	Major        int    `tfsdk:"major"`
	Minor        int    `tfsdk:"minor"`
	RepositoryID string `tfsdk:"repository_id"`
}

func (*versionSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_version"
}

func (*versionSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "The version of Proxmox VE on the node that the provider talks to.",
		Attributes: map[string]schema.Attribute{
			"version":       text("Full version, such as `9.2.11`."),
			"release":       text("Release, such as `9.2`."),
			"major":         number("First number of the release."),
			"minor":         number("Second number of the release."),
			"repository_id": text("Revision that this version was built from."),
		},
	}
}

func (s *versionSource) Read(ctx context.Context, _ datasource.ReadRequest, resp *datasource.ReadResponse) {
	v, err := s.Client.Version(ctx)
	if err != nil {
		resp.Diagnostics.Append(connection.Diagnostic("Cannot read the version of Proxmox VE", err))
		return
	}
	major, minor := v.Numbers()
	resp.Diagnostics.Append(resp.State.Set(ctx, versionModel{v.Version, v.Release, major, minor, v.RepoID})...)
}
