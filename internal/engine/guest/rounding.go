package guest

import (
	"context"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// sizeUnits holds, by type of storage, the step to which it rounds the size of a volume up.
var sizeUnits = map[string]option.Size{"lvm": extent, "lvmthin": extent, "zfspool": option.MiB, "zfs": option.MiB, "rbd": option.MiB}

// roundUp grows a disk of a running VM to the size that its copy will have on a node's storage.
// QEMU copies a disk that is in use only to a volume of the very same size.
func (h *Handle) roundUp(ctx context.Context, key, node, storage string) error {
	seen := h.Record.Seen
	if device, found := h.Traits.layout.deviceAt(seen.Current, key); !found || !device.has("size") || !seen.Running() {
		return nil
	}
	to, _, _ := h.Client.Storage(pve.Stale(ctx), node, storage)
	unit := sizeUnits[to.Type]
	if unit == 0 || volumeSize(seen.Current, key).Size()%unit == 0 {
		return nil
	}
	// The config may have the size that was asked for, and not the one that its storage gave it.
	bytes, err := h.Client.VolumeSize(ctx, seen.Node(), VolumeOf(seen.Current[key]))
	if size := option.Size(bytes); err == nil && size%unit != 0 {
		err = growStep{Key: key, Size: size + unit - size%unit}.Run(ctx, h)
		h.Record.Seen.Digest = "" // It is that of the config before the growth.
	}
	return err
}
