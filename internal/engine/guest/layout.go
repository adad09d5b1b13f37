package guest

import (
	"maps"
	"slices"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// layout is a table of rows, sorted by where Proxmox keeps them.
type layout struct {
	// leaves are the attributes outside any device.
	leaves []option.Field
	byKey  map[string][]option.Field
	// groups are the device blocks and the maps keyed by slot.
	groups []Device
}

// Device is a block with a key of its own, or an entry of a map keyed by slot.
type Device struct {
	Row  *option.Option
	Path option.Path
	Key  string
}

// Fields returns the device's attributes.
func (d Device) Fields() []option.Field { return option.Leaves(d.Row.Fields(), d.Path, d.Key) }

func (d Device) has(attribute string) bool { return d.Row.Fields().Find(attribute) != nil }

func (d Device) hasVolume() bool { return d.has("volume_id") }

func (d Device) at(slot string) Device {
	return Device{Row: d.Row, Path: d.Path.Child(slot), Key: d.Row.KeyOf(slot)}
}

func newLayout(rows option.Rows) layout {
	l := layout{leaves: option.Leaves(rows, nil, ""), byKey: map[string][]option.Field{}}
	for _, field := range l.leaves {
		if field.IsPlain() {
			l.byKey[field.Key] = append(l.byKey[field.Key], field)
		}
	}
	l.addGroups(rows, nil)
	return l
}

func (l *layout) addGroups(rows option.Rows, parent option.Path) {
	for _, row := range rows {
		switch {
		case row.IsDevice():
			l.groups = append(l.groups, Device{Row: row, Path: parent.Child(row.Name), Key: row.Spec.Key})
		case row.IsGroup() && row.Spec.Role == option.Stored:
			l.addGroups(row.Fields(), parent.Child(row.Name))
		}
	}
}

// named returns the devices that a configuration or state names.
func (l layout) named(v option.Value) []Device {
	var devices []Device
	for _, group := range l.groups {
		switch value := v.Get(group.Path...); {
		case !value.IsSet():
		case group.Row.Spec.Slots == nil:
			devices = append(devices, group)
		default:
			for _, slot := range value.Names() {
				devices = append(devices, group.at(slot))
			}
		}
	}
	return devices
}

// candidates returns the devices that can sit under a key.
func (l layout) candidates(key string) []Device {
	var devices []Device
	for _, group := range l.groups {
		if group.Row.Spec.Slots == nil {
			if group.Key == key {
				devices = append(devices, group)
			}
		} else if slot, ok := group.Row.SlotOf(key); ok {
			devices = append(devices, group.at(slot))
		}
	}
	return devices
}

func (l layout) deviceAt(config option.Config, key string) (Device, bool) {
	if _, present := config[key]; !present {
		return Device{}, false
	}
	for _, device := range l.candidates(key) {
		if device.Row.Occupies(config, key) {
			return device, true
		}
	}
	return Device{}, false
}

// holdsData reports whether the config has a volume of the guest's data under the key.
func (l layout) holdsData(config option.Config, key string) bool {
	device, found := l.deviceAt(config, key)
	return found && device.hasVolume()
}

// same compares two texts of a key, in which the order of sub-keys means nothing.
func (l layout) same(key, a, b string) bool {
	if a == b || a == "" || b == "" {
		return a == b
	}
	if fields := l.byKey[key]; len(fields) > 0 && fields[0].Subs == nil {
		return false
	}
	return pve.ParseProps(a).Equal(pve.ParseProps(b))
}

// HasDeviceAt reports whether a configuration has a device under the key.
func (t *Traits) HasDeviceAt(want option.Value, key string) bool {
	return slices.ContainsFunc(t.layout.candidates(key), func(d Device) bool { return !want.Get(d.Path...).IsNull() })
}

// NICKeys returns the keys of a config's network devices, in order.
func NICKeys(config option.Config) []string {
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(config)), func(key string) bool { return !NICSlots[0].Has(key) })
	slices.SortFunc(keys, option.CompareSlots)
	return keys
}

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

// withoutBlanks makes an empty string null where it can only mean "left out", as in storage = "" from a module's variable.
func withoutBlanks(rows option.Rows, v option.Value) option.Value {
	kept := v
	eachValue(rows, v, nil, func(row *option.Option, path option.Path, value option.Value) {
		if row.Type == option.TypeString && value.IsSet() && value.Text() == "" && (row.Spec.Sticky && row.Spec.Key != KeyPool || row.Spec.Role == option.Input || path[0] == "clone" || path[0] == "restore") {
			kept = kept.With(option.Null(), path...)
		}
	})
	return kept
}
