package mapping_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/mapping"
)

func TestEveryKeyOfProxmoxHasAnAttributeOrAReason(t *testing.T) {
	areatest.RunKeys(t, mapping.Area(), areatest.Reasons{
		"pci_mapping": {"id": "is the name"}, "usb_mapping": {"id": "is the name"}, "directory_mapping": {"id": "is the name"},
	})
}
