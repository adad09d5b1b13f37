package guest

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/provider/connection"
	"terraform.local/pve/proxmox/internal/provider/rows"
)

// The calls in this file answer the CLI without the framework, whose cost grows
// with the square of a schema's width and would be most of a large plan. Each
// returns nil for a request that is out of the ordinary, which the framework then takes.

// ValidateDirectly is ValidateConfig.
func (t *Type) ValidateDirectly(req *tfprotov6.ValidateResourceConfigRequest) *tfprotov6.ValidateResourceConfigResponse {
	var in unpacker
	config := in.value(req.Config)
	// The framework tells an old CLI that it cannot take a write-only value.
	if in.failed || !guest.Without(t.rows(), config, func(row *option.Option) bool { return row.Spec.WriteOnly }).Equal(config) {
		return nil
	}
	return &tfprotov6.ValidateResourceConfigResponse{Diagnostics: protocol(t.validate(config))}
}

// UpgradeDirectly reads a state of the current schema version.
func (t *Type) UpgradeDirectly(_ context.Context, c *connection.Connection, req *tfprotov6.UpgradeResourceStateRequest) *tfprotov6.UpgradeResourceStateResponse {
	if req.Version != rows.SchemaVersion || req.RawState == nil {
		return nil
	}
	state, err := rows.FromJSON(t.rows(), req.RawState.JSON)
	if err != nil {
		return nil
	}
	// Its id is then known to be this configuration's, even with -refresh=false.
	RunOf(c).NoteInState(state.Get("vm_id").Int())
	return &tfprotov6.UpgradeResourceStateResponse{UpgradedState: t.pack(state)}
}

// ReadDirectly is Read.
func (t *Type) ReadDirectly(ctx context.Context, c *connection.Connection, req *tfprotov6.ReadResourceRequest) *tfprotov6.ReadResourceResponse {
	var in unpacker
	state, store := in.value(req.CurrentState), in.store(req.Private)
	if in.failed || len(store) != 1 || store[privateKey] == nil {
		return nil
	}
	now, diags := t.read(ctx, c, state, store, store)
	return &tfprotov6.ReadResourceResponse{NewState: t.pack(now), NewIdentity: packIdentity(state), Private: store.bytes(), Diagnostics: protocol(diags)}
}

func packIdentity(state option.Value) *tfprotov6.ResourceIdentityData {
	if state.IsNull() {
		return nil
	}
	return &tfprotov6.ResourceIdentityData{IdentityData: &tfprotov6.DynamicValue{MsgPack: rows.Pack(option.Rows{option.Int("vm_id")}, state)}}
}

// PlanDirectly is ModifyPlan.
func (t *Type) PlanDirectly(ctx context.Context, c *connection.Connection, req *tfprotov6.PlanResourceChangeRequest) *tfprotov6.PlanResourceChangeResponse {
	var in unpacker
	want, prior, store := in.value(req.Config), in.value(req.PriorState), in.store(req.PriorPrivate)
	if in.failed {
		return nil
	}
	resp := &tfprotov6.PlanResourceChangeResponse{PlannedState: req.ProposedNewState, PlannedPrivate: req.PriorPrivate}
	if !prior.IsNull() {
		resp.PlannedIdentity = req.PriorIdentity
	}
	if want.IsNull() {
		return resp
	}
	proposal, diags := t.plan(ctx, c, want, prior, store, store)
	if resp.Diagnostics = protocol(diags); diags.HasError() {
		return resp
	}
	resp.PlannedState, resp.PlannedPrivate = t.pack(proposal.State), store.bytes()
	for _, replaced := range proposal.Replace {
		resp.RequiresReplace = append(resp.RequiresReplace, attributePath(rows.Path(t.rows(), replaced)))
	}
	return resp
}

// ApplyDirectly is Create, Update and Delete.
func (t *Type) ApplyDirectly(ctx context.Context, c *connection.Connection, req *tfprotov6.ApplyResourceChangeRequest) *tfprotov6.ApplyResourceChangeResponse {
	var in unpacker
	config, prior, planned, store := in.value(req.Config), in.value(req.PriorState), in.value(req.PlannedState), in.store(req.PlannedPrivate)
	var state option.Value
	var diags diag.Diagnostics
	switch {
	case in.failed:
		return nil
	case planned.IsNull():
		if diags = t.delete(ctx, c, prior, store); diags.HasError() {
			state = prior
		}
	case prior.IsNull():
		state, diags = t.create(ctx, c, config, planned, store)
	default:
		state, diags = t.update(ctx, c, config, prior, planned, store, store)
	}
	return &tfprotov6.ApplyResourceChangeResponse{NewState: t.pack(state), NewIdentity: packIdentity(state), Private: store.bytes(), Diagnostics: protocol(diags)}
}

func (t *Type) pack(v option.Value) *tfprotov6.DynamicValue {
	return &tfprotov6.DynamicValue{MsgPack: rows.Pack(t.rows(), v)}
}

// unpacker notes whether any part of a request could not be read.
type unpacker struct{ failed bool }

func (u *unpacker) value(dynamic *tfprotov6.DynamicValue) option.Value {
	if dynamic == nil {
		u.failed = true
		return option.Null()
	}
	v, err := rows.Unpack(dynamic.MsgPack)
	u.failed = u.failed || err != nil
	return v
}

func (u *unpacker) store(data []byte) wireStore {
	store := wireStore{}
	u.failed = u.failed || len(data) > 0 && json.Unmarshal(data, &store) != nil || store == nil
	return store
}

// wireStore is private state in the framework's format.
type wireStore map[string][]byte

func (s wireStore) GetKey(_ context.Context, key string) ([]byte, diag.Diagnostics) {
	return s[key], nil
}

func (s wireStore) SetKey(_ context.Context, key string, value []byte) diag.Diagnostics {
	s[key] = value
	return nil
}

func (s wireStore) bytes() []byte {
	if len(s) == 0 {
		return nil
	}
	data, _ := json.Marshal(s) // A map of bytes cannot fail.
	return data
}

func protocol(diags diag.Diagnostics) []*tfprotov6.Diagnostic {
	var converted []*tfprotov6.Diagnostic
	for _, d := range diags {
		c := &tfprotov6.Diagnostic{Severity: tfprotov6.DiagnosticSeverityWarning, Summary: d.Summary(), Detail: d.Detail()}
		if d.Severity() == diag.SeverityError {
			c.Severity = tfprotov6.DiagnosticSeverityError
		}
		if located, ok := d.(diag.DiagnosticWithPath); ok {
			c.Attribute = attributePath(located.Path())
		}
		converted = append(converted, c)
	}
	return converted
}

func attributePath(p path.Path) *tftypes.AttributePath {
	converted := tftypes.NewAttributePath()
	for _, step := range p.Steps() {
		switch step := step.(type) {
		case path.PathStepAttributeName:
			converted = converted.WithAttributeName(string(step))
		case path.PathStepElementKeyString:
			converted = converted.WithElementKeyString(string(step))
		case path.PathStepElementKeyInt:
			converted = converted.WithElementKeyInt(int(step))
		}
	}
	return converted
}
