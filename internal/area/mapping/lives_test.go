package mapping_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/mapping"
)

func TestLives(t *testing.T) {
	areatest.RunObjects(t, mapping.Area(), lives)
}

func TestAnotherProvidersStateIsTakenOverWithoutAWrite(t *testing.T) {
	areatest.RunMoves(t, mapping.Area(), lives, []areatest.Move{
		{Life: "pci_mapping", From: "proxmox_hardware_mapping_pci", State: `"id": "thing", "name": "thing"`},
		{Life: "usb_mapping", From: "proxmox_virtual_environment_hardware_mapping_usb", State: `"name": "thing"`},
		{Life: "directory_mapping", From: "proxmox_hardware_mapping_dir", State: `"name": "thing"`},
	})
}

func mappingLife(name, kind, least, more, seen, other string) areatest.Life {
	at := "/cluster/mapping/" + kind + "/thing"
	return areatest.Life{
		Name: name, ID: "thing", At: at, Least: `{"name": "thing", ` + least + `}`, More: `{"description": "A thing ✓", ` + more + `}`,
		Facts: areatest.Facts(`"description":"A thing  | ` + seen), Edit: areatest.Calls("PUT " + at + " map=" + other), Remove: areatest.Calls("DELETE " + at),
	}
}

var lives = []areatest.Life{
	mappingLife("pci_mapping", "pci", `"device": [{"node": "pve", "path": "0000:01:00", "id": "10DE:1EB8"}]`,
		`"mediated_devices": true, "live_migration": true, "device": [{"node": "pve", "path": "0000:01:00", "id": "10DE:1EB8"},
		{"node": "pve2", "path": "0000:02:00.0;0000:02:00.1", "id": "8086:1521", "subsystem_id": "8086:0001", "iommu_group": 0, "description": "a = b"}]`,
		`"mdev":1 | id=10de:1eb8,node=pve,path=0000:01:00 | iommugroup=0 | description=a = b`, "node=pve,path=0000:03:00,id=1111:2222"),
	mappingLife("usb_mapping", "usb", `"device": [{"node": "pve", "id": "0781:5581"}]`, `"device": [{"node": "pve", "id": "0781:5581", "path": "1-2"}]`,
		`id=0781:5581,node=pve,path=1-2`, "node=pve,id=1111:2222"),
	mappingLife("directory_mapping", "dir", `"directory": [{"node": "pve", "path": "/srv"}]`, `"directory": [{"node": "pve2", "path": "/srv/a b"}, {"node": "pve", "path": "/srv"}]`,
		`node=pve2,path=/srv/a b`, "node=pve,path=/tmp"),
}
