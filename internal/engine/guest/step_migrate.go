package guest

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// migrateStep takes the guest to another node, live if it runs.
type migrateStep struct {
	from, To string
	route
	// live says that the guest is expected to run meanwhile.
	live bool
}

func (m migrateStep) String() string { return "migrate it to " + m.To }

func (m migrateStep) Run(ctx context.Context, h *Handle) error {
	for _, key := range h.Record.Seen.Current.Keys() {
		if storage := m.Storages[VolumeOf(h.Record.Seen.Current[key]).Storage()]; storage != "" {
			if err := h.roundUp(ctx, key, m.To, storage); err != nil {
				return err
			}
		}
	}
	before, unlisted := m.volumesThere(ctx, h)
	err := m.migrate(ctx, h)
	if err != nil && unlisted == nil && ctx.Err() == nil && !errors.Is(err, pve.ErrOutcomeUnknown) && !pve.Contended(err) {
		m.deleteLeftovers(ctx, h, before)
	}
	return err
}

func (m migrateStep) migrate(ctx context.Context, h *Handle) error {
	params := pve.Params{}.Set("target", m.To)
	if h.Record.Seen.Running() {
		params.SetBool("online", true).SetBool("with-local-disks", true)
	}
	var pairs []string
	for _, from := range option.Config(m.Storages).Keys() {
		pairs = append(pairs, from+":"+m.Storages[from])
	}
	params.SetNonEmpty(h.Traits.StorageMapParam, strings.Join(pairs, ","))
	if h.Record.Seen.HA {
		return h.migrateUnderHA(ctx, m.To, params)
	}
	if err := h.task(ctx, http.MethodPost, params, "migrate"); err != nil {
		return err
	}
	h.Record.Seen.put(KeyNode, m.To)
	return nil
}

// volumesThere lists the guest's volumes on those of the other node's storages on which a live migration makes disks.
func (m migrateStep) volumesThere(ctx context.Context, h *Handle) (ids []pve.VolumeID, err error) {
	for _, storage := range m.mirrorsTo {
		var volumes []struct {
			ID pve.VolumeID `json:"volid"`
		}
		params := pve.Params{}.Set("content", string(h.Traits.DiskContent)).SetInt("vmid", h.Record.Seen.ID())
		if err := h.Client.Get(ctx, pve.Path("nodes", m.To, "storage", storage, "content"), params, &volumes); err != nil {
			return nil, err
		}
		for _, volume := range volumes {
			ids = append(ids, volume.ID)
		}
	}
	return ids, nil
}

// deleteLeftovers frees the blank disks that a failed live migration has made on the other node, and which Proxmox loses track of
// if the VM does not start there. They are listed before the guest is seen to be at home and unlocked, so no later migration has made them.
func (m migrateStep) deleteLeftovers(ctx context.Context, h *Handle, before []pve.VolumeID) {
	now, _ := m.volumesThere(ctx, h)
	if now = slices.DeleteFunc(now, func(volume pve.VolumeID) bool { return slices.Contains(before, volume) }); len(now) == 0 {
		return
	}
	seen := h.Record.Seen
	config, err := h.Client.GuestConfig(ctx, pve.Guest{ID: seen.ID(), Node: m.from, Type: h.Traits.Type})
	if err != nil || config.Current[KeyLock] != "" {
		return
	}
	own := slices.Concat(ownVolumes(seen.ID(), config.Current), ownVolumes(seen.ID(), config.Pending))
	for _, volume := range now {
		// On a shared storage, somebody may have given the guest a disk meanwhile.
		if storage, _, err := h.Client.Storage(ctx, m.To, volume.Storage()); err != nil || storage.Shared && slices.Contains(own, volume) {
			continue
		}
		if err := h.Client.DeleteVolume(ctx, m.To, volume); err != nil {
			h.Warn(string(volume)+" is left behind on "+m.To, "The failed migration made it, and it could not be deleted: "+err.Error()+". Delete it by hand.")
		}
	}
}
