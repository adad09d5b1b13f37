package ha_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/ha"
)

func TestEveryKeyOfProxmoxHasAnAttributeOrAReason(t *testing.T) {
	areatest.RunKeys(t, ha.Area(), areatest.Reasons{
		"ha_resource": {"sid|type": "follows from vm_id"},
		"ha_group":    {"group": "is the name", "type": "has one value only"},
		"ha_rule":     {"rule": "is the name"},
	})
}
