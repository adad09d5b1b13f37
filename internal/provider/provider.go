// Package provider joins the contract to Terraform. It holds the provider's own arguments, the list of areas,
// one adapter to the plugin framework for each kind of block, and a direct path past the framework for resources.
package provider

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
)

// Options says what a server serves.
type Options struct {
	Version string
	Areas   []contract.Area
	// DataDir is the CLI's own folder, in which runs leave notes for each other. With "" they leave none.
	DataDir string
	// Review finds the mistakes in a resource that only the configuration's files show. It may be nil.
	Review func(typeName string, config option.Value) contract.Problems
	// Omits reports whether the files are known to set an attribute in no resource of a type. It may be nil.
	Omits func(typeName, attribute string) bool
	// Refreshes reports whether the CLI is known to refresh each resource before its first plan. It may be nil.
	Refreshes func() bool
	// DestroysAfterRefresh reports whether the CLI is known to refresh all resources before it plans to destroy them. It may be nil.
	DestroysAfterRefresh func() bool
	// Transport replaces the network, for tests in one process. It may be nil.
	Transport http.RoundTripper
	// TaskPollTimeout is that of pve.Config, which tests shorten.
	TaskPollTimeout time.Duration
}

type proxmox struct {
	Options
	// run is nil until the provider is configured. The CLI only validates and upgrades before that.
	run atomic.Pointer[contract.Run]
}

var (
	_ provider.ProviderWithEphemeralResources = (*proxmox)(nil)
	_ provider.ProviderWithListResources      = (*proxmox)(nil)
	_ provider.ProviderWithActions            = (*proxmox)(nil)
)

func (p *proxmox) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = "proxmox", p.Version
}

func (p *proxmox) Resources(context.Context) (all []func() resource.Resource) {
	for _, area := range p.Areas {
		for _, r := range area.Resources {
			all = append(all, func() resource.Resource { return resourceAdapter{p, r} })
		}
	}
	return all
}

func (p *proxmox) ListResources(context.Context) (all []func() list.ListResource) {
	for _, area := range p.Areas {
		for _, r := range area.Resources {
			if r.Search != nil {
				all = append(all, func() list.ListResource { return resourceAdapter{p, r} })
			}
		}
	}
	return all
}

func (p *proxmox) DataSources(context.Context) (all []func() datasource.DataSource) {
	for _, area := range p.Areas {
		for _, d := range area.DataSources {
			all = append(all, func() datasource.DataSource { return dataSourceAdapter{p, d} })
		}
	}
	return all
}

func (p *proxmox) EphemeralResources(context.Context) (all []func() ephemeral.EphemeralResource) {
	for _, area := range p.Areas {
		for _, e := range area.Ephemerals {
			all = append(all, func() ephemeral.EphemeralResource { return ephemeralAdapter{p, e} })
		}
	}
	return all
}

func (p *proxmox) Actions(context.Context) (all []func() action.Action) {
	for _, area := range p.Areas {
		for _, a := range area.Actions {
			all = append(all, func() action.Action { return actionAdapter{p, a} })
		}
	}
	return all
}
