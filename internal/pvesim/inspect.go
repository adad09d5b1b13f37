package pvesim

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
	"terraform.local/pve/proxmox/internal/pvesim/image"
)

// Guest is a copy of what the cluster knows of a VM or container.
type Guest struct {
	ID int
	// Type is "qemu" or "lxc".
	Type       string
	Node, Pool string
	Running    bool
	// Config is the configuration in effect, without pending changes.
	Config map[string]string
	// Pending holds the values that wait for a restart, and "" for a key that is to be removed.
	Pending   map[string]string
	Snapshots []string
	// Boots counts starts and resets. FirstBoots counts those on which cloud-init saw a new instance id.
	Boots, FirstBoots int
	// Shutdowns counts clean power-offs, and Kills the others.
	Shutdowns, Kills int
	// CloudInit holds user-data, network-config, meta-data and vendor-data as PVE last wrote them to its drive.
	CloudInit map[string]string
	// Secrets holds the password and ssh-public-keys that a container was created with.
	Secrets map[string]string
}

func (s *Sim) describe(g *core.Guest) Guest {
	file, life := guest.Stored(g), guest.LifeOf(g)
	for key := range file.Deleted {
		file.Pending[key] = ""
	}
	return Guest{
		ID: g.ID, Type: string(g.Type), Node: g.Node, Pool: s.cluster.Access.GuestPools[g.ID], Running: g.Running,
		Config: file.Config, Pending: file.Pending, Snapshots: guest.Keys(file.Snapshots),
		Boots: life.Boots, FirstBoots: life.FirstBoots, Shutdowns: life.Shutdowns, Kills: life.Kills,
		CloudInit: maps.Clone(life.Seed), Secrets: maps.Clone(life.Secrets),
	}
}

// Guests returns all guests by id.
func (s *Sim) Guests() (guests []Guest) {
	s.cluster.Do(func() {
		for _, g := range s.cluster.SortedGuests() {
			guests = append(guests, s.describe(g))
		}
	})
	return guests
}

// FollowGuests returns a function that describes the guests that exist now, even after they are destroyed.
func (s *Sim) FollowGuests() func() []Guest {
	var followed []*core.Guest
	s.cluster.Do(func() { followed = slices.Clone(s.cluster.SortedGuests()) })
	return func() (guests []Guest) {
		s.cluster.Do(func() {
			for _, g := range followed {
				guests = append(guests, s.describe(g))
			}
		})
		return guests
	}
}

// Guest returns one guest.
func (s *Sim) Guest(id int) (found Guest, ok bool) {
	err := s.withGuest(id, func(g *core.Guest) { found = s.describe(g) })
	return found, err == nil
}

func first[T any](items []T, match func(T) bool) (found T, ok bool) {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i], true
	}
	return found, false
}

// Volume is a copy of what a storage knows of a disk or a file.
type Volume struct {
	ID, Storage string
	// Node is "" on shared storage.
	Node string
	// Content is "images" for every guest's disk, else iso, vztmpl, import, snippets or backup.
	Content string
	Format  string
	// Owner is the guest id in its name, or 0.
	Owner int
	// Size is the size that a guest sees, in bytes.
	Size int64
	// Marker is what WriteMarker wrote to it, or to the volume that its data came from.
	Marker string
	// Origin is the SHA-256 of the file, or of the image that a disk came from. It is "" for a blank disk.
	Origin string
	// Data is a file's bytes, up to 4 MiB. It must not be changed.
	Data []byte
}

// Volumes returns every disk and file of every node, by id.
func (s *Sim) Volumes() (volumes []Volume) {
	s.cluster.Do(func() {
		// Listing reads the real snippet folder, if there is one.
		if local := s.cluster.Storages["local"]; local != nil {
			s.cluster.Worker(FirstNode, core.Root).Volumes(local)
		}
		for _, v := range s.cluster.AllVolumes() {
			copied := Volume{
				ID: v.ID, Storage: v.Storage.ID, Node: v.Node, Content: v.Content, Format: v.Format,
				Owner: v.Owner, Size: v.Size, Marker: v.Marker, Origin: v.Origin,
			}
			if v.File != nil {
				copied.Data = v.File.Data
			}
			volumes = append(volumes, copied)
		}
	})
	return volumes
}

// Disks returns the volumes that are guests' disks, attached or not. The fixture has none.
func (s *Sim) Disks() []Volume {
	return slices.DeleteFunc(s.Volumes(), func(v Volume) bool { return v.Content != "images" })
}

// Volume returns the volume with that id, from the first node that has one.
func (s *Sim) Volume(id string) (Volume, bool) {
	return first(s.Volumes(), func(v Volume) bool { return v.ID == id })
}

// WriteMarker stands for a guest writing data. The marker follows the data
// through resizes, moves, clones, migrations and snapshots.
func (s *Sim) WriteMarker(id, marker string) error {
	err := fmt.Errorf("no node has the volume %s", id)
	s.cluster.Do(func() {
		for _, v := range s.cluster.AllVolumes() {
			if v.ID == id {
				v.Marker, err = marker, nil
			}
		}
	})
	return err
}

// Marker returns a volume's marker, or "" if it has none or is gone.
func (s *Sim) Marker(id string) string {
	v, _ := s.Volume(id)
	return v.Marker
}

// PutFile stores a file, such as "local:snippets/a.yaml", on a node without the
// API. An empty node is the first.
func (s *Sim) PutFile(node, id string, data []byte) error {
	file, err := image.Inspect(bytes.NewReader(data), "")
	if err == nil {
		s.cluster.Do(func() { _, err = s.cluster.Worker(cmp.Or(node, FirstNode), core.Root).PutFile(id, file) })
	}
	return err
}

// Task is a copy of a task's record.
type Task struct {
	UPID, Node, Type, ID, User string
	// ExitStatus is "" while it runs.
	ExitStatus string
	Log        []string
	// Duration is 0 while it runs.
	Duration time.Duration
}

// Tasks returns all tasks, oldest first.
func (s *Sim) Tasks() (tasks []Task) {
	s.cluster.Do(func() {
		for _, t := range s.cluster.Tasks {
			tasks = append(tasks, Task{t.UPID, t.Node, t.Type, t.ID, t.User, t.ExitStatus, slices.Clone(t.Log), max(0, t.Ended.Sub(t.Started))})
		}
	})
	return tasks
}
