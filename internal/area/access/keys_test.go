package access_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/access"
	"terraform.local/pve/proxmox/internal/area/areatest"
)

func TestEveryKeyOfProxmoxHasAnAttributeOrAReason(t *testing.T) {
	areatest.RunKeys(t, access.Area(), areatest.Reasons{
		"user":        {"append": "steers the request", "keys": "second factors are left to their owners"},
		"role":        {"append": "steers the request"},
		"acl":         {"groups|roles|tokens|users": "written through group, role, token_id and user_id"},
		"user_token":  {"regenerate": "a replacement gives a new secret"},
		"pool_member": {"poolid|vms|allow-move": "written through pool, vm_id and allow_move", "comment": "is the pool's"},
		"pool":        {"storage": "written through storages", "vms|allow-move": "written through a guest's pool, or a pool_member"},
	}, "pool.storages")
}
