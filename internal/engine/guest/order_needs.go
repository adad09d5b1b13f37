package guest

import (
	"cmp"
	"slices"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// requireForWrites notes the privileges and objects that the changed keys take.
func (s *scheduler) requireForWrites() {
	for _, key := range s.keys {
		if isOption(key) && s.Changes(key) {
			s.requireForKey(key)
		}
	}
}

func (s *scheduler) requireForKey(key string) {
	for _, change := range s.changes(key, s.effective, s.Target) {
		if change.Row == nil {
			continue
		}
		owner := cmp.Or(change.Device, change.Row)
		switch privilege := cmp.Or(change.Row.Spec.Privilege, owner.Spec.Privilege); {
		case owner.Spec.RootOnly:
			s.NeedRoot(change.Path, "")
		case privilege == pve.ConfigCloudinit:
			s.Need(change.Path, privilege, pve.ConfigNetwork)
		case privilege != "":
			s.Need(change.Path, privilege)
		}
	}
	if key == "startup" {
		s.NeedOn(option.Path{key}, "/", pve.SysModify)
	}
	for _, field := range s.fieldsAt(s.effective, key) {
		s.requireRoot(field, s.effective)
	}
	for _, field := range s.fieldsAt(s.Target, key) {
		s.requireRoot(field, s.Target)
		if now := field.Read(s.Target); field.Row.Spec.Refers != "" && field.IsPlain() && !field.Row.Same(now, field.Read(s.effective)) {
			s.Use(field.Path, field.Row.Spec.Refers, now.Text())
		}
	}
}

// requireRoot covers the sub-keys whose mere presence makes the whole key root's.
func (s *scheduler) requireRoot(field option.Field, config option.Config) {
	if field.Row.Spec.RootOnly && field.Subs != nil && field.Raw(config) != "" {
		instead := ""
		if slices.ContainsFunc(s.fieldsAt(config, field.Key), func(f option.Field) bool { return f.Row.Name == "mapping" }) {
			instead = "A token can pass a device through by a resource mapping: create one, and set mapping."
		}
		s.NeedRoot(field.Path, instead)
	}
}

func (s *scheduler) fieldsAt(config option.Config, key string) []option.Field {
	if device, found := s.traits.layout.deviceAt(config, key); found {
		return device.Fields()
	}
	return s.traits.layout.byKey[key]
}

func (s *scheduler) requirePool() {
	from, to, path := s.Current[KeyPool], s.Target[KeyPool], option.Path{"pool"}
	if from == to {
		return
	}
	s.Use(path, contract.RefPool, to)
	for _, pool := range []string{from, to} {
		if pool != "" && s.Phase != NotCreated {
			s.NeedOn(path, "/pool/"+pool, pve.PoolAllocate)
		}
	}
}
