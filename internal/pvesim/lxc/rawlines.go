package lxc

import (
	"terraform.local/pve/proxmox/internal/pvesim/core"
	"terraform.local/pve/proxmox/internal/pvesim/guest"
)

// EditRawLines changes a container's lxc.* lines under its lock, which no call of the API can. The digest may be empty.
func EditRawLines(w *core.Worker, id int, digest string, edit func(lines [][2]string) [][2]string) error {
	h := guest.For(w, kind{}, id)
	return h.Locked(func() error {
		if err := guest.First(h.CheckLock(), core.CheckDigest(digest, h.Digest())); err != nil {
			return err
		}
		h.Raw = edit(h.Raw)
		return h.Save()
	})
}
