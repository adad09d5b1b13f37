// Package volume serves proxmox_volume to Terraform.
package volume

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/pve/proxmox/internal/area/volume"
	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/provider/connection"
	"terraform.local/pve/proxmox/internal/provider/report"
	"terraform.local/pve/proxmox/internal/provider/rows"
)

type volumeResource struct{ connection.Resource }

var (
	_ resource.ResourceWithValidateConfig = (*volumeResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*volumeResource)(nil)
	_ resource.ResourceWithImportState    = (*volumeResource)(nil)
)

// NewResource returns the resource proxmox_volume.
func NewResource() resource.Resource { return &volumeResource{} }

func (r *volumeResource) volumes() volume.Manager { return volume.Manager{Client: r.Client} }

func (*volumeResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_volume"
}

func (*volumeResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = rows.Schema("A disk that outlives any guest. It grows in place and is never replaced: any other change is refused. "+
		"Deleting it detaches it first, and fails if a guest does not let go or a snapshot holds it.", volume.Rows, rows.Plain)
}

func (*volumeResource) ValidateConfig(_ context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	resp.Diagnostics.Append(rows.Faults(volume.Rows, volume.Validate(rows.Value(req.Config.Raw)))...)
}

func (r *volumeResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	plan, prior := rows.Value(req.Config.Raw), rows.Value(req.State.Raw)
	var problems guest.Problems
	switch {
	case req.Plan.Raw.IsNull():
		return
	case prior.IsNull():
		plan, problems = r.volumes().PlanCreate(ctx, plan)
		r.Planned.Add(connection.Volume, plan.Get("id").Text())
	default:
		plan, problems = volume.PlanUpdate(plan, prior)
	}
	problems = slices.DeleteFunc(problems, func(p guest.Problem) bool {
		return p.Missing.Kind == guest.RefStorage && r.Planned.Has(connection.Storage, p.Missing.Name) || p.Missing.Kind == guest.RefACL && r.Planned.HasAny(connection.ACL)
	})
	for i, p := range problems {
		if p.Severity == guest.Refusal && !prior.IsNull() {
			problems[i].Detail += "\n\nIf this stands in the way of a destroy, run it with -refresh=false."
		}
	}
	resp.Diagnostics.Append(report.Problems(volume.Rows, problems, guest.Refusal)...)
	resp.Plan.Raw = rows.Raw(plan, req.Plan.Raw.Type())
}

func (r *volumeResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	state, err := r.volumes().Create(ctx, rows.Value(req.Config.Raw))
	resp.Diagnostics.Append(report.Outcome(volume.Rows, nil, volume.Label(rows.Value(req.Plan.Raw))+": cannot create it", err)...)
	report.SetState(&resp.State, state)
}

func (r *volumeResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	if r.Unknown {
		return
	}
	prior := rows.Value(req.State.Raw)
	state, warnings, err := r.volumes().Refresh(ctx, prior)
	resp.Diagnostics.Append(report.Problems(volume.Rows, warnings, guest.Refusal)...)
	report.Refreshed(resp, volume.Label(prior), prior.Get("size").IsNull(), state, err)
}

func (r *volumeResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	planned := rows.Value(req.Plan.Raw)
	state, warnings, err := r.volumes().Update(ctx, planned)
	if resp.Diagnostics.Append(report.Outcome(volume.Rows, warnings, volume.Label(planned)+": cannot grow it", err)...); err == nil {
		report.SetState(&resp.State, state)
	}
}

func (r *volumeResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	state := rows.Value(req.State.Raw)
	resp.Diagnostics.Append(report.Outcome(volume.Rows, nil, volume.Label(state)+": cannot delete it", r.volumes().Delete(ctx, state))...)
}

func (r *volumeResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	state, err := r.volumes().Import(ctx, req.ID)
	if resp.Diagnostics.Append(report.Outcome(volume.Rows, nil, "Cannot import volume "+req.ID, err)...); err == nil {
		report.SetState(&resp.State, state)
	}
}
