package container_test

import (
	"encoding/json"
	"regexp"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/container"
	"terraform.local/pve/proxmox/internal/pvesim"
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

const shifted = `{"vm_id": 121, "id_map": ["u 0 200000 65536", "g 0 200000 65536"]}`

// movedWithIDMap returns a running container that has just come from bpg, under a provider without SSH.
func movedWithIDMap(t *testing.T) *areatest.Instance {
	r := areatest.Simple(t, container.Area())
	if err := r.Sim.LoadGuest(pvesim.RawGuest{ID: 121, Type: "lxc", Running: true, Config: "unprivileged: 1\nrootfs: local-lvm:vm-121-disk-0,size=1G\n" +
		"lxc.idmap: u 0 200000 65536\nlxc.idmap: g 0 200000 65536\n"}); err != nil {
		t.Fatal(err)
	}
	it := r.Resource("container")
	it.Quiet(it.TakeOver("proxmox_virtual_environment_container", `{"id": "121", "idmap": [
		{"type": "uid", "container_id": 0, "host_id": 200000, "size": 65536}, {"type": "gid", "container_id": 0, "host_id": 200000, "size": 65536}]}`))
	return it
}

func TestAnIDMapMovesInFromBPGWithoutAWriteOrSSH(t *testing.T) {
	it := movedWithIDMap(t)
	it.WroteNothing(func() { it.Converge(areatest.Value(shifted)) })
}

func TestLinesThatTheFirstReleaseDidNotReadAreNoReasonToRestart(t *testing.T) {
	it := movedWithIDMap(t)
	it.Converge(areatest.Value(`{"vm_id": 121}`))
	var private map[string][]byte
	if err := json.Unmarshal(it.Private, &private); err != nil {
		t.Fatal(err)
	}
	old := regexp.MustCompile(`"(lxc\.idmap|raw-digest)":`).ReplaceAll(private["guest"], []byte(`"unread-$1":`))
	if len(old) != len(private["guest"])+2*len("unread-") {
		t.Fatalf("private state is %s", old)
	}
	it.Private = areatest.Must(json.Marshal(map[string][]byte{"guest": old}))
	it.Quiet(it.Refresh())
	it.WroteNothing(func() { it.Converge(areatest.Value(shifted)) })
}
