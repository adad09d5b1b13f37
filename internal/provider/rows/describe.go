package rows

import (
	"strconv"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
)

// Plain describes a row by its Doc, choices and default.
func Plain(row *option.Option) string {
	sentences := []string{row.Spec.Doc}
	if row.Spec.Required {
		sentences = append(sentences, "Required.")
	}
	choices, lead := row.Spec.Choices, "One of "
	if row.Spec.Elem != nil {
		choices, lead = row.Spec.Elem.Spec.Choices, "Any of "
	}
	if choices != nil {
		sentences = append(sentences, lead+"`"+strings.Join(choices, "`, `")+"`.")
	}
	if row.Spec.Buses != nil {
		sentences = append(sentences, "Only on "+option.Enumerate(row.Spec.Buses, "and")+" slots.")
	}
	if start := row.Spec.Initial.Or(row.Spec.Default); start.IsSet() && row.Spec.Role != option.Output {
		sentences = append(sentences, "Default: `"+Literal(row, start)+"`.")
	}
	if row.Spec.RootOnly {
		sentences = append(sentences, "Only `root@pam`, logged in with its password, can change it.")
	}
	return strings.Join(sentences, " ")
}

// Literal prints a scalar, list or set as a configuration would have it.
func Literal(row *option.Option, v option.Value) string {
	switch row.Kind {
	case option.KindBool:
		return strconv.FormatBool(v.Bool())
	case option.KindInt, option.KindFloat:
		return v.Text()
	case option.KindList, option.KindSet:
		items := make([]string, len(v.Items()))
		for i, item := range v.Items() {
			items[i] = Literal(row.Spec.Elem, item)
		}
		return "[" + strings.Join(items, ", ") + "]"
	default:
		return strconv.Quote(v.Text())
	}
}
