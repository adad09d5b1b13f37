package access

import (
	"context"
	"slices"

	"terraform.local/pve/proxmox/internal/engine/object"
	"terraform.local/pve/proxmox/internal/pve"
)

// nameGroups makes the edit of a user one that the administrator of a group may send. Proxmox wants at least one group
// in such a caller's request, and none that is someone else's. So the request appends, unless a group is to go.
func nameGroups(ctx context.Context, c *object.Cluster, edit object.Edit, params pve.Params) pve.Params {
	have, want := pve.SplitList(edit.Have["groups"]), pve.SplitList(edit.Want["groups"])
	if len(missingFrom(want, have)) > 0 {
		return params
	}
	named := missingFrom(have, want)
	if len(named) == 0 {
		permissions, _ := c.Permissions(ctx) // Without them the request goes as it is.
		isDenied := func(path string) bool { return permissions.Allows(path, pve.UserModify) == pve.Denied }
		if named = slices.DeleteFunc(have, func(group string) bool { return isDenied(groupsPath + "/" + group) }); len(named) == 0 || !isDenied(groupsPath) {
			return params
		}
	}
	return params.SetList("groups", named...).SetBool("append", true)
}
