package guest

import (
	"cmp"
	"slices"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Change is one attribute or device that differs between two configs.
type Change struct {
	Key string
	// Path is the attribute's, or only the key if no attribute stands for it.
	Path option.Path
	// Row is nil if no attribute stands for the key. Device is the enclosing device's row, if any.
	Row, Device *option.Option
	// Whole says that a device comes, goes or is exchanged.
	Whole bool
}

// Plug returns when the rows say that the change takes effect.
func (c Change) Plug() option.Plug {
	if c.Row == nil {
		return ""
	}
	return c.Row.Spec.Plug
}

// changes lists how a key differs between two configs.
func (d *Draft) changes(key string, from, to option.Config) []Change {
	l := d.traits.layout
	if l.same(key, from[key], to[key]) {
		return nil
	}
	old, had := l.deviceAt(from, key)
	device, has := l.deviceAt(to, key)
	if !has {
		device = old
	}
	fields := l.byKey[key]
	switch {
	case (had || has) && (device.Row.Spec.MayBeEmpty || had && has && old.Row == device.Row && !(device.hasVolume() && VolumeOf(from[key]) != VolumeOf(to[key]))):
		fields = device.Fields()
	case had || has:
		return []Change{{Key: key, Path: device.Path, Row: device.Row, Device: device.Row, Whole: true}}
	case fields == nil:
		return []Change{{Key: key, Path: option.Path{key}}}
	}
	var changes []Change
	for _, field := range fields {
		if field.IsPlain() && !field.Row.Same(field.Read(from), field.Read(to)) {
			changes = append(changes, Change{Key: key, Path: field.Path, Row: field.Row, Device: device.Row})
		}
	}
	return changes
}

// pendingChanges lists the changes of a key that a running guest would be left with.
func (d *Draft) pendingChanges(key string) []Change {
	if isPseudo(key) || key == KeyTemplate {
		return nil
	}
	sent := !d.Changes(key)
	return slices.DeleteFunc(d.changes(key, d.Current, d.Target), func(c Change) bool {
		effect := d.Kind.Effect(c, d.Current, d.Target)
		return effect == Irrelevant || effect == AtOnce && !sent
	})
}

// isOurs reports whether a difference between Current and Target is the configuration's doing.
func (d *Draft) isOurs(key string) bool {
	return d.managed[key] || d.Changes(key) || slices.Contains(d.Record.OwnPendingKeys, key)
}

// Need is a privilege that a plan takes.
type Need struct {
	// For is the attribute that takes it.
	For option.Path
	// ACLPath is where it must be held. Empty stands for the guest itself.
	ACLPath string
	// AnyOf is empty if only root@pam will do. Instead then says what others can do.
	AnyOf   []pve.Privilege
	Instead string
}

// ref is an object that a plan uses.
type ref struct {
	contract.Ref
	path option.Path
	// content and format are what a storage must take. size is what an image or volume must fit in.
	content pve.ContentType
	format  string
	size    option.Size
	count   int
}

// Need notes that one of the privileges must be held on the guest.
func (d *Draft) Need(path option.Path, anyOf ...pve.Privilege) { d.NeedOn(path, "", anyOf...) }

// NeedOn notes that one of the privileges must be held on an ACL path.
func (d *Draft) NeedOn(path option.Path, aclPath string, anyOf ...pve.Privilege) {
	if !option.HasUnknown(aclPath) {
		d.needs = append(d.needs, Need{For: path, ACLPath: aclPath, AnyOf: anyOf})
	}
}

// NeedRoot notes a change that only root@pam can make.
func (d *Draft) NeedRoot(path option.Path, instead string) {
	d.needs = append(d.needs, Need{For: path, Instead: instead})
}

// NeedCPUs notes that the guest's node must have so many CPUs to run it.
func (d *Draft) NeedCPUs(path option.Path, count int) {
	d.refs = append(d.refs, ref{Ref: contract.Ref{Kind: refCPUs}, path: path, count: count})
}

// UseStorage notes a storage on which a volume will be allocated.
func (d *Draft) UseStorage(path option.Path, storage, format string) {
	if storage == "" || option.HasUnknown(storage) {
		return
	}
	if option.HasUnknown(format) {
		format = ""
	}
	d.refs = append(d.refs, ref{Ref: contract.Ref{Kind: contract.RefStorage, Name: storage}, path: path, content: d.traits.DiskContent, format: format})
	d.NeedOn(path, "/storage/"+storage, pve.DatastoreAllocateSpace)
}

// Use notes an object that must exist.
func (d *Draft) Use(path option.Path, kind option.Reference, name string) {
	if name != "" && !option.HasUnknown(name) {
		d.refs = append(d.refs, ref{Ref: contract.Ref{Kind: kind, Name: name}, path: path})
	}
}

// requireForKey notes the privileges and objects that writing a key takes.
func (d *Draft) requireForKey(key string) {
	for _, change := range d.changes(key, d.effective, d.Target) {
		if change.Row == nil {
			continue
		}
		owner := cmp.Or(change.Device, change.Row)
		switch privilege := cmp.Or(change.Row.Spec.Privilege, owner.Spec.Privilege); {
		case owner.Spec.RootOnly:
			d.NeedRoot(change.Path, "")
		case privilege == pve.ConfigCloudinit:
			d.Need(change.Path, privilege, pve.ConfigNetwork)
		case privilege != "":
			d.Need(change.Path, privilege)
		}
	}
	if key == "startup" {
		d.NeedOn(option.Path{key}, "/", pve.SysModify)
	}
	for _, field := range d.fieldsAt(d.effective, key) {
		d.requireRoot(field, d.effective)
	}
	for _, field := range d.fieldsAt(d.Target, key) {
		d.requireRoot(field, d.Target)
		if now := field.Read(d.Target); field.Row.Spec.Refers != "" && field.IsPlain() && !field.Row.Same(now, field.Read(d.effective)) {
			d.Use(field.Path, field.Row.Spec.Refers, now.Text())
		}
	}
}

// requireRoot covers the sub-keys whose mere presence makes the whole key root's.
func (d *Draft) requireRoot(field option.Field, config option.Config) {
	if field.Row.Spec.RootOnly && field.Subs != nil && field.Raw(config) != "" {
		instead := ""
		if slices.ContainsFunc(d.fieldsAt(config, field.Key), func(f option.Field) bool { return f.Row.Name == "mapping" }) {
			instead = "A token can pass a device through by a resource mapping: create one, and set mapping."
		}
		d.NeedRoot(field.Path, instead)
	}
}

func (d *Draft) fieldsAt(config option.Config, key string) []option.Field {
	if device, found := d.traits.layout.deviceAt(config, key); found {
		return device.Fields()
	}
	return d.traits.layout.byKey[key]
}
