package guest

import (
	"context"
	"slices"
	"strconv"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/pve"
)

// uploads notes, by guest id, the files that an apply has uploaded for a guest, until the CLI has that apply's result.
const uploads contract.Note[[]TempVolume] = "uploads"

// AddTempFile notes a file for removal before it is uploaded, where the next run finds it if this one is killed.
func (h *Handle) AddTempFile(file pve.VolumeID) {
	key, temp := strconv.Itoa(h.Record.Seen.ID()), TempVolume{h.Record.Seen.Node(), file}
	noted, _ := uploads.Get(h.run, key)
	uploads.Put(h.run, key, include(noted, temp))
	h.Record.TempVolumes = include(h.Record.TempVolumes, temp)
	h.run.AtClose(func() { uploads.Drop(h.run, key) })
}

// findStrays notes for removal what a killed apply has left behind. before is the guest as the state knew it.
func (m Manager) findStrays(ctx context.Context, h *Handle, before Observed) {
	seen := h.Record.Seen
	for _, volume := range m.Kind.Strays(ctx, m.client, before, seen) {
		h.Record.AddTempVolume(seen.Node(), volume)
	}
	key := strconv.Itoa(seen.ID())
	noted, found := uploads.Get(m.run, key)
	noted = slices.DeleteFunc(noted, func(file TempVolume) bool {
		_, exists, err := m.client.Volume(ctx, file.Node, file.Volume, file.Volume.FileContent())
		return err == nil && !exists || slices.Contains(m.Kind.TempFiles(seen.Current), file.Volume)
	})
	if h.Record.TempVolumes = include(h.Record.TempVolumes, noted...); found && len(noted) == 0 {
		uploads.Drop(m.run, key)
	}
}
