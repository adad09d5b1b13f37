package volume_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/volume"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func TestAnOwnerIDAmongTheAutomaticIDsIsRefused(t *testing.T) {
	rig := areatest.New(t, pvesim.Options{}, areatest.AsToken+`, "auto_vm_id_start": 5000, "auto_vm_id_end": 5999`, volume.Area())
	rig.Refuses("volume", `{"node": "pve", "storage": "local-lvm", "name": "data", "size": "1G", "owner_id": 5999}`, "a new guest could take its owner_id")
}
