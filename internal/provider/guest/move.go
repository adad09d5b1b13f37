package guest

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform.local/pve/proxmox/internal/provider/peerstate"
	"terraform.local/pve/proxmox/internal/provider/rows"
)

var (
	_ resource.ResourceWithMoveState    = (*Resource)(nil)
	_ resource.ResourceWithUpgradeState = (*Resource)(nil)
)

// peerTypes holds the types of Telmate and bpg that each of ours takes over.
var peerTypes = map[string][]string{
	"vm":        {"vm", "vm_qemu", "vm2", "cloned_vm"},
	"container": {"container", "lxc", "lxc_guest"},
}

// MoveState implements resource.ResourceWithMoveState.
func (r *Resource) MoveState(context.Context) []resource.StateMover {
	return peerstate.Adopt(adopt).Movers(peerTypes[r.name]...)
}

// UpgradeState implements resource.ResourceWithUpgradeState. bpg has a proxmox_vm too.
func (r *Resource) UpgradeState(context.Context) map[int64]resource.StateUpgrader {
	return peerstate.Adopt(adopt).Upgraders(r.name)
}

func adopt(ctx context.Context, _ string, old peerstate.State, into peerstate.Target) error {
	id, err := old.GuestID()
	if err == nil {
		into.State.Raw = rows.Raw(Adopted(id), into.State.Schema.Type().TerraformType(ctx))
		into.Diags.Append(identify(ctx, into.Identity, Adopted(id))...)
	}
	return err
}
