package snapshot_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/snapshot"
)

func TestLives(t *testing.T) {
	areatest.Run(t, snapshot.Area(), []areatest.Life{{
		Name: "snapshot", ID: "101/clean", Node: "pve2", Setup: areatest.Calls(areatest.MakeContainer), At: "/nodes/pve2/lxc/101/snapshot/clean/config",
		Least: `{"vm_id": 101, "name": "clean"}`, More: `{"description": "As installed"}`, Facts: areatest.Facts(`As installed`),
	}})
}
