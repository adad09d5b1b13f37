package provider

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
)

// FrameworkServer is the plugin framework's server.
//
//nolint:staticcheck // The protocol has no other way yet to list resources or to run actions.
type FrameworkServer interface {
	tfprotov6.ProviderServerWithListResource
	tfprotov6.ActionServer
}

// Server is the provider as the CLI talks to it. It answers the calls that a run makes for every resource itself,
// because the framework's cost for each grows with the square of a schema's width, and would be most of a large plan.
// All other calls, and any request that is out of the ordinary, go to the framework.
type Server struct {
	FrameworkServer
	provider  *proxmox
	resources map[string]*contract.Resource
	actions   map[string]*contract.Action
	// stopped ends when the CLI is interrupted.
	stopped context.Context
	stop    context.CancelFunc
}

// NewServer returns a server that is not configured yet.
func NewServer(options Options) *Server {
	s := &Server{provider: &proxmox{Options: options}, resources: map[string]*contract.Resource{}, actions: map[string]*contract.Action{}}
	s.FrameworkServer = providerserver.NewProtocol6(s.provider)().(FrameworkServer)
	s.stopped, s.stop = context.WithCancel(context.Background())
	for _, area := range options.Areas {
		for _, r := range area.Resources {
			s.resources[r.TypeName()] = r
		}
		for _, a := range area.Actions {
			s.actions[a.TypeName()] = a
		}
	}
	return s
}

// Close ends the run, once the CLI has told the provider to exit.
func (s *Server) Close() {
	if run := s.provider.run.Load(); run != nil {
		run.Close()
	}
}

// Run returns what the resources share, or nil before the provider is configured.
func (s *Server) Run() *contract.Run { return s.provider.run.Load() }

// StopProvider interrupts the calls of both paths.
func (s *Server) StopProvider(ctx context.Context, req *tfprotov6.StopProviderRequest) (*tfprotov6.StopProviderResponse, error) {
	s.stop()
	return s.FrameworkServer.StopProvider(ctx, req)
}

// ValidateResourceConfig implements the protocol.
func (s *Server) ValidateResourceConfig(ctx context.Context, req *tfprotov6.ValidateResourceConfigRequest) (*tfprotov6.ValidateResourceConfigResponse, error) {
	c := call{Resource: s.resources[req.TypeName]}
	config := c.unpack(req.Config)
	// The framework tells an old CLI that it cannot take a write-only value.
	if c.Resource == nil || c.unusual || !c.WithoutWriteOnly(config).Equal(config) {
		return s.FrameworkServer.ValidateResourceConfig(ctx, req)
	}
	problems := c.Validate(config)
	if problems.HasError() { // No plan follows, and what is missing may be there under a wrong name.
		problems = append(s.review(c.Resource, config), problems...)
	}
	return &tfprotov6.ValidateResourceConfigResponse{Diagnostics: protocolDiagnostics(c.Rows, problems)}, nil
}

func (s *Server) review(r *contract.Resource, config option.Value) contract.Problems {
	if s.provider.Review == nil || r == nil || config.IsNull() {
		return nil
	}
	return s.provider.Review(r.TypeName(), config)
}

// UpgradeResourceState implements the protocol.
func (s *Server) UpgradeResourceState(ctx context.Context, req *tfprotov6.UpgradeResourceStateRequest) (*tfprotov6.UpgradeResourceStateResponse, error) {
	c := call{Resource: s.resources[req.TypeName]}
	if c.Resource == nil || req.Version > c.Version() {
		return s.FrameworkServer.UpgradeResourceState(ctx, req)
	}
	result := c.Upgrade(s.provider.run.Load(), savedState(req.Version, req.RawState))
	if result.Problems.HasError() {
		return &tfprotov6.UpgradeResourceStateResponse{Diagnostics: protocolDiagnostics(c.Rows, result.Problems)}, nil
	}
	return &tfprotov6.UpgradeResourceStateResponse{UpgradedState: c.pack(result.State)}, nil
}

// ReadResource implements the protocol.
func (s *Server) ReadResource(ctx context.Context, req *tfprotov6.ReadResourceRequest) (*tfprotov6.ReadResourceResponse, error) {
	c := s.begin(req.TypeName, req.Private)
	prior := c.unpack(req.CurrentState)
	if c.unusual {
		return s.FrameworkServer.ReadResource(ctx, req)
	}
	ctx, release := s.interruptible(ctx)
	defer release()
	reply := c.Read(ctx, c.run, prior, c.private)
	return &tfprotov6.ReadResourceResponse{
		NewState: c.pack(reply.State), NewIdentity: c.packIdentity(reply.State.Or(prior)),
		Private: c.packPrivate(reply.Private), Diagnostics: protocolDiagnostics(c.Rows, reply.Problems),
	}, nil
}

// PlanResourceChange implements the protocol.
func (s *Server) PlanResourceChange(ctx context.Context, req *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	c := s.begin(req.TypeName, req.PriorPrivate)
	config := c.unpack(req.Config)
	mistakes := s.review(c.Resource, config)
	if mistakes.HasError() {
		return &tfprotov6.PlanResourceChangeResponse{Diagnostics: protocolDiagnostics(c.Rows, mistakes)}, nil
	}
	resp, err := s.plan(ctx, c, config, req)
	if err == nil && len(mistakes) > 0 {
		resp.Diagnostics = append(resp.Diagnostics, protocolDiagnostics(c.Rows, mistakes)...)
	}
	return resp, err
}

func (s *Server) plan(ctx context.Context, c *call, config option.Value, req *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	prior := c.unpack(req.PriorState)
	if c.unusual {
		return s.FrameworkServer.PlanResourceChange(ctx, req)
	}
	ctx, release := s.interruptible(ctx)
	defer release()
	reply := c.Plan(ctx, c.run, config, prior, c.private)
	resp := &tfprotov6.PlanResourceChangeResponse{
		PlannedState: c.pack(reply.State), PlannedPrivate: c.packPrivate(reply.Private), Diagnostics: protocolDiagnostics(c.Rows, s.withoutRepeats(reply)),
	}
	if !prior.IsNull() {
		resp.PlannedIdentity = req.PriorIdentity
	}
	for _, replaced := range reply.Replace {
		resp.RequiresReplace = append(resp.RequiresReplace, protocolPath(frameworkPath(c.Rows, replaced)))
	}
	return resp, nil
}

// ApplyResourceChange implements the protocol.
func (s *Server) ApplyResourceChange(ctx context.Context, req *tfprotov6.ApplyResourceChangeRequest) (*tfprotov6.ApplyResourceChangeResponse, error) {
	c := s.begin(req.TypeName, req.PlannedPrivate)
	change := contract.Change{Prior: c.unpack(req.PriorState), Config: c.unpack(req.Config), Planned: c.unpack(req.PlannedState)}
	if c.unusual {
		return s.FrameworkServer.ApplyResourceChange(ctx, req)
	}
	ctx, release := s.interruptible(ctx)
	defer release()
	reply := c.Apply(ctx, c.run, change, c.private)
	return &tfprotov6.ApplyResourceChangeResponse{
		NewState: c.pack(reply.State), NewIdentity: c.packIdentity(reply.State),
		Private: c.packPrivate(reply.Private), Diagnostics: protocolDiagnostics(c.Rows, reply.Problems),
	}, nil
}

func (s *Server) interruptible(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	unwatch := context.AfterFunc(s.stopped, cancel)
	return ctx, func() {
		unwatch()
		cancel()
	}
}

// call is one request on the direct path.
type call struct {
	*contract.Resource
	run *contract.Run
	// private is the resource's own entry in private state.
	private []byte
	// unusual says that the request is left to the framework.
	unusual bool
}

// begin leaves to the framework a run that it may defer, and private state that has more than our entry:
// its own mark on an import, or what another provider wrote.
func (s *Server) begin(typeName string, private []byte) *call {
	c := &call{Resource: s.resources[typeName], run: s.provider.run.Load()}
	var entries map[string][]byte
	if c.unusual = c.Resource == nil || c.run == nil || c.run.Unknown || len(private) > 0 && json.Unmarshal(private, &entries) != nil; !c.unusual {
		c.private = entries[c.PrivateKey]
		delete(entries, c.PrivateKey)
		c.unusual = len(entries) > 0
	}
	return c
}

func (c *call) unpack(dynamic *tfprotov6.DynamicValue) option.Value {
	if dynamic == nil {
		c.unusual = true
		return option.Null()
	}
	v, err := unpackValue(dynamic.MsgPack)
	c.unusual = c.unusual || err != nil
	return v
}

func (c *call) pack(v option.Value) *tfprotov6.DynamicValue {
	return &tfprotov6.DynamicValue{MsgPack: packValue(c.Rows, v)}
}

func (c *call) packIdentity(state option.Value) *tfprotov6.ResourceIdentityData {
	if state.IsNull() {
		return nil
	}
	return &tfprotov6.ResourceIdentityData{IdentityData: &tfprotov6.DynamicValue{MsgPack: packValue(c.Identity.Rows, state)}}
}

// packPrivate writes private state in the framework's format.
func (c *call) packPrivate(entry []byte) []byte {
	if len(entry) == 0 {
		return nil
	}
	data, _ := json.Marshal(map[string][]byte{c.PrivateKey: entry}) // A map of bytes always encodes.
	return data
}
