package guest

import (
	"context"
	"net/http"
	"strings"

	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// migrateStep takes the guest to another node, live if it runs.
type migrateStep struct {
	To string
	// Storages maps local storages to those that take their volumes.
	Storages map[string]string
}

func (m migrateStep) String() string { return "migrate it to " + m.To }

func (m migrateStep) Run(ctx context.Context, h *Handle) error {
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
