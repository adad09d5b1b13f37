package volume

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/sync/errgroup"

	"terraform.local/pve/proxmox/internal/area/container"
	"terraform.local/pve/proxmox/internal/area/snapshot"
	"terraform.local/pve/proxmox/internal/area/vm"
	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// attachment is a slot that holds a volume, or will once its guest has stopped.
type attachment struct {
	guest.Holder
	client *pve.Client
	// digest makes a step fail if the slot may have changed since it was read.
	digest              string
	inEffect, isPending bool
	// bootIsPending is about the boot order, from which PVE drops a slot that is to be emptied.
	bootIsPending bool
}

// isSettled reports whether the volume can be resized. A pending change of its slot would bring the old size back.
func (a attachment) isSettled() bool { return a.inEffect && !a.isPending }

func (a attachment) run(ctx context.Context, step guest.Step) error {
	traits := vm.Kind{}.Traits()
	if a.Guest.Type == pve.LXC {
		traits = container.Kind{}.Traits()
	}
	seen := guest.Snapshot{Digest: a.digest, Current: option.Config{guest.KeyID: strconv.Itoa(a.Guest.ID), guest.KeyNode: a.Guest.Node}}
	if err := step.Run(ctx, &guest.Handle{Client: a.client, Traits: traits, Record: &guest.Record{Seen: seen}, Sent: map[string]bool{}}); err != nil {
		return fmt.Errorf("guest %d holds it in %s, and cannot %s: %w", a.Guest.ID, a.Key, step, err)
	}
	return nil
}

func (m Manager) attachments(ctx context.Context, node string, id pve.VolumeID) ([]attachment, error) {
	holders, err := guest.Holders(ctx, m.Client, node, id)
	if err != nil {
		return nil, fmt.Errorf("cannot tell whether a guest holds it: %w", err)
	}
	attachments := make([]attachment, len(holders))
	for i, holder := range holders {
		var rows []struct {
			Key            string
			Value, Pending pve.Text
			Delete         pve.Int
		}
		if err := m.Client.Get(ctx, pve.GuestPath(holder.Guest.Node, holder.Guest.Type, holder.Guest.ID, "pending"), nil, &rows); err != nil {
			return nil, err
		}
		a := attachment{Holder: holder, client: m.Client}
		for _, row := range rows {
			switch row.Key {
			case "digest":
				a.digest = string(row.Value)
			case guest.KeyBoot:
				a.bootIsPending = row.Pending != "" || row.Delete != 0
			case holder.Key:
				a.inEffect = guest.VolumeOf(guest.VolumeFirst(pve.ParseProps(string(row.Value)))) == id
				a.isPending = row.Pending != "" || row.Delete != 0
			}
		}
		attachments[i] = a
	}
	return attachments, nil
}

// release detaches a volume from every guest, or fails and leaves no removal pending.
func (m Manager) release(ctx context.Context, node string, id pve.VolumeID) error {
	m.Client.Forget()
	if err := m.checkSnapshots(ctx, node, id); err != nil {
		return err
	}
	// A guest can have one volume in several slots, of which Holders names one at a time.
	for tried := map[string]attachment{}; ; {
		holders, err := m.attachments(ctx, node, id)
		if err != nil || len(holders) == 0 {
			return err
		}
		a := holders[0]
		slot, revert := fmt.Sprint(a.Guest.ID, a.Key), guest.Write{Revert: []string{a.Key}}
		if before, again := tried[slot]; again {
			stuck := fmt.Errorf("guest %d holds it in %s, and does not let go while it runs. Shut the guest down, or apply the removal of %[2]s first", a.Guest.ID, a.Key)
			if a.bootIsPending && !before.bootIsPending {
				revert.Revert = append(revert.Revert, guest.KeyBoot)
			}
			if !before.isPending {
				stuck = errors.Join(stuck, a.run(ctx, revert))
			}
			return stuck
		}
		tried[slot] = a
		step := revert
		if a.inEffect {
			step = guest.Write{Delete: []string{a.Key}}
		}
		if err := a.run(ctx, step); err != nil {
			return err
		}
	}
}

// checkSnapshots fails if a snapshot has the volume. Without it, that could be neither rolled back nor deleted.
func (m Manager) checkSnapshots(ctx context.Context, node string, id pve.VolumeID) error {
	cluster, err := m.Client.Resources(ctx)
	if err != nil {
		return err
	}
	storage, _, _ := m.Client.Storage(ctx, node, id.Storage())
	var all errgroup.Group
	all.SetLimit(8)
	for _, g := range cluster.Guests {
		if g.Node != node && !storage.Shared {
			continue
		}
		all.Go(func() error {
			name, err := snapshot.Holding(ctx, m.Client, g, id)
			if name != "" {
				return fmt.Errorf("snapshot %s of guest %d holds it. Delete the snapshot first", name, g.ID)
			}
			return err
		})
	}
	return all.Wait()
}
