package backup_test

import (
	"strings"
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func withGuests(t *testing.T) *areatest.Rig {
	r := areatest.New(t, pvesim.Options{Nodes: 3}, areatest.AsToken)
	r.Admin("POST /nodes/pve2/qemu vmid=100 name=web scsi0=local-lvm:1", "POST /nodes/pve/lxc vmid=101 hostname=dns ostemplate=local:vztmpl/tiny-ct.tar.gz")
	return r
}

// places sums up each backup as its guest, storage and node.
func places(result option.Value) string {
	var all []string
	for _, b := range result.Get("backups").Items() {
		all = append(all, b.Get("type").Text()+b.Get("vm_id").Text()+" "+b.Get("storage").Text()+"@"+b.Get("node").Text())
	}
	return strings.Join(all, ", ")
}

func TestBackupsAreListedOnceAndTheNewestFirst(t *testing.T) {
	r := withGuests(t)
	r.Admin("POST /storage storage=pbs type=pbs server=192.0.2.3 datastore=main username=ops@pbs password=secret content=backup",
		"POST /nodes/pve/vzdump vmid=101 storage=pbs", "POST /nodes/pve2/vzdump vmid=100 storage=local",
		"POST /nodes/pve2/vzdump vmid=100 storage=shared", "POST /nodes/pve2/vzdump vmid=100 storage=shared notes-template=last protected=1")

	for arguments, want := range map[string]string{
		`{"vm_id": 101}`:                 "container101 pbs@",
		`{"vm_id": 102}`:                 "",
		`{"storage": "local"}`:           "vm100 local@pve2",
		`{"vm_id": 100, "node": "pve3"}`: "vm100 shared@, vm100 shared@",
	} {
		if got := r.Data("backups", arguments); places(got) != want || got.Get("latest").IsNull() != (want == "") {
			t.Errorf("%s finds %s, want %q", arguments, areatest.Show(got), want)
		}
	}
	all := r.Data("backups", `{}`)
	newest := all.Get("backups").Items()[0]
	if r.Has(newest, `{"notes": "last", "protected": true}`); len(all.Get("backups").Items()) != 4 || !all.Get("latest").Equal(newest.Get("archive")) {
		t.Errorf("all backups are %s", areatest.Show(all))
	}
}

func TestBackupsThatCannotBeListedAreNamed(t *testing.T) {
	r := withGuests(t)
	says := func(arguments string, words ...string) {
		t.Helper()
		_, diags := r.TryData("backups", arguments)
		r.Says(diags, words...)
	}
	says(`{"storage": "data"}`, "ERROR", `no storage "data" that takes backups`)
	says(`{"node": "pve9"}`, "ERROR", `no node "pve9"`)

	r.SetNodeState("pve2", pvesim.NodeDown)
	r.Connect(areatest.AsToken)
	says(`{"node": "pve2"}`, "ERROR", "offline")
	says(`{}`, "WARNING", "node pve2 are not listed", "may not be the newest")
	r.Data("backups", `{"storage": "shared"}`)
}

func TestTheActionTakesABackupAndPrunesNone(t *testing.T) {
	r := withGuests(t)
	r.Admin("PUT /storage/local prune-backups=keep-last=1", "POST /nodes/pve2/vzdump vmid=100")

	progress, diags := r.Invoke("backup", `{"vm_id": 100, "storage": "local", "compress": "None", "notes": "C:\\new {{vmid}}"}`)
	r.Quiet(diags)
	all := r.Data("backups", `{"vm_id": 100}`)
	if latest := all.Get("latest").Text(); len(all.Get("backups").Items()) != 2 || !strings.HasSuffix(latest, ".vma") || !strings.HasSuffix(progress[len(progress)-1], latest) {
		t.Fatalf("it printed %q, and there are %s", progress, areatest.Show(all))
	}
	r.Has(all.Get("backups").Items()[0], `{"notes": "C:\\new {{vmid}}", "protected": false}`)

	_, diags = r.Invoke("backup", `{"vm_id": 101, "storage": "shared", "protected": true}`)
	r.Quiet(diags)
	r.Holds("/nodes/pve/storage/shared/content", `"notes":"dns"`, `"protected":1`, ".tar.zst")
}

func TestABackupThatFailsSaysWhy(t *testing.T) {
	r := withGuests(t)
	if err := r.Sim.SetConfig(100, pvesim.Params{"lock": "snapshot"}); err != nil {
		t.Fatal(err)
	}
	for arguments, cause := range map[string]string{
		`{"vm_id": 100, "storage": "local"}`: "vzdump 100 on pve2: VM is locked (snapshot)",
		`{"vm_id": 101, "storage": "data"}`:  "wrong content type",
		`{"vm_id": 102, "storage": "local"}`: "there is no guest 102",
	} {
		_, diags := r.Invoke("backup", arguments)
		r.Says(diags, "ERROR: Cannot back up guest", cause)
	}
}
