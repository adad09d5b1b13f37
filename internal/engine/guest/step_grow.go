package guest

import (
	"context"
	"fmt"
	"net/http"
	"regexp"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// sliver is the growth that makes Proxmox finish the resize of a container's volume.
const sliver = option.KiB

var largeEnough = regexp.MustCompile(`shrinking disks is not supported|unable to shrink disk size|disk is already at specified size`)

// growStep enlarges a volume in place.
type growStep struct {
	Key  string
	Size option.Size
}

func (g growStep) String() string { return fmt.Sprintf("grow %s to %s", g.Key, g.Size) }

// Run also finishes a resize that grew the volume, and failed before it saved the new size. Proxmox
// refuses to do that one again, or for a VM reports success and still saves nothing.
func (g growStep) Run(ctx context.Context, h *Handle) error {
	succeeded := ":" + g.String()
	if h.Sent[succeeded] {
		return g.saveSize(ctx, h)
	}
	err := g.resize(ctx, h, g.Size.String())
	if err != nil && largeEnough.MatchString(err.Error()) {
		return g.saveSize(ctx, h)
	}
	h.Sent[succeeded] = err == nil
	return err
}

func (g growStep) resize(ctx context.Context, h *Handle, size string) error {
	return h.task(ctx, http.MethodPut, h.digest().Set("disk", g.Key).Set("size", size), "resize")
}

// saveSize makes the config tell the size that the volume has.
func (g growStep) saveSize(ctx context.Context, h *Handle) error {
	if h.Traits.Type == pve.LXC {
		// The file system grows only after the size is saved, and only in a resize that has something to add.
		return g.resize(ctx, h, "+"+sliver.String())
	}
	// Proxmox measures the volume of each drive that is written.
	return Write{Set: option.Config{g.Key: h.Record.Seen.Current.Props(g.Key).Without("size").String()}}.Run(ctx, h)
}
