package guest

import (
	"context"
	"fmt"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// A VM that is never started can own disks for other VMs to attach. Proxmox frees a volume only with its owner, so such a disk outlives them.

// mayLend reports whether the planned guest is a VM, and a holder of the volume is the VM that owns it.
func (p *Preflight) mayLend(holder pve.Holder, id pve.VolumeID) bool {
	return p.d.traits.Type == pve.QEMU && holder.Guest.Type == pve.QEMU && holder.Guest.ID == id.Owner() && !IsTemplate(holder.Config.Current)
}

// lends reports whether a holder is the volume's owner, is stopped, and is not started by this run. It warns if the owner starts with its node.
func (p *Preflight) lends(ctx context.Context, r ref, holder pve.Holder) bool {
	id, config := holder.Guest.ID, holder.Config.Current
	if !p.mayLend(holder, pve.VolumeID(r.name)) || config[KeyLock] == "suspended" {
		return false
	}
	power, err := readStatus(ctx, p.Client, holder.Guest.Path())
	runs, onBoot := power.running(), config["onboot"] == "1"
	if planned, found := plannedGuestsOf(p.m.run).find(id); found && p.planning {
		// The CLI updates the owner before it attaches the disk here, but after it destroys a guest that is replaced.
		runs, onBoot = planned.running || runs && p.m.predecessor != 0, planned.onBoot
	}
	if err != nil || runs {
		return false
	}
	if onBoot {
		p.add(contract.Warning, r.path, fmt.Sprintf("VM %d also has %s, and starts when its node boots", id, r.name),
			fmt.Sprintf("Two VMs that write to one disk corrupt it. Set on_boot = false for VM %d.", id))
	}
	return true
}

// checkNotLent refuses to start a VM while another guest has one of its disks attached.
func (p *Preflight) checkNotLent(ctx context.Context) {
	d := p.d
	if d.traits.Type != pve.QEMU || d.Phase != Existing || d.Power != PowerStart {
		return
	}
	var uses []pve.GuestUse
	p.m.run.Await(ctx, func() bool {
		uses = nil
		all, _ := p.Client.GuestsBorrowing(ctx, d.Seen.ID())
		for _, volume := range ownVolumes(d.Seen.ID(), d.Target) {
			for _, use := range p.m.seeing(ctx, d.Seen.Node(), all, func(v pve.VolumeID) bool { return v == volume && d.slotOf(d.Target, v) != "" }) {
				if !p.planning || !p.m.plans.LetsGo(contract.GuestRef(use.Guest.ID), contract.Ref{Kind: contract.RefVolume, Name: string(volume)}) {
					uses = append(uses, use)
				}
			}
		}
		return uses == nil
	})
	for _, use := range uses {
		p.add(contract.ErrorAtApply, option.Path{"running"}, "it cannot start while another guest has its disk",
			fmt.Sprintf("The disk is attached to %s, and two guests that write to one disk corrupt it. Set running = false here, or detach the disk there first.", use))
	}
}
