package areatest

import (
	"context"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"terraform.local/pve/proxmox/internal/option"
)

// These do for one resource what the CLI's commands do.

// Validate checks a configuration.
func (i *Instance) Validate(config option.Value) Diagnostics {
	i.t.Helper()
	return i.send(func(server tfprotov6.ProviderServer) Reply { return i.ValidateOn(server, config) }).Diags
}

// Refresh brings the state up to date.
func (i *Instance) Refresh() Diagnostics {
	i.t.Helper()
	if i.State.IsNull() {
		return nil
	}
	return i.save(i.send(i.ReadOn))
}

// Plan is a planned change. Its diagnostics include those of the validation and the refresh.
type Plan struct {
	Reply
	Config option.Value
}

// Plan validates, refreshes and plans. A null configuration plans the destruction.
func (i *Instance) Plan(config option.Value) Plan {
	i.t.Helper()
	var diags Diagnostics
	if !config.IsNull() {
		diags = i.Validate(config)
	}
	p := Plan{Config: config}
	if diags = append(diags, i.Refresh()...); !Failed(diags) && !config.Or(i.State).IsNull() {
		p.Reply = i.send(func(server tfprotov6.ProviderServer) Reply { return i.PlanOn(server, config) })
	}
	p.Diags = append(diags, p.Diags...)
	return p
}

// CarryOut applies a plan, unless it failed or is empty.
func (i *Instance) CarryOut(ctx context.Context, p Plan) Diagnostics {
	i.t.Helper()
	if Failed(p.Diags) || p.State.Equal(i.State) {
		return p.Diags
	}
	diags := i.save(i.ApplyOn(ctx, i.server(), p))
	if !Failed(diags) && !p.State.Fill(i.State).Equal(i.State) {
		i.t.Errorf("the result differs from the plan:\nplanned %s\ngot     %s", Show(p.State), Show(i.State))
	}
	return append(p.Diags, diags...)
}

// Apply plans and applies a change in place.
func (i *Instance) Apply(config option.Value) Diagnostics {
	i.t.Helper()
	p := i.Plan(config)
	if len(p.Replace) > 0 {
		i.t.Errorf("the plan replaces it because of %v", p.Replace)
	}
	return i.CarryOut(i.t.Context(), p)
}

// Converge applies without a diagnostic, and expects the next plan to be empty.
func (i *Instance) Converge(config option.Value) {
	i.t.Helper()
	i.Quiet(i.Apply(config))
	i.Settled(config)
}

// Settled expects the plan to be empty and quiet.
func (i *Instance) Settled(config option.Value) {
	i.t.Helper()
	before := i.State
	p := i.Plan(config)
	if i.Quiet(p.Diags); !p.State.Equal(i.State) {
		i.t.Fatalf("the plan is not empty:\napplied %s\nstate   %s\nplanned %s", Show(before), Show(i.State), Show(p.State))
	}
}

// SameMeaning applies one configuration, and expects another to plan nothing.
func (i *Instance) SameMeaning(applied, respelled string) {
	i.t.Helper()
	i.Converge(Value(applied))
	i.Settled(Value(respelled))
}

// Destroy plans and applies the destruction.
func (i *Instance) Destroy() Diagnostics { return i.Apply(option.Null()) }

// Import imports by id, and refreshes.
func (i *Instance) Import(id string) Diagnostics {
	return i.importWith(&tfprotov6.ImportResourceStateRequest{TypeName: i.Type.TypeName(), ID: id})
}

// ImportByIdentity imports by identity, and refreshes.
func (i *Instance) ImportByIdentity(identity option.Value) Diagnostics {
	return i.importWith(&tfprotov6.ImportResourceStateRequest{TypeName: i.Type.TypeName(), Identity: i.encodeIdentity(identity)})
}

func (i *Instance) importWith(req *tfprotov6.ImportResourceStateRequest) Diagnostics {
	resp := Must(i.Server.ImportResourceState(i.t.Context(), req))
	if Failed(resp.Diagnostics) {
		return resp.Diagnostics
	}
	imported := resp.ImportedResources[0]
	i.save(i.reply(imported.State, imported.Identity, imported.Private, nil))
	return i.Refresh()
}

// TakeOver does what the CLI does with another provider's state: it upgrades one of our own type's name, and moves any other.
func (i *Instance) TakeOver(typeName, state string) Diagnostics {
	if typeName == i.Type.TypeName() {
		return i.save(i.send(func(server tfprotov6.ProviderServer) Reply { return i.UpgradeOn(server, 0, state) }))
	}
	resp := Must(i.Server.MoveResourceState(i.t.Context(), &tfprotov6.MoveResourceStateRequest{
		SourceProviderAddress: "proxmox", SourceTypeName: typeName, SourceState: &tfprotov6.RawState{JSON: []byte(state)}, TargetTypeName: i.Type.TypeName(),
	}))
	return i.save(i.reply(resp.TargetState, resp.TargetIdentity, resp.TargetPrivate, resp.Diagnostics))
}
