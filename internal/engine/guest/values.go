package guest

import "terraform.local/pve/proxmox/internal/option"

// eachValue visits every attribute of a value, and of the groups that it has.
func eachValue(rows option.Rows, v option.Value, parent option.Path, visit func(*option.Option, option.Path, option.Value)) {
	for _, row := range rows {
		value, path := v.Get(row.Name), parent.Child(row.Name)
		visit(row, path, value)
		switch {
		case !row.IsGroup() || !value.IsSet():
		case row.Spec.Slots == nil:
			eachValue(row.Fields(), value, path, visit)
		default:
			for _, slot := range value.Names() {
				visit(row.Spec.Elem, path.Child(slot), value.Get(slot))
				eachValue(row.Fields(), value.Get(slot), path.Child(slot), visit)
			}
		}
	}
}

// withSecrets returns the value with its secrets taken from a plan, and the write-only ones from a configuration.
func withSecrets(rows option.Rows, v, planned, config option.Value) option.Value {
	whole := v
	eachValue(rows, v, nil, func(row *option.Option, path option.Path, _ option.Value) {
		switch {
		case row.Spec.WriteOnly:
			whole = whole.With(config.Get(path...), path...)
		case row.Spec.Sensitive:
			whole = whole.With(planned.Get(path...), path...)
		}
	})
	return whole
}

// withoutBlanks takes "" for a line left out where it can mean nothing else, as in storage = "" from a module's variable.
func withoutBlanks(rows option.Rows, v option.Value) option.Value {
	kept := v
	eachValue(rows, v, nil, func(row *option.Option, path option.Path, value option.Value) {
		if row.Type == option.TypeString && value.IsSet() && value.Text() == "" && (row.Spec.Sticky && row.Spec.Key != KeyPool || row.Spec.Role == option.Input || path[0] == "clone") {
			kept = kept.With(option.Null(), path...)
		}
	})
	return kept
}
