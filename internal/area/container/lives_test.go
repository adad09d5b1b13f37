package container_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/container"
)

// Every option has a case of its own in e2e/engine.
var lives = []areatest.Life{{
	Name: "container", ID: "121", Node: "pve2", At: "/nodes/pve2/lxc/121/config",
	Least: `{"vm_id": 121, "node": "pve2", "running": false, "os_template": "local:vztmpl/tiny-ct.tar.gz", "root_disk": {"storage": "local-lvm", "size": "1G"}}`,
	More:  `{"name": "dns", "root_disk": {"size": "2G"}, "mounts": {"mp0": {"storage": "local-lvm", "size": "1G", "path": "/srv"}}}`,
	Facts: areatest.Facts(`"hostname":"dns" | size=2G | mp=/srv`),
}}

func TestLives(t *testing.T) { areatest.Run(t, container.Area(), lives) }

func TestAnotherProvidersStateIsTakenOverWithoutAWrite(t *testing.T) {
	areatest.RunMoves(t, container.Area(), lives, []areatest.Move{{Life: "container", From: "proxmox_virtual_environment_container", State: `"id": "121"`}})
}
