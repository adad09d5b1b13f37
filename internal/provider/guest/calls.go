package guest

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/provider/connection"
	"terraform.local/pve/proxmox/internal/provider/rows"
)

// These are the CLI's calls on plain values. resource.go reaches them through the framework, and direct.go without it.

func (t *Type) validate(config option.Value) diag.Diagnostics {
	return rows.Faults(t.rows(), guest.Validate(t.kind, config))
}

// read returns the refreshed state, which is null if the guest is gone.
func (t *Type) read(ctx context.Context, c *connection.Connection, state option.Value, from, to privateStore) (option.Value, diag.Diagnostics) {
	memory, diags := loadPrivate(ctx, from)
	if diags.HasError() || c.Unknown {
		return state, diags
	}
	result, err := t.manager(c).Refresh(ctx, state, memory.Record)
	if diags = t.outcome(result.Warnings, err); err != nil {
		return state, diags
	}
	return result.State, append(diags, private{Record: result.Record}.save(ctx, to)...)
}

func (t *Type) plan(ctx context.Context, c *connection.Connection, want, prior option.Value, from, to privateStore) (guest.Proposal, diag.Diagnostics) {
	var proposal guest.Proposal
	memory, diags := loadPrivate(ctx, from)
	if diags.HasError() {
		return proposal, diags
	}
	if prior.IsNull() {
		proposal = t.manager(c).PlanCreate(ctx, want, !c.Unknown)
	} else {
		var err error
		if proposal, err = t.manager(c).PlanUpdate(ctx, want, prior, memory.Record); err != nil {
			return proposal, t.outcome(nil, err)
		}
	}
	if !proposal.State.Equal(prior) {
		if !prior.IsNull() {
			memory.Want = guest.Without(t.rows(), want, func(row *option.Option) bool { return row.Spec.Sensitive })
			diags.Append(memory.save(ctx, to)...)
		}
		for _, name := range []string{"vm_id", "name"} { // Its clones can count on it.
			if text := proposal.State.Get(name).Text(); text != "" {
				c.Planned.Add(connection.Template, text)
			}
		}
	}
	return proposal, append(diags, t.judge(c, proposal, prior)...)
}

// create returns the new state, which is null if no guest was made.
func (t *Type) create(ctx context.Context, c *connection.Connection, config, planned option.Value, to privateStore) (option.Value, diag.Diagnostics) {
	result, err := t.manager(c).Create(ctx, config, planned)
	return result.State, append(t.outcome(result.Warnings, err), private{Record: result.Record}.save(ctx, to)...)
}

func (t *Type) update(ctx context.Context, c *connection.Connection, config, prior, planned option.Value, from, to privateStore) (option.Value, diag.Diagnostics) {
	memory, diags := loadPrivate(ctx, from)
	if diags.HasError() {
		return prior, diags
	}
	result, err := t.manager(c).Update(ctx, guest.Edit{
		Want: guest.WithSecrets(t.rows(), memory.Want.Or(config), planned, config), Written: config, Prior: prior, Planned: planned, Record: memory.Record,
	})
	return result.State, append(t.outcome(result.Warnings, err), private{Record: result.Record}.save(ctx, to)...)
}

func (t *Type) delete(ctx context.Context, c *connection.Connection, state option.Value, from privateStore) diag.Diagnostics {
	memory, diags := loadPrivate(ctx, from)
	if diags.HasError() {
		return diags
	}
	return t.outcome(t.manager(c).Delete(ctx, state, memory.Record))
}
