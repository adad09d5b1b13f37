package guest

import (
	"cmp"
	"sync"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
)

// plannedGuest is what other resources need to know of a guest's planned state. A run holds one for each guest, so it is kept small.
type plannedGuest struct {
	node string
	// drives has each disk's volume and whether it is replicated, by slot.
	drives          option.Config
	running, onBoot bool
}

// plannedGuests has a plannedGuest for each id that the run has planned.
type plannedGuests struct{ byID sync.Map }

func plannedGuestsOf(run *contract.Run) *plannedGuests {
	return contract.Shared(run, func() *plannedGuests { return &plannedGuests{} })
}

func (p *plannedGuests) note(state option.Value) {
	g := plannedGuest{node: state.Get("node").Text(), drives: option.Config{}, running: state.Get("running").Bool(), onBoot: state.Get("on_boot").Bool()}
	for _, name := range []string{"disks", "mounts"} {
		for _, key := range state.Get(name).Names() {
			entry := state.Get(name, key)
			g.drives[key] = cmp.Or(entry.Get("volume_id").Text(), entry.Get("volume").Text()) + ",replicate=" + entry.Get("replicate").Text()
		}
	}
	p.byID.Store(state.Get("vm_id").Int(), g)
}

func (p *plannedGuests) find(id int) (plannedGuest, bool) {
	stored, found := p.byID.Load(id)
	g, _ := stored.(plannedGuest)
	return g, found
}
