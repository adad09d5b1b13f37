package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	listschema "github.com/hashicorp/terraform-plugin-framework/list/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
)

// resourceAdapter serves any resource through the framework. It only converts; contract.Resource decides.
type resourceAdapter struct {
	p *proxmox
	r *contract.Resource
}

var (
	_ resource.ResourceWithValidateConfig = resourceAdapter{}
	_ resource.ResourceWithModifyPlan     = resourceAdapter{}
	_ resource.ResourceWithImportState    = resourceAdapter{}
	_ resource.ResourceWithIdentity       = resourceAdapter{}
	_ resource.ResourceWithMoveState      = resourceAdapter{}
	_ resource.ResourceWithUpgradeState   = resourceAdapter{}
)

func (a resourceAdapter) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = a.r.TypeName()
	// An identity is taken from the state, where a file's node and the spelling of a name can change in place.
	resp.ResourceBehavior.MutableIdentity = true
}

func (a resourceAdapter) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{Version: a.r.Version(), MarkdownDescription: a.r.Doc}
	resp.Schema.Attributes, resp.Schema.Blocks = members[schema.Attribute, schema.Block](a.r.Rows, scope{describe: a.r.Describe})
}

func (a resourceAdapter) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema = identitySchema(a.r.Identity.Rows)
}

func (a resourceAdapter) ValidateConfig(_ context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	resp.Diagnostics.Append(diagnostics(a.r.Rows, a.r.Validate(Value(req.Config.Raw)))...)
}

func (a resourceAdapter) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	prior := Value(req.State.Raw)
	reply := a.r.Read(ctx, a.p.run.Load(), prior, a.load(ctx, req.Private))
	resp.Diagnostics.Append(a.answer(ctx, reply, &resp.State, resp.Private)...)
	setIdentity(ctx, resp.Identity, reply.State.Or(prior))
}

func (a resourceAdapter) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	reply := a.r.Plan(ctx, a.p.run.Load(), Value(req.Config.Raw), Value(req.State.Raw), a.load(ctx, req.Private))
	resp.Diagnostics.Append(a.answer(ctx, reply, (*tfsdk.State)(&resp.Plan), resp.Private)...)
	for _, replaced := range reply.Replace {
		resp.RequiresReplace.Append(frameworkPath(a.r.Rows, replaced))
	}
	if req.State.Raw.IsNull() { // The second half of a replacement must not keep the old identity.
		setIdentity(ctx, resp.Identity, option.Null())
	}
}

func (a resourceAdapter) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	reply := a.r.Apply(ctx, a.p.run.Load(), contract.Change{Config: Value(req.Config.Raw), Planned: Value(req.Plan.Raw)}, nil)
	resp.Diagnostics.Append(a.answer(ctx, reply, &resp.State, resp.Private)...)
	setIdentity(ctx, resp.Identity, reply.State)
}

func (a resourceAdapter) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	change := contract.Change{Prior: Value(req.State.Raw), Config: Value(req.Config.Raw), Planned: Value(req.Plan.Raw)}
	reply := a.r.Apply(ctx, a.p.run.Load(), change, a.load(ctx, req.Private))
	resp.Diagnostics.Append(a.answer(ctx, reply, &resp.State, resp.Private)...)
	setIdentity(ctx, resp.Identity, reply.State)
}

func (a resourceAdapter) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	reply := a.r.Apply(ctx, a.p.run.Load(), contract.Change{Prior: Value(req.State.Raw)}, a.load(ctx, req.Private))
	resp.Diagnostics.Append(a.answer(ctx, reply, &resp.State, resp.Private)...)
	setIdentity(ctx, resp.Identity, reply.State)
}

func (a resourceAdapter) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	var result contract.Result
	if req.ID == "" && req.Identity != nil && !req.Identity.Raw.IsNull() {
		result = a.r.ImportByIdentity(ctx, a.p.run.Load(), Value(req.Identity.Raw))
	} else {
		result = a.r.Import(ctx, a.p.run.Load(), req.ID)
	}
	resp.Diagnostics.Append(a.store(ctx, result, &resp.State, resp.Identity)...)
}

func (a resourceAdapter) MoveState(context.Context) []resource.StateMover {
	return []resource.StateMover{{StateMover: func(ctx context.Context, req resource.MoveStateRequest, resp *resource.MoveStateResponse) {
		// For a type that is not taken, the framework has its own error.
		if result, taken := a.r.Move(req.SourceTypeName, savedState(req.SourceSchemaVersion, req.SourceRawState)); taken {
			resp.Diagnostics.Append(a.store(ctx, result, &resp.TargetState, resp.TargetIdentity)...)
		}
	}}}
}

func (a resourceAdapter) UpgradeState(context.Context) map[int64]resource.StateUpgrader {
	upgraders := map[int64]resource.StateUpgrader{}
	for version := range a.r.Version() {
		upgraders[version] = resource.StateUpgrader{StateUpgrader: func(ctx context.Context, req resource.UpgradeStateRequest, resp *resource.UpgradeStateResponse) {
			resp.Diagnostics.Append(a.store(ctx, a.r.Upgrade(a.p.run.Load(), savedState(version, req.RawState)), &resp.State, nil)...)
		}}
	}
	return upgraders
}

func savedState(version int64, raw *tfprotov6.RawState) contract.SavedState {
	if raw == nil {
		return contract.SavedState{Version: version}
	}
	return contract.SavedState{Version: version, JSON: raw.JSON, Flat: raw.Flatmap}
}

func (a resourceAdapter) ListResourceConfigSchema(_ context.Context, _ list.ListResourceSchemaRequest, resp *list.ListResourceSchemaResponse) {
	resp.Schema = listschema.Schema{MarkdownDescription: a.r.Search.Doc}
	resp.Schema.Attributes, resp.Schema.Blocks = members[listschema.Attribute, listschema.Block](a.r.Search.Filters, scope{})
}

func (a resourceAdapter) List(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream) {
	found, problems := a.r.Find(ctx, a.p.run.Load(), Value(req.Config.Raw))
	if problems != nil {
		stream.Results = list.ListResultsStreamDiagnostics(diagnostics(a.r.Search.Filters, problems))
		return
	}
	stream.Results = func(yield func(list.ListResult) bool) {
		for i, object := range found {
			if req.Limit > 0 && int64(i) == req.Limit || !yield(a.listed(ctx, req, object)) {
				return
			}
		}
	}
}

func (a resourceAdapter) listed(ctx context.Context, req list.ListRequest, object contract.Found) list.ListResult {
	result := req.NewListResult(ctx)
	result.DisplayName = object.Label
	setIdentity(ctx, result.Identity, object.State)
	if req.IncludeResource {
		result.Diagnostics = a.store(ctx, a.r.Inspect(ctx, a.p.run.Load(), object), (*tfsdk.State)(result.Resource), nil)
	}
	return result
}

// privateData is the framework's private state, whose own type is internal.
type privateData interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

func (a resourceAdapter) load(ctx context.Context, private privateData) []byte {
	data, _ := private.GetKey(ctx, a.r.PrivateKey) // It fails only for a key that starts with a dot, as SetKey then reports.
	return data
}

// answer puts a reply into a response.
func (a resourceAdapter) answer(ctx context.Context, reply contract.Reply, state *tfsdk.State, private privateData) diag.Diagnostics {
	return append(a.store(ctx, reply.Result, state, nil), private.SetKey(ctx, a.r.PrivateKey, reply.Private)...)
}

// store puts a result into a response. identity is nil where the response has none.
func (a resourceAdapter) store(ctx context.Context, result contract.Result, state *tfsdk.State, identity *tfsdk.ResourceIdentity) diag.Diagnostics {
	state.Raw = Raw(result.State, state.Schema.Type().TerraformType(ctx))
	setIdentity(ctx, identity, result.State)
	return diagnostics(a.r.Rows, result.Problems)
}

// setIdentity takes the identity's attributes from a state.
func setIdentity(ctx context.Context, identity *tfsdk.ResourceIdentity, state option.Value) {
	if identity != nil {
		identity.Raw = Raw(state, identity.Schema.Type().TerraformType(ctx))
	}
}
