package guest

import (
	"slices"

	"terraform.local/pve/proxmox/internal/option"
)

// stateOf returns the state of a guest: the inputs and devices of model, with
// the values in Record.Seen. Pending changes count as made.
func stateOf(kind Kind, model option.Value, record Record) option.Value {
	traits, config := kind.Traits(), record.Seen.Effective()
	if !record.Managed {
		model = withAllDevices(traits, model, config)
	}
	reported := addresses(record.nics(kind), record.Leases, func(string, family) bool { return false })
	state := stateBuilder{
		leaf: func(field option.Field) option.Value {
			prior := model.Get(field.Path...)
			switch {
			case field.Row.Spec.WriteOnly:
				return option.Null()
			case field.Row.Spec.Role == option.Input:
				return prior.Or(field.Row.Spec.Default)
			case field.Row.Spec.Role == option.Output && field.Row.Spec.Derive == nil && !isPseudo(field.Key):
				return reported[field.Key]
			}
			return readAsInState(kind, field, prior, config).Fill(option.Null()) // A volume that is only requested has no id.
		},
		keep: func(device Device) bool { return device.Row.Spec.MayBeEmpty || device.Row.Occupies(config, device.Key) },
	}.object(traits.Rows, model, nil, "")

	state = state.With(option.TextsOf(model.Get("planned_actions").Texts()...), "planned_actions")
	state = state.With(unlistedData(traits, record, state), attributeUnlisted)
	for _, key := range model.Get("extra_config").Names() {
		if have := config[key]; have != "" && !traits.layout.same(key, have, model.Get("extra_config", key).Text()) {
			state = state.With(option.Of(have), "extra_config", key)
		}
	}
	return state
}

// withAllDevices adds every device and block that the guest has to a model.
func withAllDevices(traits *Traits, model option.Value, config option.Config) option.Value {
	name := func(path option.Path) {
		if !model.Get(path...).IsSet() {
			model = model.With(option.ObjectOf(option.Fields{}), path...)
		}
	}
	fields := slices.Clone(traits.layout.leaves)
	for key := range config {
		if device, found := traits.layout.deviceAt(config, key); found {
			name(device.Path)
			fields = append(fields, device.Fields()...)
		}
	}
	for _, field := range fields {
		stated := field.IsPlain() && !field.Row.Spec.Sticky && field.Raw(config) != "" ||
			field.Row.Spec.Derive != nil && field.Read(config).IsSet()
		if stated && len(field.Path) > 1 {
			name(field.Path[:len(field.Path)-1])
		}
	}
	return model
}

// modelAfterFailure returns the model of the state after an update that failed half way:
// the inputs of prior, so that their changes are tried again, and the devices of both.
func modelAfterFailure(traits *Traits, prior, want option.Value) option.Value {
	model := prior
	for _, device := range traits.layout.named(want) {
		if prior.Get(device.Path...).IsNull() {
			model = model.With(want.Get(device.Path...), device.Path...)
		}
	}
	for _, key := range want.Get("extra_config").Names() {
		model = model.With(want.Get("extra_config", key), "extra_config", key)
	}
	for _, row := range traits.Rows {
		if row.Type == option.TypeBlock && row.Spec.Role == option.Stored && prior.Get(row.Name).IsNull() && want.Get(row.Name).IsSet() {
			model = model.With(option.ObjectOf(option.Fields{}), row.Name)
		}
	}
	return model
}

// stateBuilder builds a state with the blocks and devices that a configuration or another state has.
type stateBuilder struct {
	leaf func(option.Field) option.Value
	// keep can drop a device. It is nil to keep all.
	keep func(Device) bool
}

func (s stateBuilder) object(rows option.Rows, model option.Value, parent option.Path, device string) option.Value {
	fields := make(option.Fields, len(rows))
	for _, row := range rows {
		switch value := model.Get(row.Name); {
		case !row.IsGroup():
			fields[row.Name] = s.leaf(option.Locate(row, parent, device))
		case !value.IsSet():
			fields[row.Name] = value
		case row.Spec.Slots != nil:
			entries, group := option.Fields{}, Device{Row: row, Path: parent.Child(row.Name)}
			for _, slot := range value.Names() {
				if entry := s.device(group.at(slot), value.Get(slot)); !entry.IsNull() {
					entries[slot] = entry
				}
			}
			fields[row.Name] = option.ObjectOf(entries)
		case row.IsDevice():
			fields[row.Name] = s.device(Device{Row: row, Path: parent.Child(row.Name), Key: row.Spec.Key}, value)
		default:
			fields[row.Name] = s.object(inputs(row), value, parent.Child(row.Name), device)
		}
	}
	return option.ObjectOf(fields)
}

func (s stateBuilder) device(device Device, model option.Value) option.Value {
	switch {
	case !model.IsSet():
		return model
	case s.keep != nil && !s.keep(device):
		return option.Null()
	}
	return s.object(device.Row.Fields(), model, device.Path, device.Key)
}

// inputs returns a group's rows. If the group is an input, so is each of them.
func inputs(group *option.Option) option.Rows {
	rows := group.Fields()
	if group.Spec.Role != option.Input {
		return rows
	}
	rows = slices.Clone(rows)
	for i, row := range rows {
		input := *row
		rows[i] = input.Input()
	}
	return rows
}

// readAsInState returns a field's value in the config, in the state's spelling if that means the same.
func readAsInState(kind Kind, field option.Field, prior option.Value, config option.Config) option.Value {
	value := field.Read(config)
	if prior.IsSet() && !prior.HasUnknown() && (satisfies(kind, field, prior, config) || value.IsNull() && field.Row.Spec.Derive != nil) {
		return prior
	}
	return value
}
