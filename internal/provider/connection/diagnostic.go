package connection

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/pve/proxmox/internal/pve"
)

// Diagnostic turns an error into a diagnostic with its cause and the way out.
// The summary names the thing and what failed: "VM 120 (web): cannot grow scsi0".
func Diagnostic(summary string, err error) diag.Diagnostic {
	detail := err.Error()
	for _, advice := range []string{pve.Advice(err), runAdvice(err)} {
		if advice != "" {
			detail += "\n\n" + advice
		}
	}
	return diag.NewErrorDiagnostic(summary, detail)
}

func runAdvice(err error) string {
	switch {
	case errors.Is(err, ErrUnknownArguments):
		return "Apply what they depend on first, with -target. A data source can instead wait for it with depends_on."
	case errors.Is(err, context.DeadlineExceeded):
		return "The time for this operation ran out. If it needs longer, raise it in the resource's timeouts."
	case errors.Is(err, context.Canceled):
		return "The run was interrupted. The next one continues from what it finds."
	}
	return ""
}
