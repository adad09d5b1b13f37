package pvesim

import (
	"cmp"
	"fmt"
	"maps"

	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

// The types that describe the software inside a guest.
type (
	// Behaviour is how a guest's system acts.
	Behaviour = guest.Behaviour
	// Interface is a network interface inside a guest.
	Interface = guest.Interface
	// ExecResult is how a command in a guest ends.
	ExecResult = guest.ExecResult
)

// The values of Behaviour.System. By default a VM boots only from a disk that came from a bootable image.
const (
	SystemAlways = guest.SystemAlways
	SystemNever  = guest.SystemNever
)

// EveryGuest is the id under which SetBehaviour sets the default.
const EveryGuest = 0

// SetBehaviour sets how the guest with that id acts from now on. The guest need not exist yet.
func (s *Sim) SetBehaviour(id int, behaviour Behaviour) {
	s.cluster.Do(func() { guest.SetBehaviour(s.cluster, id, behaviour) })
}

// RawGuest is a guest as it stands on a node.
type RawGuest struct {
	ID int
	// Type is "qemu", the default, or "lxc".
	Type string
	// Node defaults to the first.
	Node string
	// Config is the text of its file below /etc/pve, with any pending changes and snapshots.
	Config  string
	Pool    string
	Running bool
}

// LoadGuest adds a guest without the API's checks, and makes the volumes and ISO images that it names.
// Each new disk is bootable and has its volume id as its marker.
func (s *Sim) LoadGuest(raw RawGuest) (err error) {
	s.cluster.Do(func() {
		w := s.cluster.Worker(cmp.Or(raw.Node, FirstNode), core.Root)
		if err = guest.Install(w, core.GuestType(cmp.Or(raw.Type, string(core.QEMU))), raw.ID, raw.Config, raw.Running); err == nil {
			err = w.JoinPool(raw.ID, raw.Pool)
		}
	})
	if err != nil {
		return fmt.Errorf("loading guest %d: %w", raw.ID, err)
	}
	return nil
}

// PowerOffInside is a power-off from within the guest. Unlike the API's, it leaves pending changes pending.
func (s *Sim) PowerOffInside(id int) error {
	return s.withGuest(id, func(g *core.Guest) {
		if g.Running {
			guest.PowerOff(g, true)
		}
	})
}

// SetConfig edits a guest's file by hand, with no checks: an empty value removes its key.
func (s *Sim) SetConfig(id int, values Params) error {
	return s.withGuest(id, func(g *core.Guest) {
		maps.Copy(g.Config, values)
		maps.DeleteFunc(g.Config, func(_, value string) bool { return value == "" })
	})
}

func (s *Sim) withGuest(id int, fn func(g *core.Guest)) (err error) {
	s.cluster.Do(func() {
		if g := s.cluster.Guests[id]; g != nil {
			fn(g)
		} else {
			err = fmt.Errorf("there is no guest %d", id)
		}
	})
	return err
}
