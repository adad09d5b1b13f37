package provider

import (
	"context"
	"net/http"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform.local/pve/proxmox/internal/provider/connection"
	"terraform.local/pve/proxmox/internal/provider/guest"
)

// framework is the plugin framework's server.
type framework = tfprotov6.ProviderServerWithListResource //nolint:staticcheck // The protocol has no other way to list resources yet.

// server hands the calls that a run makes for each guest straight to its type, and all else to the framework.
type server struct {
	framework
	provider *proxmox
	guests   map[string]*guest.Type
	// stopped ends when the CLI is interrupted.
	stopped context.Context //nolint:containedctx // It lives as long as the server.
	stop    context.CancelFunc
}

// NewServer returns the provider as the CLI talks to it. transport replaces the network, unless it is nil.
func NewServer(version string, transport http.RoundTripper) tfprotov6.ProviderServer {
	s := &server{provider: &proxmox{version: version, transport: transport}, guests: map[string]*guest.Type{}}
	s.framework = providerserver.NewProtocol6(s.provider)().(framework)
	s.stopped, s.stop = context.WithCancel(context.Background())
	for _, t := range guest.Types {
		s.guests[t.Name()] = t
	}
	return s
}

func (s *server) StopProvider(ctx context.Context, req *tfprotov6.StopProviderRequest) (*tfprotov6.StopProviderResponse, error) {
	s.stop()
	return s.framework.StopProvider(ctx, req)
}

// serve answers a call on a configured provider directly if it can, and else through the framework.
func serve[Request, Response any](ctx context.Context, s *server, typeName string, req *Request,
	direct func(*guest.Type, context.Context, *connection.Connection, *Request) *Response, usual func(context.Context, *Request) (*Response, error),
) (*Response, error) {
	if t, conn := s.guests[typeName], s.provider.connection.Load(); t != nil && conn != nil && !conn.Unknown {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.stopped, cancel)()
		if resp := direct(t, ctx, conn, req); resp != nil {
			return resp, nil
		}
	}
	return usual(ctx, req)
}

func (s *server) ValidateResourceConfig(ctx context.Context, req *tfprotov6.ValidateResourceConfigRequest) (*tfprotov6.ValidateResourceConfigResponse, error) {
	if t := s.guests[req.TypeName]; t != nil {
		if resp := t.ValidateDirectly(req); resp != nil {
			return resp, nil
		}
	}
	return s.framework.ValidateResourceConfig(ctx, req)
}

func (s *server) UpgradeResourceState(ctx context.Context, req *tfprotov6.UpgradeResourceStateRequest) (*tfprotov6.UpgradeResourceStateResponse, error) {
	return serve(ctx, s, req.TypeName, req, (*guest.Type).UpgradeDirectly, s.framework.UpgradeResourceState)
}

func (s *server) ReadResource(ctx context.Context, req *tfprotov6.ReadResourceRequest) (*tfprotov6.ReadResourceResponse, error) {
	return serve(ctx, s, req.TypeName, req, (*guest.Type).ReadDirectly, s.framework.ReadResource)
}

func (s *server) PlanResourceChange(ctx context.Context, req *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	return serve(ctx, s, req.TypeName, req, (*guest.Type).PlanDirectly, s.framework.PlanResourceChange)
}

func (s *server) ApplyResourceChange(ctx context.Context, req *tfprotov6.ApplyResourceChangeRequest) (*tfprotov6.ApplyResourceChangeResponse, error) {
	return serve(ctx, s, req.TypeName, req, (*guest.Type).ApplyDirectly, s.framework.ApplyResourceChange)
}
