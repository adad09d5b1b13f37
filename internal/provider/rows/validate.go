package rows

import (
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"terraform.local/pve/proxmox/internal/option"
)

// Faults turns mistakes in a configuration into errors. Each text names the
// attribute, because OpenTofu points only at the resource.
func Faults(table option.Rows, faults []option.Fault) diag.Diagnostics {
	var diags diag.Diagnostics
	for _, fault := range faults {
		diags.AddAttributeError(Path(table, fault.Path), "Invalid "+fault.Path.String(), fault.Error()+".")
	}
	return diags
}

// Path converts a path, as far as Terraform can follow it.
func Path(table option.Rows, steps option.Path) path.Path {
	converted, row := path.Empty(), option.Object("", table...)
	for _, step := range steps {
		switch row.Kind {
		case option.KindMap:
			converted, row = converted.AtMapKey(step), row.Spec.Elem
		case option.KindList:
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
