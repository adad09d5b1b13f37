package engine

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terraform.local/pve/proxmox/internal/option"
)

// Parse reads the body of a resource. Blocks are written as attributes: `clone = { vm_id = 9000 }`.
func Parse(t TB, body string) option.Value {
	t.Helper()
	expression, diags := hclsyntax.ParseExpression([]byte("{\n"+body+"\n}"), "test", hcl.InitialPos)
	if diags.HasErrors() {
		t.Fatalf("parsing %s: %v", body, diags)
	}
	value, diags := expression.Value(nil)
	if diags.HasErrors() {
		t.Fatalf("evaluating %s: %v", body, diags)
	}
	return convert(value)
}

func convert(v cty.Value) option.Value {
	switch typ := v.Type(); {
	case v.IsNull():
		return option.Null()
	case typ == cty.Bool:
		return option.Of(v.True())
	case typ == cty.Number:
		return option.Of(v.AsBigFloat().Text('f', -1))
	case typ == cty.String:
		return option.Of(v.AsString())
	case typ.IsObjectType():
		fields := option.Fields{}
		for name, field := range v.AsValueMap() {
			fields[name] = convert(field)
		}
		return option.ObjectOf(fields)
	}
	var items []option.Value
	for _, item := range v.AsValueSlice() {
		items = append(items, convert(item))
	}
	return option.ListOf(items...)
}

// Show prints a value for a failure message. An unknown part is true.
func Show(v option.Value) string {
	text, _ := json.Marshal(v) // It has no type that can fail.
	return string(text)
}

// Differences lists where later departs from the known parts of earlier.
func Differences(earlier, later option.Value, path option.Path) []string {
	names := slices.Compact(slices.Sorted(slices.Values(append(earlier.Names(), later.Names()...))))
	switch {
	case earlier.IsUnknown() || earlier.Equal(later) || len(earlier.Items()) > 0 && earlier.HasUnknown():
		return nil
	case len(names) == 0 || !earlier.IsSet() || !later.IsSet():
		return []string{fmt.Sprintf("%s was %s, and is %s", path, Show(earlier), Show(later))}
	}
	var differences []string
	for _, name := range names {
		differences = append(differences, Differences(earlier.Get(name), later.Get(name), path.Child(name))...)
	}
	return differences
}

// invalidPlan applies the CLI's rules: a written value is planned as written or as it was, one
// that is not computed stays null, and the groups are those of the configuration.
func invalidPlan(rows option.Rows, config, prior, planned option.Value, parent option.Path, role option.Role) []string {
	var faults []string
	for _, row := range rows {
		c, was, p, path := config.Get(row.Name), prior.Get(row.Name), planned.Get(row.Name), parent.Child(row.Name)
		computed := !row.IsGroup() && (max(role, row.Spec.Role) != option.Input || row.Spec.Default.IsSet())
		switch {
		case row.Spec.WriteOnly && p.IsNull(), !row.Spec.WriteOnly && c.Equal(p), c.IsNull() && computed:
		case !row.IsGroup() && c.IsSet() && was.IsSet() && was.Equal(p):
		case row.Spec.Slots != nil && c.IsSet() && p.IsSet() && slices.Equal(c.Names(), p.Names()):
			for _, slot := range c.Names() {
				if !c.Get(slot).IsUnknown() {
					faults = append(faults, invalidPlan(row.Fields(), c.Get(slot), was.Get(slot), p.Get(slot), path.Child(slot), role)...)
				}
			}
		case row.IsGroup() && row.Spec.Slots == nil && c.IsSet() && p.IsSet():
			faults = append(faults, invalidPlan(row.Fields(), c, was, p, path, max(role, row.Spec.Role))...)
		default:
			faults = append(faults, fmt.Sprintf("%s is %s in the configuration and %s in the plan", path, Show(c), Show(p)))
		}
	}
	return faults
}
