package guest

import (
	"slices"

	"terraform.local/pve/proxmox/internal/option"
)

// Observe returns the state of a guest: the inputs and devices of model, with
// the values in the record's snapshot. Pending changes count as made.
func Observe(kind Kind, model option.Value, record Record) option.Value {
	traits, config := kind.Traits(), record.Seen.Effective()
	if !record.Managed {
		model = withAllDevices(traits, model, config)
	}
	state := stateBuilder{
		leaf: func(field option.Field) option.Value {
			prior := model.Get(field.Path...)
			switch {
			case field.Row.Spec.WriteOnly:
				return option.Null()
			case field.Row.Spec.Role == option.Input:
				return prior.Or(field.Row.Spec.Default)
			case field.Row.Spec.Role == option.Output && field.Row.Spec.Derive == nil && !isPseudo(field.Key):
				return option.Null()
			}
			return readAsInState(kind, field, prior, config).Fill(option.Null()) // A volume that is only requested has no id.
		},
		keep: func(device Device) bool { return device.Row.Spec.MayBeEmpty || device.Row.Occupies(config, device.Key) },
	}.object(traits.Rows, model, nil, "")

	actions := model.Get("planned_actions")
	state = state.With(option.TextsOf(actions.Texts()...), "planned_actions")
	for _, key := range model.Get("extra_config").Names() {
		if have := config[key]; have != "" && !traits.layout.same(key, have, model.Get("extra_config", key).Text()) {
			state = state.With(option.Of(have), "extra_config", key)
		}
	}
	return withAddresses(state, addresses(kind, config, record.Leases, false))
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
