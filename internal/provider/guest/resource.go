// Package guest serves VMs and containers to Terraform. Both are one resource over a guest.Kind.
package guest

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/provider/connection"
	"terraform.local/pve/proxmox/internal/provider/report"
	"terraform.local/pve/proxmox/internal/provider/rows"
)

// Resource is proxmox_vm or proxmox_container.
type Resource struct {
	connection.Resource
	*Type
}

var (
	_ resource.ResourceWithValidateConfig = (*Resource)(nil)
	_ resource.ResourceWithModifyPlan     = (*Resource)(nil)
	_ resource.ResourceWithImportState    = (*Resource)(nil)
)

// NewResource returns the type's resource.
func (t *Type) NewResource() resource.Resource { return &Resource{Type: t} }

// Metadata implements resource.Resource.
func (r *Resource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_" + r.name
}

// Schema implements resource.Resource.
func (r *Resource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = r.schema()
}

// ValidateConfig implements resource.ResourceWithValidateConfig.
func (r *Resource) ValidateConfig(_ context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	resp.Diagnostics.Append(r.validate(rows.Value(req.Config.Raw))...)
}

// ModifyPlan implements resource.ResourceWithModifyPlan.
func (r *Resource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	proposal, diags := r.plan(ctx, r.Connection, rows.Value(req.Config.Raw), rows.Value(req.State.Raw), req.Private, resp.Private)
	if resp.Diagnostics.Append(diags...); diags.HasError() {
		return
	}
	resp.Plan.Raw = rows.Raw(proposal.State, req.Plan.Raw.Type())
	for _, path := range proposal.Replace {
		resp.RequiresReplace.Append(rows.Path(r.rows(), path))
	}
}

// Create implements resource.Resource.
func (r *Resource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	state, diags := r.create(ctx, r.Connection, rows.Value(req.Config.Raw), rows.Value(req.Plan.Raw), resp.Private)
	if resp.Diagnostics.Append(diags...); !state.IsNull() {
		report.SetState(&resp.State, state)
		resp.Diagnostics.Append(identify(ctx, resp.Identity, state)...)
	}
}

// Read implements resource.Resource.
func (r *Resource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	resp.Diagnostics.Append(identify(ctx, resp.Identity, rows.Value(req.State.Raw))...)
	state, diags := r.read(ctx, r.Connection, rows.Value(req.State.Raw), req.Private, resp.Private)
	resp.Diagnostics.Append(diags...)
	report.SetState(&resp.State, state)
}

// Update implements resource.Resource.
func (r *Resource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	state, diags := r.update(ctx, r.Connection, rows.Value(req.Config.Raw), rows.Value(req.State.Raw), rows.Value(req.Plan.Raw), req.Private, resp.Private)
	resp.Diagnostics.Append(diags...)
	report.SetState(&resp.State, state)
	// OpenTofu does not hand the identity back.
	resp.Diagnostics.Append(identify(ctx, resp.Identity, state)...)
}

// Delete implements resource.Resource.
func (r *Resource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	resp.Diagnostics.Append(r.delete(ctx, r.Connection, rows.Value(req.State.Raw), req.Private)...)
}

// ImportState implements resource.ResourceWithImportState.
func (r *Resource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	id, err := r.ParseImportID(importedID(ctx, req, &resp.Diagnostics))
	if err != nil {
		resp.Diagnostics.AddError("Invalid import id", err.Error()+".")
		return
	}
	report.SetState(&resp.State, Adopted(id))
	resp.Diagnostics.Append(identify(ctx, resp.Identity, Adopted(id))...)
}

// Adopted returns the state of a guest of which only the id is known. With no
// private state beside it, Read fills in the rest and the next plan records what is managed.
func Adopted(id int) option.Value {
	return option.ObjectOf(option.Fields{"vm_id": option.Of(id), "id": option.Of(id)})
}

var importID = regexp.MustCompile(`^(?:[^/]+/(?:(qemu|lxc)/)?)?(\d{3,9})$`)

// ParseImportID reads "120", "pve/120" or "pve/qemu/120". The node is not needed, as the guest may have moved.
func (t *Type) ParseImportID(text string) (int, error) {
	typ := string(t.kind.Traits().Type)
	match := importID.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil || match[2][0] == '0' {
		return 0, fmt.Errorf(`%q is not a guest's id; write "120", "pve/120" or "pve/%s/120"`, text, typ)
	}
	if match[1] != "" && match[1] != typ {
		return 0, fmt.Errorf("%q does not name a %s; use the other resource type", text, t.kind.Traits().Word())
	}
	return strconv.Atoi(match[2])
}
