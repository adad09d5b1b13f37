package guest

import (
	"context"
	"fmt"
	"net/http"

	"terraform.local/pve/proxmox/internal/pve"
)

// migrateUnderHA asks HA to take the guest to a node, and waits for that.
func (h *Handle) migrateUnderHA(ctx context.Context, to string, params pve.Params) error {
	if err := h.task(ctx, http.MethodPost, params, "migrate"); err != nil {
		return err
	}
	return waitingForHA(ctx, h.awaitHA(ctx, to), true)
}

// awaitHA waits until HA has moved the guest and is done with it.
func (h *Handle) awaitHA(ctx context.Context, to string) error {
	var underWay bool
	return pve.Poll(ctx, func() (bool, error) {
		if err := h.followNode(ctx); err != nil {
			return false, err
		}
		row, err := h.Client.FindGuest(ctx, h.Record.Seen.ID())
		moving := row.HAState == "migrate" || row.HAState == "relocate" || row.Lock == "migrate"
		switch {
		case err != nil:
			return false, err
		case row.Node == to:
			return !moving, nil
		case underWay && !moving:
			return false, fmt.Errorf("HA tried, but left it on %s; the log of its migration task there tells why", row.Node)
		}
		underWay = underWay || moving
		return false, haFailure(row.HAState)
	})
}
