package access

import (
	"context"
	"errors"
	"sync"

	"terraform.local/pve/proxmox/internal/contract"
	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// Proxmox can only list all ACL entries at once. So the refreshes of a run share one list, while a write reads its own.

// sharesList marks the context of a refresh that the shared list may answer.
type sharesList struct{}

// refreshedEntries has the entries that the run has refreshed.
type refreshedEntries struct{ sync.Map }

type aclHandler struct{ object.Handler }

// Read takes a second refresh of an entry to ask for newer facts than the first.
func (h aclHandler) Read(ctx context.Context, req *object.Request) (contract.Result, error) {
	refreshed := contract.Shared(req.Run, func() *refreshedEntries { return &refreshedEntries{} })
	if _, again := refreshed.LoadOrStore(entryOf(req.Prior), true); !again {
		ctx = context.WithValue(ctx, sharesList{}, true)
	}
	return h.Handler.Read(ctx, req)
}

// read returns the entry's settings, or pve.ErrGone. Only a fresh list proves that it is gone.
func (e entry) read(ctx context.Context, c *object.Cluster) (option.Config, error) {
	if ctx.Value(sharesList{}) != nil {
		if config, err := e.findIn(c.CachedGrantsOn(ctx, e.Path)); !errors.Is(err, pve.ErrGone) {
			return config, err
		}
	}
	return e.findIn(c.GrantsOn(ctx, e.Path))
}

func (e entry) findIn(rows []pve.Grant, err error) (option.Config, error) {
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		if g := listed(row); g.entry == e {
			return option.Config{"propagate": map[bool]string{false: "0", true: "1"}[g.Propagate]}, nil
		}
	}
	return nil, pve.ErrGone
}
