// Package object serves every kind of cluster object as a resource, and their lists as data sources.
package object

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/engine/object/catalog"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/provider/connection"
	"terraform.local/pve/proxmox/internal/provider/rows"
)

// Resources returns a resource for each kind.
func Resources() []func() resource.Resource {
	var all []func() resource.Resource
	for _, kind := range catalog.Kinds {
		all = append(all, func() resource.Resource { return &objectResource{kind: kind} })
	}
	return all
}

type objectResource struct {
	connection.Resource
	kind *object.Kind
}

var (
	_ resource.ResourceWithValidateConfig = (*objectResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*objectResource)(nil)
	_ resource.ResourceWithImportState    = (*objectResource)(nil)
)

func cluster(conn *connection.Connection) *object.Cluster {
	return connection.Shared(conn, func() *object.Cluster { return &object.Cluster{Client: conn.Client, Password: conn.Password} })
}

// value converts a configuration, plan or state. The framework hands over no blocks at all as null.
func (r *objectResource) value(raw tftypes.Value) option.Value {
	v := rows.Value(raw)
	for _, row := range r.kind.Rows {
		if v.IsSet() && row.IsRepeated() {
			v = v.With(v.Get(row.Name).Or(option.ListOf()), row.Name)
		}
	}
	return v
}

func (r *objectResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_" + r.kind.Name
}

func (r *objectResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = rows.Schema(r.kind.Doc, r.kind.Table(), func(row *option.Option) string {
		if r.kind.Replaces(row) {
			return rows.Plain(row) + " Changing it replaces the resource."
		}
		return rows.Plain(row)
	})
}

func (r *objectResource) ValidateConfig(_ context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	resp.Diagnostics.Append(rows.Faults(r.kind.Rows, r.kind.Validate(r.value(req.Config.Raw)))...)
}

func (r *objectResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	change := object.Change{Prior: r.value(req.State.Raw)}
	subject := change.Prior
	if !req.Plan.Raw.IsNull() {
		var replace []option.Path
		change.Config = r.value(req.Config.Raw)
		change.Planned, replace = r.kind.Plan(change.Prior, change.Config, loadManaged(ctx, req.Private, &resp.Diagnostics))
		for _, path := range replace {
			resp.RequiresReplace.Append(rows.Path(r.kind.Rows, path))
		}
		resp.Plan.Raw, subject = rows.Raw(change.Planned, req.Plan.Raw.Type()), change.Planned
	}
	if r.Connection == nil || r.Unknown {
		return
	}
	announce(&r.Planned, r.kind, change)
	r.report(subject, r.kind.Findings(ctx, cluster(r.Connection), change), &resp.Diagnostics)
}

func (r *objectResource) report(subject option.Value, findings []object.Finding, diags *diag.Diagnostics) {
	for _, finding := range findings {
		if summary := r.kind.Label(subject) + ": " + finding.Summary; finding.Refusal {
			diags.AddError(summary, finding.Detail)
		} else {
			diags.AddWarning(summary, finding.Detail)
		}
	}
}

func (r *objectResource) failure(subject option.Value, verb string, err error) diag.Diagnostic {
	return connection.Diagnostic(r.kind.Label(subject)+": cannot "+verb, err)
}

func (r *objectResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	change := object.Change{Planned: r.value(req.Plan.Raw), Config: r.value(req.Config.Raw)}
	outcome, err := r.kind.Create(ctx, cluster(r.Connection), change)
	if errors.Is(err, object.ErrExists) {
		resp.Diagnostics.AddError(r.kind.Label(change.Planned)+": already there", strings.TrimSpace(fmt.Sprintf(
			"Proxmox already has this. To manage it from here, import it:\n\n  import {\n    to = proxmox_%s.NAME\n    id = %q\n  }\n\n%s",
			r.kind.Name, change.Planned.Get(object.ID).Text(), r.kind.IfTaken)))
		return
	}
	if err != nil {
		resp.Diagnostics.Append(r.failure(change.Planned, "create", err))
	}
	if !outcome.State.IsNull() {
		store(ctx, &resp.State, outcome.State)
		saveManaged(ctx, resp.Private, r.kind.ManagedBy(change.Config), &resp.Diagnostics)
	}
	r.report(change.Planned, outcome.Warnings, &resp.Diagnostics)
}

func (r *objectResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	if r.Unknown {
		return
	}
	prior := r.value(req.State.Raw)
	switch state, err := r.kind.Read(ctx, cluster(r.Connection), prior); {
	case errors.Is(err, object.ErrGone):
		resp.State.RemoveResource(ctx)
	case err != nil:
		resp.Diagnostics.Append(r.failure(prior, "read", err))
	default:
		store(ctx, &resp.State, state)
		saveManaged(ctx, resp.Private, r.kind.StillManaged(loadManaged(ctx, req.Private, &resp.Diagnostics), state), &resp.Diagnostics)
	}
}

func (r *objectResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	change := object.Change{Prior: r.value(req.State.Raw), Planned: r.value(req.Plan.Raw), Config: r.value(req.Config.Raw)}
	outcome, err := r.kind.Update(ctx, cluster(r.Connection), change)
	managed := r.kind.ManagedBy(change.Config)
	if err != nil {
		resp.Diagnostics.Append(r.failure(change.Planned, "update", err))
		// What was to be reset may not have been.
		managed = append(managed, loadManaged(ctx, req.Private, &resp.Diagnostics)...)
	}
	store(ctx, &resp.State, outcome.State)
	saveManaged(ctx, resp.Private, managed, &resp.Diagnostics)
	r.report(change.Planned, outcome.Warnings, &resp.Diagnostics)
}

func (r *objectResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	prior := r.value(req.State.Raw)
	if err := r.kind.Delete(ctx, cluster(r.Connection), prior, loadManaged(ctx, req.Private, &resp.Diagnostics)); err != nil {
		resp.Diagnostics.Append(r.failure(prior, "destroy", err))
	}
}

func (r *objectResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	state, err := r.kind.Import(req.ID)
	if err != nil {
		resp.Diagnostics.AddError("Cannot import proxmox_"+r.kind.Name, err.Error()+".")
		return
	}
	store(ctx, &resp.State, state)
}

func store(ctx context.Context, state *tfsdk.State, v option.Value) {
	state.Raw = rows.Raw(v, state.Schema.Type().TerraformType(ctx))
}

const managedKey = "managed"

// privateState is the framework's private data, whose own type is internal.
type privateState interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

func loadManaged(ctx context.Context, private privateState, diags *diag.Diagnostics) (managed object.Managed) {
	data, problems := private.GetKey(ctx, managedKey)
	if diags.Append(problems...); len(data) == 0 {
		return nil
	}
	if err := json.Unmarshal(data, &managed); err != nil {
		diags.AddError("Cannot read the resource's private state", err.Error()+". Remove the resource from state and import it again.")
	}
	return managed
}

func saveManaged(ctx context.Context, private privateState, managed object.Managed, diags *diag.Diagnostics) {
	data, _ := json.Marshal(managed) // A list of strings always encodes.
	diags.Append(private.SetKey(ctx, managedKey, data)...)
}
