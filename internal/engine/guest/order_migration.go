package guest

import (
	"slices"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// migration returns the step that takes the guest to its node, or nil if it is there.
func (s *scheduler) migration() *migrateStep {
	if from, to := s.Current[KeyNode], s.Target[KeyNode]; from != to && from != "" {
		return &migrateStep{To: to, Storages: s.storageMap()}
	}
	return nil
}

func (s *scheduler) migratesLive() bool {
	return s.traits.MigratesLive && !slices.ContainsFunc(s.keys, func(key string) bool { return s.Kind.NodeBinding(key, s.Current[key]) >= MappedDevice })
}

// storageMap says where the volumes of each local storage go in a migration. Proxmox takes one destination
// for each storage, so volumes with different ones move after the migration. If the other node lacks the
// storage, they all go to the first destination.
func (s *scheduler) storageMap() map[string]string {
	destinations := map[string][]string{}
	for _, key := range s.keys {
		storage := VolumeOf(s.Current[key]).Storage()
		if !s.traits.IsDrive(key) || storage == "" || s.Shared[storage] || s.Kind.NodeBinding(key, s.Current[key]) == Medium {
			continue
		}
		to := storage
		if i := slices.IndexFunc(s.requests.moves, func(m moveStep) bool { return m.Key == key }); i >= 0 && !s.Seen.HA { // HA takes no map.
			to = s.requests.moves[i].Storage
		}
		destinations[storage] = include(destinations[storage], to)
	}
	storages := map[string]string{}
	for from, all := range destinations {
		other := slices.IndexFunc(all, func(to string) bool { return to != from })
		if _, there := s.Shared[from]; other >= 0 && (len(all) == 1 || !there) {
			storages[from] = all[other]
		}
	}
	return storages
}

func (s *scheduler) reportMigration(m *migrateStep) {
	if m == nil {
		return
	}
	from, to, path := s.Current[KeyNode], m.To, option.Path{"node"}
	for _, key := range s.keys {
		if s.Kind.NodeBinding(key, s.Target[key]) == HostDevice && s.Current[key] != "" && !s.Changes(key) && !option.HasUnknown(to) {
			s.Refuse(path, "cannot leave "+from, "%s belongs to that node. Remove it, or use a resource mapping.", key)
		}
	}
	s.Need(path, pve.VMMigrate)
	for _, volume := range ownVolumes(s.Seen.ID(), s.Current) {
		if !s.Shared[volume.Storage()] && s.Phase == Existing {
			s.found.refs = append(s.found.refs, ref{kind: refRenamed, name: string(volume), path: path})
		}
	}
	s.Predict(func(outcome option.Config) {
		for key, drive := range outcome {
			if storage := m.Storages[VolumeOf(drive).Storage()]; storage != "" && drive == s.Current[key] && s.traits.layout.holdsData(outcome, key) {
				outcome[key] = outcome.Props(key).With(UnnamedOn(storage), "").String()
			}
		}
	})
	s.predictNewNames(func(volume pve.VolumeID) bool { return !s.Shared[volume.Storage()] })

	if _, known := allowedNodes(s.Want); !known {
		s.WarnOfUpdate(path, "may migrate", "Its node is not known yet.")
		return
	}
	how := "while it is off"
	if s.migratesLive() && s.IsRunning() && isRunning(s.Target) {
		how = "while it runs"
	}
	if option.HasUnknown(to) {
		to = "one of its nodes"
	}
	s.listAction(ActionKey{Kind: ActionMigrate}, "Migrate: from %s to %s, %s", from, to, how)
	s.WarnOfUpdate(path, "will migrate to "+to, "It leaves "+from+" "+how+", and its local disks are copied.")
}
