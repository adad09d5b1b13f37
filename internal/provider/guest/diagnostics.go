package guest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/provider/connection"
	"terraform.local/pve/proxmox/internal/provider/rows"
)

// judge turns the problems of a plan into errors and warnings.
func (t *Type) judge(c *connection.Connection, proposal guest.Proposal, prior option.Value) diag.Diagnostics {
	var diags diag.Diagnostics
	problems := slices.DeleteFunc(proposal.Problems, func(p guest.Problem) bool { return isPlanned(&c.Planned, p.Missing) })
	refused := slices.ContainsFunc(problems, func(p guest.Problem) bool { return p.Severity == guest.Refusal })
	for _, problem := range problems {
		switch {
		case refused && problem.Severity == guest.Warning: // What it warns of is not going to happen.
		case problem.Severity == guest.Refusal:
			if !prior.IsNull() || problem.Path.String() == "vm_id" {
				problem.Detail += "\n\nIf this stands in the way of a destroy, run it with -refresh=false."
			}
			diags.Append(t.diagnostic(diag.NewErrorDiagnostic(problem.Summary, problem.Detail), problem.Path))
		case problem.Severity == guest.Obstacle:
			problem.Detail += "\n\nUnless that changes first, the apply stops before it writes to this guest."
			fallthrough
		default:
			diags.Append(t.diagnostic(diag.NewWarningDiagnostic(problem.Summary, problem.Detail), problem.Path))
		}
	}
	return diags
}

// isPlanned reports whether this run is going to create the object.
func isPlanned(planned *connection.Planned, missing guest.Object) bool {
	kinds := map[option.Reference]connection.Kind{
		guest.RefBridge: connection.Bridge, guest.RefFile: connection.File, guest.RefStorage: connection.Storage,
		guest.RefPool: connection.Pool, guest.RefSource: connection.Template, guest.RefVolume: connection.Volume, guest.RefACL: connection.ACL,
	}
	switch kind, found := kinds[missing.Kind]; {
	case missing.Kind == "":
		return false
	case !found:
		return planned.Has(connection.Mapping, string(missing.Kind)+"/"+missing.Name)
	case missing.Name == "":
		return planned.HasAny(kind)
	default:
		return planned.Has(kind, missing.Name)
	}
}

// outcome turns the warnings and the error of a refresh or an apply into diagnostics.
func (t *Type) outcome(warnings guest.Problems, err error) diag.Diagnostics {
	var diags diag.Diagnostics
	for _, warning := range warnings {
		diags.Append(t.diagnostic(diag.NewWarningDiagnostic(warning.Summary, warning.Detail), warning.Path))
	}
	if problems, refused := errors.AsType[guest.Problems](err); refused {
		for _, problem := range problems {
			diags.Append(t.diagnostic(diag.NewErrorDiagnostic(problem.Summary, problem.Detail), problem.Path))
		}
	} else if failure, failed := errors.AsType[*guest.Failure](err); failed {
		cause := failure.Err
		if errors.Is(err, context.DeadlineExceeded) {
			cause = fmt.Errorf("the time that timeouts allows ran out: %w", cause)
		}
		diags.Append(connection.Diagnostic(failure.Summary, cause))
	} else if err != nil {
		diags.Append(connection.Diagnostic(t.kind.Traits().Noun+" failed", err))
	}
	return diags
}

func (t *Type) diagnostic(d diag.Diagnostic, path option.Path) diag.Diagnostic {
	if len(path) == 0 || t.rows().Find(path[0]) == nil {
		return d
	}
	return diag.WithPath(rows.Path(t.rows(), path), d)
}
