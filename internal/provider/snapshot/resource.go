// Package snapshot serves proxmox_snapshot to Terraform.
package snapshot

import (
	"context"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"terraform.local/pve/proxmox/internal/area/snapshot"
	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/provider/connection"
	"terraform.local/pve/proxmox/internal/provider/report"
	"terraform.local/pve/proxmox/internal/provider/rows"
)

type snapshotResource struct{ connection.Resource }

var (
	_ resource.ResourceWithValidateConfig = (*snapshotResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*snapshotResource)(nil)
	_ resource.ResourceWithImportState    = (*snapshotResource)(nil)
)

// keyDescribed is where private state says whether the last apply had a description.
const keyDescribed = "described"

func described(config tfsdk.Config) []byte {
	return strconv.AppendBool(nil, !rows.Value(config.Raw).Get("description").IsNull())
}

// NewResource returns the resource proxmox_snapshot.
func NewResource() resource.Resource { return &snapshotResource{} }

func (r *snapshotResource) snapshots() snapshot.Manager { return snapshot.Manager{Client: r.Client} }

func (*snapshotResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_snapshot"
}

func (*snapshotResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = rows.Schema("A snapshot of a VM or container. It follows its guest from node to node, and never rolls back. "+
		"A snapshot of the same name that somebody else took is neither changed nor deleted.", snapshot.Rows, rows.Plain)
}

func (*snapshotResource) ValidateConfig(_ context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	resp.Diagnostics.Append(rows.Faults(snapshot.Rows, snapshot.Rows.Validate(rows.Value(req.Config.Raw)))...)
}

func (*snapshotResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	switch want := rows.Value(req.Config.Raw); {
	case req.Plan.Raw.IsNull():
	case req.State.Raw.IsNull():
		resp.Plan.Raw = rows.Raw(snapshot.PlanCreate(want), req.Plan.Raw.Type())
	default:
		was, diags := req.Private.GetKey(ctx, keyDescribed)
		plan, replace, warnings := snapshot.PlanUpdate(want, rows.Value(req.State.Raw), string(was) == "true")
		resp.Diagnostics.Append(append(diags, report.Problems(snapshot.Rows, warnings, guest.Refusal)...)...)
		resp.Plan.Raw = rows.Raw(plan, req.Plan.Raw.Type())
		for _, path := range replace {
			resp.RequiresReplace.Append(rows.Path(snapshot.Rows, path))
		}
	}
}

func (r *snapshotResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	planned := rows.Value(req.Plan.Raw)
	state, err := r.snapshots().Create(ctx, planned)
	if resp.Diagnostics.Append(report.Outcome(snapshot.Rows, nil, snapshot.Label(planned)+": cannot take it", err)...); err == nil {
		report.SetState(&resp.State, state)
		resp.Diagnostics.Append(resp.Private.SetKey(ctx, keyDescribed, described(req.Config))...)
	}
}

func (r *snapshotResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	if r.Unknown {
		return
	}
	prior := rows.Value(req.State.Raw)
	state, warnings, err := r.snapshots().Refresh(ctx, prior)
	resp.Diagnostics.Append(report.Problems(snapshot.Rows, warnings, guest.Refusal)...)
	report.Refreshed(resp, snapshot.Label(prior), prior.Get("created_at").IsNull(), state, err)
}

func (r *snapshotResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	planned := rows.Value(req.Plan.Raw)
	err := r.snapshots().Update(ctx, planned)
	if resp.Diagnostics.Append(report.Outcome(snapshot.Rows, nil, snapshot.Label(planned)+": cannot describe it", err)...); err == nil {
		report.SetState(&resp.State, planned)
		resp.Diagnostics.Append(resp.Private.SetKey(ctx, keyDescribed, described(req.Config))...)
	}
}

func (r *snapshotResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	state := rows.Value(req.State.Raw)
	warnings, err := r.snapshots().Delete(ctx, state)
	resp.Diagnostics.Append(report.Outcome(snapshot.Rows, warnings, snapshot.Label(state)+": cannot delete it", err)...)
}

func (*snapshotResource) ImportState(_ context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	state, err := snapshot.Import(req.ID)
	if err != nil {
		resp.Diagnostics.AddError("Invalid import id", err.Error()+".")
		return
	}
	report.SetState(&resp.State, state)
}
