package areatest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/provider"
)

// Must returns v, and panics on an error.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Value reads a configuration from JSON, in which "?" is a value that is not known yet.
func Value(text string) option.Value {
	var convert func(v any) option.Value
	convert = func(v any) option.Value {
		switch v := v.(type) {
		case map[string]any:
			fields := option.Fields{}
			for name, field := range v {
				fields[name] = convert(field)
			}
			return option.ObjectOf(fields)
		case []any:
			items := make([]option.Value, len(v))
			for i, item := range v {
				items[i] = convert(item)
			}
			return option.ListOf(items...)
		case bool:
			return option.Of(v)
		case float64:
			return option.Of(v)
		case string:
			if v == "?" {
				return option.Unknown()
			}
			return option.Of(v)
		}
		return option.Null()
	}
	var parsed any
	if err := json.Unmarshal([]byte(text), &parsed); err != nil {
		panic(fmt.Sprintf("%v in %s", err, text))
	}
	return convert(parsed)
}

// Encode packs a value as the CLI sends it.
func Encode(typ tftypes.Type, v option.Value) *tfprotov6.DynamicValue {
	return new(Must(tfprotov6.NewDynamicValue(typ, provider.Raw(v, typ))))
}

// Decode unpacks a value of a reply.
func Decode(typ tftypes.Type, v *tfprotov6.DynamicValue) option.Value {
	if v == nil {
		return option.Null()
	}
	return provider.Value(Must(v.Unmarshal(typ)))
}

// Show prints a value for a failure message. An unknown part is true.
func Show(v option.Value) string { return string(Must(json.Marshal(v))) }

// Diagnostics are those of a reply.
type Diagnostics = []*tfprotov6.Diagnostic

// Render prints diagnostics for a test to search.
func Render(diags Diagnostics) string {
	var text strings.Builder
	for _, d := range diags {
		fmt.Fprintf(&text, "%s: %s: %s\n", d.Severity, d.Summary, d.Detail)
	}
	return text.String()
}

// Failed reports whether any diagnostic is an error.
func Failed(diags Diagnostics) bool {
	return slices.ContainsFunc(diags, func(d *tfprotov6.Diagnostic) bool { return d.Severity == tfprotov6.DiagnosticSeverityError })
}
