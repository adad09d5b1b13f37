package pve_test

import (
	"encoding/json"
	"testing"

	"terraform.local/pve/proxmox/internal/pve"
)

func TestValuesDecodeWhateverTheirJSONType(t *testing.T) {
	var got struct {
		I []pve.Int
		F []pve.Float
		B []pve.Bool
		T []pve.Text
		L []pve.List
	}
	must(t, json.Unmarshal([]byte(`{
		"I": [7, "7", 7.0, "7e0", null, "", true, 9007199254740993],
		"F": [0.5, "0.5", null],
		"B": [1, "1", true, "yes", 0, "0", false, "", null],
		"T": ["a\n", 1.50, true, null],
		"L": ["b;a", ["b", "a,b"], 5, null]}`), &got))
	equal(t, got.I, []pve.Int{7, 7, 7, 7, 0, 0, 1, 9007199254740993})
	equal(t, got.F, []pve.Float{0.5, 0.5, 0})
	equal(t, got.B, []pve.Bool{true, true, true, true, false, false, false, false, false})
	equal(t, got.T, []pve.Text{"a\n", "1.50", "1", ""})
	equal(t, got.L, []pve.List{{"a", "b"}, {"a", "b"}, {"5"}, nil})
	for _, bad := range []string{`{"I":["8G"]}`, `{"I":[1e30]}`, `{"F":["NaN"]}`, `{"B":["maybe"]}`} {
		wantError(t, json.Unmarshal([]byte(bad), &got), nil)
	}
}

func TestResourcesAreSortedIntoGuestsAndNodes(t *testing.T) {
	got, err := script(data(`[
		{"type":"lxc","vmid":"101","node":"b","status":"unknown"},
		{"type":"storage","storage":"local","node":"a"},
		{"type":"qemu","vmid":100,"node":"a","name":123,"pool":"p","tags":"web;prod","template":1,"status":"stopped","hastate":"started","maxmem":"512"},
		{"type":"node","node":"b","status":"offline"},
		{"type":"node","node":"c","status":"unknown"},
		{"type":"node","node":"a","status":"online","maxcpu":2,"mem":1,"maxmem":4}]`)).client(t).Resources(t.Context())
	must(t, err)
	equal(t, got, pve.Resources{
		Guests: []pve.Guest{
			{ID: 100, Type: pve.QEMU, Node: "a", Name: "123", Pool: "p", Tags: []string{"prod", "web"}, Template: true, Status: "stopped", HAState: "started", MaxMem: 512},
			{ID: 101, Type: pve.LXC, Node: "b", Status: "unknown"},
		},
		Nodes: []pve.Node{{Name: "a", Online: true, Status: "online", CPUs: 2, Mem: 1, MaxMem: 4}, {Name: "b", Status: "offline"}, {Name: "c", Online: true, Status: "unknown"}},
	})
}

func TestStorageFormatsAreReadInBothShapes(t *testing.T) {
	for _, formats := range []string{`"formats":{"supported":["qcow2","raw"],"default":"raw"}`, `"format":[{"raw":1,"vmdk":0,"qcow2":1},"raw"]`} {
		got, found, err := script(data(`[{"storage":"s","content":"iso,images",`+formats+`}]`)).client(t).Storage(t.Context(), "pve", "s")
		must(t, err)
		equal(t, found, true)
		equal(t, got, pve.Storage{Name: "s", Enabled: true, Content: []pve.ContentType{"images", "iso"}, Formats: []string{"qcow2", "raw"}, DefaultFormat: "raw"})
	}
}

func TestMappingsListTheirNodes(t *testing.T) {
	got, err := script(data(`[{"id":"gpu","map":["id=10de:1eb8,node=b,path=0000:01:00.0","node=a,path=0000:02:00"]}]`)).client(t).Mappings(t.Context(), pve.MappingPCI)
	must(t, err)
	equal(t, got, []pve.Mapping{{Name: "gpu", Nodes: []string{"a", "b"}}})
}

func TestOnlyASuccessProvesAnIDFree(t *testing.T) {
	c := script(data(`"100"`), answer{status: 400, body: `{"errors":{"vmid":"VM 100 already exists"}}`}, answer{status: 595}).client(t)
	for _, want := range [][2]bool{{true, false}, {false, false}, {false, true}} {
		free, err := c.IDIsFree(t.Context(), 100)
		equal(t, [2]bool{free, err != nil}, want)
	}
}

func TestVolumeIDs(t *testing.T) {
	type facts struct {
		storage, format string
		owner           int
		base, linked    bool
	}
	for id, want := range map[pve.VolumeID]facts{
		"local-lvm:vm-100-disk-0":                                   {"local-lvm", "raw", 100, false, false},
		"local-lvm:base-9000-disk-0":                                {"local-lvm", "raw", 9000, true, false},
		"local:100/data.qcow2":                                      {"local", "qcow2", 100, false, false},
		"local:100/vm-200-disk-0.vmdk":                              {"local", "vmdk", 100, false, false},
		"local:9000/base-9000-disk-0.qcow2":                         {"local", "qcow2", 9000, true, false},
		"local:9000/base-9000-disk-0.qcow2/100/vm-100-disk-0.qcow2": {"local", "qcow2", 100, false, true},
		"tank:basevol-9000-disk-0/subvol-100-disk-0":                {"tank", "subvol", 100, false, true},
		"local:import/vm-100-disk-0.qcow2":                          {"local", "qcow2", 0, false, false},
		"/dev/disk/by-path/pci-0000:00/vm-100-disk-0":               {"", "raw", 0, false, false},
	} {
		equal(t, facts{id.Storage(), id.Format(), id.Owner(), id.IsBase(), id.IsLinked()}, want)
	}
	_, err := pve.ParseVolumeID("debian.iso")
	wantError(t, err, nil, "storage:name")
}

func TestPermissionsFollowInheritanceAndPools(t *testing.T) {
	p := pve.Permissions{
		"/":              {pve.VMAudit: true, pve.DatastoreAudit: true, pve.SysAudit: true},
		"/vms":           {pve.VMAudit: true},
		"/vms/9000":      {pve.VMClone: false},
		"/nodes":         {pve.SysModify: false},
		"/pool/team":     {pve.VMAllocate: true},
		"/storage/local": {pve.DatastoreAllocateSpace: true},
	}
	for i, c := range [][2]pve.Verdict{
		{p.Allows("/vms/100", pve.VMAudit), pve.Allowed},
		{p.Allows("/vms/9000", pve.VMClone), pve.Allowed},
		{p.Allows("/vms/9000", pve.VMAudit), pve.Denied},     // a deeper entry replaces
		{p.Allows("/vms/100", pve.SysAudit), pve.Denied},     // also for what lies below it
		{p.Allows("/nodes/a", pve.SysModify), pve.Denied},    // not propagated
		{p.Allows("/nodes/a", pve.SysAudit), pve.CannotTell}, // hidden by that entry
		{p.Allows("/storage/local2", pve.DatastoreAllocateSpace), pve.Denied},
		{p.Allows("/storage/local2", pve.DatastoreAudit), pve.Allowed},
		{p.Allows("/vms/100", pve.VMAllocate), pve.CannotTell},
		{p.AllowsInPool("/vms/100", "team", pve.VMAllocate), pve.Allowed},
		{p.AllowsInPool("/vms/100", "team/sub", pve.VMAllocate), pve.Allowed},
		{p.AllowsInPool("/vms/100", "other", pve.VMAllocate), pve.Denied},
		{p.AllowsInPool("/vms/100", "", pve.VMAllocate), pve.Denied},
		{pve.Permissions{}.Allows("/", pve.SysAudit), pve.Denied},
		{pve.Permissions(nil).Allows("/", pve.SysAudit), pve.CannotTell},
	} {
		if c[0] != c[1] {
			t.Errorf("row %d: got verdict %d, want %d", i+1, c[0], c[1])
		}
	}
}
