package guest

import (
	"fmt"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
)

// Propose returns the planned state. It also adds the warnings that only a plan can give.
func (d *Draft) Propose() option.Value {
	outcome := d.outcome()
	if d.Phase == NotCreated && outcome[KeyID] == "" {
		outcome.SetUnknown(KeyID)
	}
	planned := stateBuilder{leaf: func(field option.Field) option.Value { return d.proposeLeaf(field, outcome) }}.object(d.traits.Rows, d.Want, nil, "")
	planned = d.proposeAddresses(planned, outcome)
	return planned.With(d.proposeActions(planned), "planned_actions")
}

// stateBuilder builds a state with the groups that a model has.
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

// inputs returns a group's rows, all as inputs if the group is one.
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

func (d *Draft) proposeLeaf(field option.Field, outcome option.Config) option.Value {
	row := field.Row
	want, prior := d.Want.Get(field.Path...), d.Prior.Get(field.Path...)
	switch {
	case row.Spec.WriteOnly:
		return option.Null()
	case want.IsNull() && !d.config.Get(field.Path...).IsNull(): // A blank, which the CLI wants to see again or not at all.
		if row.Spec.Role == option.Stored && prior.IsSet() {
			return prior
		}
		return d.config.Get(field.Path...)
	case row.Spec.Role == option.Input && want.IsNull():
		return row.Spec.Default
	case row.Spec.Role == option.Input:
		return row.Keep(prior, want)
	case want.IsNull() || row.Spec.Role == option.Output:
		return d.proposeUnwritten(field, prior, outcome)
	case d.keepPrior[field.Path.String()] && prior.IsSet(),
		prior.IsSet() && satisfies(d.Kind, field, want, d.Base) && satisfies(d.Kind, field, prior, d.Base):
		return prior
	}
	return row.Keep(prior, want)
}

func (d *Draft) proposeUnwritten(field option.Field, prior option.Value, outcome option.Config) option.Value {
	ownKey := isPseudo(field.Key) || field.Key == KeyTemplate || field.Key == KeyProtection
	switch {
	case !field.Row.FitsBus(field.Key):
		return option.Null()
	case d.Phase == NotCreated && !d.IsFresh() && !ownKey, option.FromPlanned(outcome[field.Key]).IsUnknown():
		return option.Unknown()
	case field.Row.Spec.Role == option.Output && field.Row.Type >= option.TypeList:
		return prior // Propose fills these in.
	}
	return readAsInState(d.Kind, field, prior, outcome)
}

// readAsInState returns a field's value in the config, in the state's spelling if that means the same.
func readAsInState(kind Kind, field option.Field, prior option.Value, config option.Config) option.Value {
	value := field.Read(config)
	if prior.IsSet() && !prior.HasUnknown() && (satisfies(kind, field, prior, config) || value.IsNull() && field.Row.Spec.Derive != nil) {
		return prior
	}
	return value
}

func (d *Draft) proposeActions(planned option.Value) option.Value {
	prior := d.Prior.Get("planned_actions")
	switch {
	case d.Phase == NotCreated:
		return option.ListOf()
	case d.traits.Rows.Omit(d.Want, func(row *option.Option) bool { return row.Spec.WriteOnly }).HasUnknown():
		d.warnOfUnknowns()
		return option.Unknown()
	}
	var texts []string
	for _, action := range slices.Concat(d.Actions, d.sideEffects) {
		texts = append(texts, action.String())
	}
	if d.IsAdopted() {
		texts = append(texts, d.adoption()...)
	}
	if !planned.With(prior, "planned_actions").Equal(d.Prior) {
		return option.TextsOf(texts...)
	}
	// No attribute changes, so only this list can make the CLI run an update.
	if len(d.Steps) == 0 && !d.IsAdopted() {
		return prior
	}
	if len(texts) == 0 {
		texts = []string{"Bring the guest in line: " + d.Steps[0].String()}
	}
	if slices.Equal(texts, prior.Texts()) {
		texts = append(texts, "Repeat this, as the guest has changed since the last apply")
	}
	return option.TextsOf(texts...)
}

func (d *Draft) adoption() []string {
	texts := []string{"Record what this configuration manages"}
	if len(d.Steps) == 0 {
		texts[0] += ": the guest matches it, so no write is sent to Proxmox"
	}
	var alone []string
	for _, key := range d.Target.Keys() {
		if device, found := d.traits.layout.deviceAt(d.Target, key); found && d.Want.Get(device.Path...).IsNull() {
			alone = append(alone, key)
		}
	}
	if alone != nil {
		texts = append(texts, "Leave alone, and out of state: "+strings.Join(alone, ", "))
	}
	return texts
}

// warnOfUnknowns names the worst that the values which are not known yet can lead to.
func (d *Draft) warnOfUnknowns() {
	var names, risks []string
	eachValue(d.traits.Rows, d.Want, nil, func(row *option.Option, path option.Path, v option.Value) {
		risk := ""
		switch {
		case !v.IsUnknown() && (row.IsGroup() || !v.HasUnknown()):
		case path[0] == d.traits.DiskMap && (row.IsGroup() || row.Name == "volume"), row.Name == "absent_devices":
			risk = "a disk may be detached"
		case row.Spec.Derive != nil && row.Name != "size":
			risk = "a volume may be moved"
		case d.IsRunning() && (row.IsGroup() && row.Spec.Role == option.Stored || row.Name == "extra_config"):
			risk = "the guest may restart"
		case d.IsRunning() && (row.Name == "running" || row.Name == KeyTemplate):
			risk = "the guest may be shut down"
		}
		if risk != "" {
			names, risks = append(names, path.String()), include(risks, risk)
		}
	})
	if d.DevicesUnknown && d.IsRunning() && d.Want.Get("allow_restart").Text() != "0" {
		risks = include(risks, "the guest may restart")
	}
	if names != nil {
		d.WarnOfUpdate(nil, "depends on values that are not known yet",
			fmt.Sprintf("Not known: %s. At worst %s.", strings.Join(names, ", "), option.Enumerate(risks, "and")))
	}
}

// IsDrift reports whether the configuration is the one last applied, so that any refusal is somebody else's doing.
func (d *Draft) IsDrift() bool {
	return d.Phase == Existing && d.Record.Managed && d.Record.Applied[""] == digests(d.traits.Rows, d.Want)[""]
}
