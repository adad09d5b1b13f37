package volume_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/volume"
)

func TestLives(t *testing.T) {
	areatest.Run(t, volume.Area(), []areatest.Life{{
		Name: "volume", ID: "pve2/local-lvm:vm-999999999-data", Node: "pve2", At: "/nodes/pve2/storage/local-lvm/content & /nodes/pve2/qemu",
		Least: `{"node": "pve2", "storage": "local-lvm", "name": "data", "size": "1G"}`, More: `{"format": "raw", "size": "2G"}`,
		Facts: areatest.Facts(`"volid":"local-lvm:vm-999999999-data" | "size":2147483648`),
	}})
}

func TestAStorageThatIsNotActiveOnlyWarns(t *testing.T) {
	r := areatest.Simple(t)
	it := r.Resource("volume")
	it.Converge(areatest.Value(`{"node": "pve", "storage": "data", "name": "pg", "size": "1G"}`))
	r.Admin("PUT /storage/data disable=1")
	r.Connect(areatest.AsToken)
	it.Private = nil // as release 0.1.0 left it
	diags := it.Refresh()
	if r.Says(diags, "WARNING", "storage data of node pve is offline"); areatest.Failed(diags) || it.State.IsNull() {
		t.Fatalf("the refresh failed, or lost the volume: %s", areatest.Render(diags))
	}
}
