package provider

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-framework/action"
	actionschema "github.com/hashicorp/terraform-plugin-framework/action/schema"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	dataschema "github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	ephemeralschema "github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform.local/pve/proxmox/internal/contract"
)

// The adapters in this file serve the blocks that keep no state: data sources, ephemeral resources and actions.

type dataSourceAdapter struct {
	p *proxmox
	d *contract.DataSource
}

var _ datasource.DataSourceWithValidateConfig = dataSourceAdapter{}

func (a dataSourceAdapter) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = a.d.TypeName()
}

func (a dataSourceAdapter) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = dataschema.Schema{MarkdownDescription: a.d.Doc}
	resp.Schema.Attributes, resp.Schema.Blocks = members[dataschema.Attribute, dataschema.Block](a.d.Rows, scope{})
}

func (a dataSourceAdapter) ValidateConfig(_ context.Context, req datasource.ValidateConfigRequest, resp *datasource.ValidateConfigResponse) {
	resp.Diagnostics.Append(diagnostics(a.d.Rows, a.d.Validate(Value(req.Config.Raw)))...)
}

func (a dataSourceAdapter) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	result := a.d.Read(ctx, a.p.run.Load(), Value(req.Config.Raw))
	if resp.Diagnostics.Append(diagnostics(a.d.Rows, result.Problems)...); !resp.Diagnostics.HasError() {
		resp.State.Raw = Raw(result.State, req.Config.Raw.Type())
	}
}

type ephemeralAdapter struct {
	p *proxmox
	e *contract.Ephemeral
}

var (
	_ ephemeral.EphemeralResourceWithValidateConfig = ephemeralAdapter{}
	_ ephemeral.EphemeralResourceWithClose          = ephemeralAdapter{}
)

func (a ephemeralAdapter) Metadata(_ context.Context, _ ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = a.e.TypeName()
}

func (a ephemeralAdapter) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	resp.Schema = ephemeralschema.Schema{MarkdownDescription: a.e.Doc}
	resp.Schema.Attributes, resp.Schema.Blocks = members[ephemeralschema.Attribute, ephemeralschema.Block](a.e.Rows, scope{})
}

func (a ephemeralAdapter) ValidateConfig(_ context.Context, req ephemeral.ValidateConfigRequest, resp *ephemeral.ValidateConfigResponse) {
	resp.Diagnostics.Append(diagnostics(a.e.Rows, a.e.Validate(Value(req.Config.Raw)))...)
}

func (a ephemeralAdapter) Open(ctx context.Context, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	result := a.e.Open(ctx, a.p.run.Load(), Value(req.Config.Raw))
	if resp.Diagnostics.Append(diagnostics(a.e.Rows, result.Problems)...); !resp.Diagnostics.HasError() {
		id, _ := json.Marshal(result.State.Get("id").Text()) // A string always encodes.
		resp.Diagnostics.Append(resp.Private.SetKey(ctx, "id", id)...)
		resp.Result.Raw = Raw(result.State, req.Config.Raw.Type())
	}
}

func (a ephemeralAdapter) Close(ctx context.Context, req ephemeral.CloseRequest, resp *ephemeral.CloseResponse) {
	var id string
	if data, _ := req.Private.GetKey(ctx, "id"); json.Unmarshal(data, &id) == nil { // Without an id, nothing was opened.
		resp.Diagnostics.Append(diagnostics(a.e.Rows, a.e.Close(ctx, a.p.run.Load(), id))...)
	}
}

type actionAdapter struct {
	p *proxmox
	a *contract.Action
}

func (a actionAdapter) Metadata(_ context.Context, _ action.MetadataRequest, resp *action.MetadataResponse) {
	resp.TypeName = a.a.TypeName()
}

func (a actionAdapter) Schema(_ context.Context, _ action.SchemaRequest, resp *action.SchemaResponse) {
	resp.Schema = actionschema.Schema{MarkdownDescription: a.a.Doc}
	resp.Schema.Attributes, resp.Schema.Blocks = members[actionschema.Attribute, actionschema.Block](a.a.Rows, scope{neverComputed: true})
}

// ValidateActionConfig does without the framework, which refuses every write-only value in an action.
func (s *Server) ValidateActionConfig(ctx context.Context, req *tfprotov6.ValidateActionConfigRequest) (*tfprotov6.ValidateActionConfigResponse, error) {
	var c call
	a, config := s.actions[req.ActionType], c.unpack(req.Config)
	if a == nil || c.unusual {
		return s.FrameworkServer.ValidateActionConfig(ctx, req)
	}
	return &tfprotov6.ValidateActionConfigResponse{Diagnostics: protocolDiagnostics(a.Rows, a.Validate(config))}, nil
}

func (a actionAdapter) Invoke(ctx context.Context, req action.InvokeRequest, resp *action.InvokeResponse) {
	progress := func(line string) { resp.SendProgress(action.InvokeProgressEvent{Message: line}) }
	resp.Diagnostics.Append(diagnostics(a.a.Rows, a.a.Invoke(ctx, a.p.run.Load(), Value(req.Config.Raw), progress))...)
}
