// Package report turns what befell a guest, a volume or a snapshot into diagnostics and state.
package report

import (
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/provider/connection"
	"terraform.local/pve/proxmox/internal/provider/rows"
	"terraform.local/pve/proxmox/internal/pve"
)

// Problems reports those of at least the given severity as errors, and the others as warnings.
func Problems(table option.Rows, problems guest.Problems, fatal guest.Severity) diag.Diagnostics {
	var diags diag.Diagnostics
	for _, p := range problems {
		if p.Severity >= fatal {
			diags.AddAttributeError(rows.Path(table, p.Path), p.Summary, p.Detail)
		} else {
			diags.AddAttributeWarning(rows.Path(table, p.Path), p.Summary, p.Detail)
		}
	}
	return diags
}

// Outcome reports the warnings and the error of an apply. The summary is for an error that has none of its own.
func Outcome(table option.Rows, warnings guest.Problems, summary string, err error) diag.Diagnostics {
	problems, refused := errors.AsType[guest.Problems](err)
	diags := Problems(table, append(warnings, problems...), guest.Obstacle)
	if err != nil && !refused {
		diags.Append(connection.Diagnostic(summary, err))
	}
	return diags
}

// Refreshed stores the result of a refresh. One node that is down must not stop the plan for all the others.
func Refreshed(resp *resource.ReadResponse, label string, imported bool, state option.Value, err error) {
	switch {
	case err == nil:
		SetState(&resp.State, state)
	case imported || errors.Is(err, pve.ErrUnauthenticated) || errors.Is(err, pve.ErrForbidden):
		resp.Diagnostics.Append(connection.Diagnostic(label+": cannot read it", err))
	default:
		resp.Diagnostics.AddWarning(label+": it could not be refreshed", err.Error()+"\n\nIt is taken to be unchanged.")
	}
}

// SetState stores a value. Null removes the resource.
func SetState(state *tfsdk.State, value option.Value) { state.Raw = rows.Raw(value, state.Raw.Type()) }
