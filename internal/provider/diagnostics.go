package provider

import (
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
)

// diagnostics converts problems for the framework. rows are those of the block that they are about.
func diagnostics(rows option.Rows, problems contract.Problems) (diags diag.Diagnostics) {
	for _, p := range problems {
		var d diag.Diagnostic = diag.NewWarningDiagnostic(p.Summary, p.Detail)
		if p.Severity == contract.Error {
			d = diag.NewErrorDiagnostic(p.Summary, p.Detail)
		}
		if at := frameworkPath(rows, p.Path); len(at.Steps()) > 0 {
			d = diag.WithPath(at, d)
		}
		diags.Append(d)
	}
	return diags
}

// protocolDiagnostics converts problems for the direct path.
func protocolDiagnostics(rows option.Rows, problems contract.Problems) (converted []*tfprotov6.Diagnostic) {
	for _, d := range diagnostics(rows, problems) {
		c := &tfprotov6.Diagnostic{Severity: tfprotov6.DiagnosticSeverityWarning, Summary: d.Summary(), Detail: d.Detail()}
		if d.Severity() == diag.SeverityError {
			c.Severity = tfprotov6.DiagnosticSeverityError
		}
		if located, ok := d.(diag.DiagnosticWithPath); ok {
			c.Attribute = protocolPath(located.Path())
		}
		converted = append(converted, c)
	}
	return converted
}

// frameworkPath converts a path as far as Terraform can follow it, which is not into a set.
func frameworkPath(rows option.Rows, steps option.Path) path.Path {
	converted, row := path.Empty(), option.Object("", rows...)
	for _, step := range steps {
		switch row.Type {
		case option.TypeMap:
			converted, row = converted.AtMapKey(step), row.Spec.Elem
		case option.TypeList:
			index, _ := strconv.Atoi(step)
			converted, row = converted.AtListIndex(index), row.Spec.Elem
		default:
			if row = option.Rows(row.Spec.Rows).Find(step); row == nil {
				return converted
			}
			converted = converted.AtName(step)
		}
	}
	return converted
}

func protocolPath(p path.Path) *tftypes.AttributePath {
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
