// Package provider is the provider itself: its arguments, and the areas whose
// resources it serves.
package provider

import (
	"context"
	"net/http"
	"sync/atomic"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/pve/proxmox/internal/provider/connection"
)

// Address is the provider's source address.
const Address = "terraform.local/pve/proxmox"

// area is what one package adds to the provider.
type area struct {
	resources     []func() resource.Resource
	dataSources   []func() datasource.DataSource
	ephemerals    []func() ephemeral.EphemeralResource
	listResources []func() list.ListResource
}

// served gathers all areas. Each adds itself from its own file, area_NAME.go.
var served area

func register(a area) {
	served.resources = append(served.resources, a.resources...)
	served.dataSources = append(served.dataSources, a.dataSources...)
	served.ephemerals = append(served.ephemerals, a.ephemerals...)
	served.listResources = append(served.listResources, a.listResources...)
}

type proxmox struct {
	version   string
	transport http.RoundTripper
	// connection is nil until the provider is configured.
	connection atomic.Pointer[connection.Connection]
}

var (
	_ provider.ProviderWithEphemeralResources = (*proxmox)(nil)
	_ provider.ProviderWithListResources      = (*proxmox)(nil)
)

// New returns the provider's factory.
func New(version string) func() provider.Provider { return NewWithTransport(version, nil) }

// NewWithTransport is New with the network replaced, for tests in one process.
func NewWithTransport(version string, transport http.RoundTripper) func() provider.Provider {
	return func() provider.Provider { return &proxmox{version: version, transport: transport} }
}

func (p *proxmox) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = "proxmox", p.version
}

func (*proxmox) Resources(context.Context) []func() resource.Resource { return served.resources }

func (*proxmox) DataSources(context.Context) []func() datasource.DataSource {
	return served.dataSources
}

func (*proxmox) EphemeralResources(context.Context) []func() ephemeral.EphemeralResource {
	return served.ephemerals
}

func (*proxmox) ListResources(context.Context) []func() list.ListResource {
	return served.listResources
}
