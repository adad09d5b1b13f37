package areatest

import (
	"context"

	"terraform.local/pve/proxmox/internal/option"
)

// These do for one resource what a whole run of the CLI does: each starts the provider anew, and they know replacement and taint.

// RunPlan is the result of PlanRun.
type RunPlan struct {
	Plan
	// Replaces says that the object is destroyed, and then created.
	Replaces bool
	prior    option.Value
}

// IsEmpty reports whether the plan succeeded and changes nothing.
func (p RunPlan) IsEmpty() bool { return !Failed(p.Diags) && !p.Replaces && p.State.Equal(p.prior) }

// PlanRun plans as `tofu plan` does. A null configuration plans the destruction.
func (i *Instance) PlanRun(config option.Value) RunPlan { return i.planRun(config, false) }

// PlanReplacement plans as `tofu plan -replace` does.
func (i *Instance) PlanReplacement(config option.Value) RunPlan { return i.planRun(config, true) }

func (i *Instance) planRun(config option.Value, replace bool) (p RunPlan) {
	i.t.Helper()
	i.Connect(i.login)
	defer i.Server.Close()
	if i.Tainted && !config.IsNull() {
		p.Diags = i.Refresh()
	} else {
		p.Plan = i.Plan(config)
	}
	p.Config, p.prior = config, i.State
	p.Replaces = !config.IsNull() && !i.State.IsNull() && (replace || i.Tainted || len(p.Replace) > 0)
	if !Failed(p.Diags) && !config.IsNull() && (i.Tainted || p.Replaces) {
		successor, first := Instance{Rig: i.Rig, Type: i.Type, stateType: i.stateType, identityType: i.identityType, Private: p.Private}, p.Diags
		if p.Reply = successor.PlanOn(i.server(), config); i.Tainted || Failed(p.Diags) { // Otherwise the CLI drops its warnings.
			first = append(first, p.Diags...)
		}
		p.Diags = first
	}
	return p
}

// ApplyRun applies as `tofu apply` does, and returns the plan's diagnostics too.
func (i *Instance) ApplyRun(ctx context.Context, p RunPlan) Diagnostics {
	i.t.Helper()
	if Failed(p.Diags) || p.IsEmpty() {
		return p.Diags
	}
	i.Connect(i.login)
	defer i.Server.Close()
	if p.Replaces {
		if p.Diags = i.CarryOut(ctx, Plan{Reply: Reply{Private: p.Private, Diags: p.Diags}}); Failed(p.Diags) {
			return p.Diags
		}
	}
	creates := i.State.IsNull()
	diags := i.CarryOut(ctx, p.Plan)
	i.Tainted = !i.State.IsNull() && Failed(diags) && (creates || i.Tainted)
	return diags
}
