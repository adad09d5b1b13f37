package guest

import (
	"context"
	"encoding/json"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
)

const privateKey = "guest"

// private is a guest's private state.
type private struct {
	guest.Record
	// Want carries the configuration, without secrets, from a plan to its apply,
	// which the CLI gives one that ignore_changes has not been applied to.
	Want option.Value `json:"want,omitzero"`
}

type privateStore interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

func loadPrivate(ctx context.Context, store privateStore) (private, diag.Diagnostics) {
	var p private
	data, diags := store.GetKey(ctx, privateKey)
	if len(data) > 0 {
		if err := json.Unmarshal(data, &p); err != nil {
			diags.AddError("The guest's private state cannot be read", err.Error()+". Remove the resource from state and import it again; the guest is not touched by that.")
		}
	}
	return p, diags
}

func (p private) save(ctx context.Context, store privateStore) diag.Diagnostics {
	data, err := json.Marshal(p)
	if err != nil {
		return diag.Diagnostics{diag.NewErrorDiagnostic("The guest's private state cannot be saved", err.Error())}
	}
	return store.SetKey(ctx, privateKey, data)
}
