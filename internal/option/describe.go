package option

import (
	"strconv"
	"strings"
)

// Describe returns the row's text for the documentation: its Doc, choices and default.
func (o *Option) Describe() string {
	sentences := []string{o.Spec.Doc}
	if o.Spec.Required {
		sentences = append(sentences, "Required.")
	}
	choices, lead := o.Spec.Choices, "One of "
	if o.Spec.Elem != nil {
		choices, lead = o.Spec.Elem.Spec.Choices, "Any of "
	}
	if choices != nil {
		sentences = append(sentences, lead+"`"+strings.Join(choices, "`, `")+"`.")
	}
	if o.Spec.Buses != nil {
		sentences = append(sentences, "Only on "+Enumerate(o.Spec.Buses, "and")+" slots.")
	}
	if start := o.Spec.Initial.Or(o.Spec.Default); start.IsSet() && o.Spec.Role != Output {
		sentences = append(sentences, "Default: `"+o.Literal(start)+"`.")
	}
	if o.Spec.RootOnly {
		sentences = append(sentences, "Only `root@pam`, logged in with its password, can change it.")
	}
	return strings.Join(sentences, " ")
}

// Literal prints a scalar, list or set as a configuration would have it.
func (o *Option) Literal(v Value) string {
	switch o.Type {
	case TypeBool:
		return strconv.FormatBool(v.Bool())
	case TypeInt, TypeFloat:
		return v.Text()
	case TypeList, TypeSet:
		items := make([]string, len(v.Items()))
		for i, item := range v.Items() {
			items[i] = o.Spec.Elem.Literal(item)
		}
		return "[" + strings.Join(items, ", ") + "]"
	default:
		return strconv.Quote(v.Text())
	}
}
