package guest

import (
	"maps"
	"slices"

	"terraform.local/pve/proxmox/internal/option"
)

// buildTarget works out the config that the guest is to have.
func (d *Draft) buildTarget() {
	d.Target = d.effective.Clone()
	d.restoreSaved()
	d.Base = d.Target.Clone()
	d.findUnknownDevices()

	for _, field := range d.traits.layout.leaves {
		d.enforce(field, d.IsFresh())
	}
	if IsTemplate(d.Target) {
		if d.Want.Get("running").Bool() {
			d.Refuse(option.Path{"running"}, "a template cannot run", "It has been made one outside this configuration. Remove running, or set template = false to replace it.")
		}
		d.Target[KeyRunning] = "0"
	}
	d.place()

	devices := d.traits.layout.named(d.Want)
	d.relocateDisks(devices)
	d.removeDevices()
	d.finishRemovals()
	d.Kind.Prepare(d)
	// Disks come first, because other volumes default to the boot disk's storage.
	slices.SortStableFunc(devices, func(a, b Device) int { return d.rank(a) - d.rank(b) })
	for _, device := range devices {
		d.targetDevice(device)
	}
	d.keepLastNIC()
	d.extraConfig()
	d.Kind.Refine(d)
}

func (d *Draft) rank(device Device) int {
	switch {
	case device.has("size") && d.Want.Get(device.Path...).Get("storage").IsSet():
		return 0
	case device.has("size"):
		return 1
	}
	return 2
}

// restoreSaved puts back what an earlier step of ours disturbed.
func (d *Draft) restoreSaved() {
	for key, text := range d.Record.RestoreAfter {
		if d.traits.layout.holdsData(d.Target, key) {
			have := d.Target.Props(key)
			text = option.Config{key: text}.Props(key).With(have.Get(""), "").With(have.Get("size"), "size").String()
		}
		if !d.traits.layout.same(key, d.Target[key], text) {
			d.Target.Put(key, text)
		}
	}
}

func (d *Draft) findUnknownDevices() {
	d.DevicesUnknown = d.Want.Get("absent_devices").HasUnknown() || d.cloneSourceUnread()
	for _, group := range d.traits.layout.groups {
		d.DevicesUnknown = d.DevicesUnknown || d.Want.Get(group.Path...).IsUnknown()
	}
	for _, device := range d.traits.layout.named(d.Want) {
		want := d.Want.Get(device.Path...)
		d.DevicesUnknown = d.DevicesUnknown || want.IsUnknown() || want.Get("volume").IsUnknown()
	}
}

// enforce applies the table "What leaving something out means" to one attribute.
func (d *Draft) enforce(field option.Field, fresh bool) {
	if !field.IsPlain() || !field.Row.FitsBus(field.Key) {
		return
	}
	switch want := d.Want.Get(field.Path...); {
	case !want.IsNull():
		if !field.Row.Spec.Sticky && !field.Row.Same(want, field.Row.Decode(d.resetText(field))) {
			d.MarkWritten(field.Path)
		}
		if fresh && field.Row.Spec.Initial.IsSet() {
			field.Write(d.Target, want) // PVE may need it spelled out even where it is the default.
		}
		d.set(field, want)
	case fresh && field.Row.Spec.Initial.IsSet():
		field.Write(d.Target, field.Row.Spec.Initial)
	case d.WasWritten(field.Path):
		d.reset(field)
	}
}

func (d *Draft) set(field option.Field, want option.Value) {
	inEffect := satisfies(d.Kind, field, want, d.Current)
	d.managed[field.Key] = d.managed[field.Key] || !inEffect
	switch {
	case satisfies(d.Kind, field, want, d.Target):
	case inEffect: // Its own spelling, so that the pending change goes away.
		field.WriteRaw(d.Target, field.Raw(d.Current))
	default:
		field.Write(d.Target, want)
	}
}

func (d *Draft) reset(field option.Field) {
	text := d.resetText(field)
	if want := field.Row.Decode(text); satisfies(d.Kind, field, want, d.Target) || satisfies(d.Kind, field, want, d.Current) {
		d.set(field, want)
		return
	}
	d.managed[field.Key] = true
	field.WriteRaw(d.Target, text)
}

// resetText is what deleting a line goes back to: the template's value, else the default.
func (d *Draft) resetText(field option.Field) string {
	_, inherited := d.Record.CloneSource[field.Key]
	ofGuest := d.traits.layout.byKey[field.Key] != nil
	switch {
	case field.Key == KeyProtection || field.Key == KeyTemplate || isPseudo(field.Key):
		return ""
	case inherited, ofGuest && d.Record.CloneSource != nil:
		return field.Raw(d.Record.CloneSource)
	}
	return field.Row.Encode(field.Row.Spec.Initial)
}

// satisfies reports whether the config has the wanted value, in any spelling.
func satisfies(kind Kind, field option.Field, want option.Value, config option.Config) bool {
	have := field.Read(config)
	if field.Row.Same(want, have) {
		return true
	}
	if !want.IsSet() || want.HasUnknown() || !have.IsSet() {
		return false
	}
	if field.Row.Name == "size" && field.Row.Spec.Derive != nil {
		return Fits(have.Size(), want.Size())
	}
	return kind.Satisfies(field, want, config)
}

// place chooses the node.
func (d *Draft) place() {
	allowed, known := AllowedNodes(d.Want)
	switch {
	case d.Node != "":
		d.Target[KeyNode] = d.Node
	case known && len(allowed) == 1:
		d.Target[KeyNode] = allowed[0]
	case !known, d.Phase == NotCreated, len(allowed) > 0 && !slices.Contains(allowed, d.Current[KeyNode]):
		d.Target.SetUnknown(KeyNode)
	}
}

// AllowedNodes returns the nodes that a configuration allows, and none if any will do.
func AllowedNodes(want option.Value) (nodes []string, known bool) {
	node, set := want.Get("node"), want.Get("nodes")
	if node.Text() != "" {
		return []string{node.Text()}, true
	}
	return slices.Sorted(slices.Values(set.Texts())), !node.IsUnknown() && !set.HasUnknown()
}

func (d *Draft) targetDevice(device Device) {
	key := device.Key
	if d.Want.Get(device.Path...).IsUnknown() {
		return
	}
	// A device that is wanted again while its removal is pending is still there.
	if _, taken := d.Target[key]; !taken && slices.Contains(d.Record.Seen.Removing, key) &&
		device.Row.Occupies(d.Current, key) && !(device.hasVolume() && d.isElsewhere(VolumeOf(d.Current[key]), key)) {
		d.Target[key] = d.Current[key]
	}
	_, taken := d.Target[key]
	fresh := !device.Row.Occupies(d.Target, key)
	if taken && fresh {
		d.Refuse(device.Path, key+" holds another kind of device",
			"The guest has %s there. Choose another slot, or empty this one first with absent_devices.", VolumeOf(d.Target[key]))
		return
	}
	// A container's new mount can be pending as a mere request, which holds no data yet.
	fresh = fresh || device.hasVolume() && IsUnnamed(VolumeOf(d.Target[key]))
	d.managed[key] = d.managed[key] || !device.Row.Spec.MayBeEmpty && !device.Row.Occupies(d.Current, key)
	if device.hasVolume() && !d.targetVolume(device, fresh) {
		return
	}
	for _, field := range device.Fields() {
		if field.Row.Spec.Fixed && !fresh {
			d.keepFixed(device, field)
		}
		d.enforce(field, fresh)
	}
	if _, present := d.Target[key]; !present && !device.Row.Spec.MayBeEmpty {
		d.Target[key] = "" // Kind.Refine completes it.
	}
}

func (d *Draft) keepFixed(device Device, field option.Field) {
	if want := d.Want.Get(field.Path...); want.IsSet() && !satisfies(d.Kind, field, want, d.Target) {
		d.Refuse(field.Path, field.Path.String()+" cannot change",
			"Proxmox fixes it when it creates the volume. To start over with a blank one, delete the %s block and list %q in absent_devices, apply, and then add the block again.",
			device.Name(), device.Key)
	}
}

// removeDevices handles the devices whose entry is gone, and absent_devices.
func (d *Draft) removeDevices() {
	absent := d.Want.Get("absent_devices")
	for _, device := range d.traits.layout.named(d.prior) {
		if !d.Want.Get(device.Path...).IsNull() {
			continue
		}
		listed, inherited := absent.Has(device.Key), device.Row.Occupies(d.Record.CloneSource, device.Key)
		switch {
		case absent.HasUnknown():
		case inherited && !listed, device.Key == KeyRootDisk:
			d.resetDevice(device)
		case !listed && device.Row.Occupies(d.Target, device.Key) && device.hasVolume() && device.Key == d.Kind.BootDisk(d.Base):
			d.refuseBootDisk(device)
		default:
			if device.Row.Occupies(d.Target, device.Key) {
				d.remove(device.Key)
			}
			d.markForDeletion(device)
		}
	}
	for _, key := range absent.Texts() {
		d.remove(key)
	}
}

func (d *Draft) remove(key string) {
	delete(d.Target, key)
	d.managed[key] = true
}

// resetDevice leaves a device whose entry is gone, and resets its options. A root disk is treated so too, as it cannot go.
func (d *Draft) resetDevice(device Device) {
	if !device.Row.Spec.MayBeEmpty && !device.Row.Occupies(d.Target, device.Key) {
		return
	}
	for _, field := range device.Fields() {
		d.enforce(field, false)
	}
	if !device.Row.Spec.MayBeEmpty && device.Key != KeyRootDisk {
		d.WarnOfUpdate(device.Path, "keeps "+device.Key, "It came with the template, so it stays, with the template's options. To remove it, list it in absent_devices.")
	}
}

func (d *Draft) refuseBootDisk(device Device) {
	d.Refuse(device.Path, device.Key+" is the boot disk",
		"Deleting its entry would leave the guest unable to start. To move it to another slot, write moved_from = %q there. To detach it, list it in absent_devices.", device.Key)
}

func (d *Draft) keepLastNIC() {
	if d.DevicesUnknown || len(NICKeys(d.Target)) > 0 {
		return
	}
	for _, key := range NICKeys(d.Base) {
		if !d.Want.Get("absent_devices").Has(key) {
			d.Refuse(option.Path{"nics"}, key+" is the last NIC", "Deleting its entry would cut the guest off. If you mean that, list %q in absent_devices.", key)
		}
	}
}

// NICKeys returns the keys of a config's network devices, in order.
func NICKeys(config option.Config) []string {
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(config)), func(key string) bool { return !NICSlots[0].Has(key) })
	slices.SortFunc(keys, option.CompareSlots)
	return keys
}

func (d *Draft) extraConfig() {
	want := d.Want.Get("extra_config")
	for _, key := range d.prior.Get("extra_config").Names() {
		// A key may have gained an attribute since it was written here.
		if want.Get(key).IsNull() && !d.managed[key] {
			d.Target.Put(key, d.Record.CloneSource[key])
			d.managed[key] = true
		}
	}
	for _, key := range want.Names() {
		if text := want.Get(key).PlannedText(); !d.traits.layout.same(key, d.Target[key], text) {
			d.Target.Put(key, text)
		}
		d.managed[key] = true
	}
}
