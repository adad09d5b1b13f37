package connection

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/resource"
)

// Resource is embedded in a resource or list resource to receive the
// connection. That is nil during validation, which precedes configuring.
type Resource struct{ *Connection }

// Configure implements resource.ResourceWithConfigure.
func (r *Resource) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	r.Connection, _ = req.ProviderData.(*Connection)
}

// DataSource is Resource for a data source.
type DataSource struct{ *Connection }

// Configure implements datasource.DataSourceWithConfigure.
func (d *DataSource) Configure(_ context.Context, req datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	d.Connection, _ = req.ProviderData.(*Connection)
}

// Ephemeral is Resource for an ephemeral resource.
type Ephemeral struct{ *Connection }

// Configure implements ephemeral.EphemeralResourceWithConfigure.
func (e *Ephemeral) Configure(_ context.Context, req ephemeral.ConfigureRequest, _ *ephemeral.ConfigureResponse) {
	e.Connection, _ = req.ProviderData.(*Connection)
}
