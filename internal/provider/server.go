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

// server hands the calls that a plan makes for each guest straight to its type, and all else to the framework.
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

// direct returns the guest type and the connection for a call that can do without the framework.
func (s *server) direct(typeName string) (*guest.Type, *connection.Connection, bool) {
	t, conn := s.guests[typeName], s.provider.connection.Load()
	return t, conn, t != nil && conn != nil && !conn.Unknown
}

func (s *server) stoppable(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	detach := context.AfterFunc(s.stopped, cancel)
	return ctx, func() { detach(); cancel() }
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
	if t, conn, ok := s.direct(req.TypeName); ok {
		t.NoteInState(conn, req)
		if resp := t.UpgradeDirectly(req); resp != nil {
			return resp, nil
		}
	}
	return s.framework.UpgradeResourceState(ctx, req)
}

func (s *server) ReadResource(ctx context.Context, req *tfprotov6.ReadResourceRequest) (*tfprotov6.ReadResourceResponse, error) {
	if t, conn, ok := s.direct(req.TypeName); ok {
		ctx, done := s.stoppable(ctx)
		defer done()
		if resp := t.ReadDirectly(ctx, conn, req); resp != nil {
			return resp, nil
		}
	}
	return s.framework.ReadResource(ctx, req)
}

func (s *server) PlanResourceChange(ctx context.Context, req *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	if t, conn, ok := s.direct(req.TypeName); ok {
		ctx, done := s.stoppable(ctx)
		defer done()
		if resp := t.PlanDirectly(ctx, conn, req); resp != nil {
			return resp, nil
		}
	}
	return s.framework.PlanResourceChange(ctx, req)
}
