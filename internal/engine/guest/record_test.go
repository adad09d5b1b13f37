package guest_test

import (
	"encoding/json"
	"net/netip"
	"reflect"
	"testing"

	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

// storedBy010 is private state with every field and note that release 0.1.0 could write. It must never be edited.
const storedBy010 = `{
	"seen": {
		"current": {":id": "100", ":node": "pve", ":pool": "prod", ":running": "1", "cores": "2"},
		"pending": {"cores": "4"}, "removing": ["net1"], "ha": true
	},
	"marks": ["BC:24:11:00:00:01"], "since": 1700000000, "birth": "TOKEN",
	"managed": true, "applied": {"": "a1", "source": "b2", "user_data": "c3"}, "written": ["cores"], "origin": {"cores": "1"},
	"disks": {"scsi1": {"drive": "lvm:vm-100-disk-1,size=2G", "boots": true, "delete": true, "size": 2147483648, "attached": "lvm:vm-9-disk-0", "from": "scsi2"}},
	"leases": {"BC:24:11:00:00:01": ["192.0.2.7", "2001:db8::7"]}, "silent": true,
	"owed": ["cores"], "moving": {"scsi3": "lvm:vm-100-disk-3"},
	"shelved": {":running": "1", "boot": "order=scsi0", "protection": "1", "scsi0": "lvm:vm-100-disk-0,ssd=1"},
	"doomed": ["lvm:vm-100-disk-4"],
	"litter": [{"node": "pve", "volume": "local:import/cidata-100.raw"}],
	"kept": [{"node": "pve2", "volume": "local:iso/cidata-100-aaaa0000000000.iso"}],
	"notes": {
		"token": "FIRST", "default-storage": "lvm",
		"cloudinit-stale": "1", "cloudinit-storage": "ceph", "cloudinit-slot": "ide2", "cloudinit-generation": "abcd",
		"image-entrypoint": "/run.sh", "image-env": "A=1\u0000B=2", "image-cmode": "shell"
	},
	"want": {"cores": "4"}
}`

func TestPrivateStateOfTheFirstReleaseOpensWhole(t *testing.T) {
	want := guest.Private{Want: option.ObjectOf(option.Fields{"cores": option.Of(4)}), Record: guest.Record{
		Seen: guest.Observed{
			Current: option.Config{guest.KeyID: "100", guest.KeyNode: "pve", guest.KeyPool: "prod", guest.KeyRunning: "1", "cores": "2"},
			Pending: option.Config{"cores": "4"}, Removing: list{"net1"}, HA: true,
		},
		Fingerprints: list{"BC:24:11:00:00:01"}, KnownSince: 1700000000, CreationToken: "TOKEN",
		Managed: true, Applied: fields{"": "a1", guest.TriggerSource: "b2", guest.TriggerUserData: "c3"}, Written: list{"cores"}, CloneSource: option.Config{"cores": "1"},
		Disks: map[string]guest.Disk{
			"scsi1": {Drive: "lvm:vm-100-disk-1,size=2G", Boots: true, Delete: true, Size: 2048 * option.MiB, Attached: "lvm:vm-9-disk-0", From: "scsi2"},
		},
		Leases: guest.Leases{"BC:24:11:00:00:01": {netip.MustParseAddr("192.0.2.7"), netip.MustParseAddr("2001:db8::7")}}, NoAnswer: true,
		OwnPendingKeys: list{"cores"}, Moving: option.Config{"scsi3": "lvm:vm-100-disk-3"},
		RestoreAfter:      guest.SavedValues{guest.KeyRunning: "1", guest.KeyBoot: "order=scsi0", guest.KeyProtection: "1", "scsi0": "lvm:vm-100-disk-0,ssd=1"},
		DeleteAfterDetach: []pve.VolumeID{"lvm:vm-100-disk-4"},
		TempVolumes:       []guest.TempVolume{{Node: "pve", Volume: "local:import/cidata-100.raw"}},
		HeldBySnapshot:    []guest.TempVolume{{Node: "pve2", Volume: "local:iso/cidata-100-aaaa0000000000.iso"}},
		Notes: guest.Notes{
			CreatedBy: "FIRST", DefaultStorage: "lvm",
			CloudInitStale: true, CloudInitStorage: "ceph", CloudInitSlot: "ide2", CloudInitGeneration: "abcd",
			ImageEntrypoint: "/run.sh", ImageEnvironment: "A=1\x00B=2", ImageConsoleMode: "shell",
		},
	}}
	got := decode[guest.Private](t, []byte(storedBy010))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("decoded\n got %+v\nwant %+v", got, want)
	}
	again, err := json.Marshal(got)
	if err != nil || !reflect.DeepEqual(decode[any](t, again), decode[any](t, []byte(storedBy010))) {
		t.Errorf("encoded again as %s (%v)", again, err)
	}
}

// If the digests changed, an unchanged configuration would pass for an edited one, and replace_on could act on drift.
func TestDigestsAreThoseOfTheFirstRelease(t *testing.T) {
	in := diffCase{guest: web, applied: edits{"clone": "{ vm_id = 9000 }", "cloud_init": `{ user = "admin" }`}}.build(t)
	expect(t, "digests", in.Record.Applied, fields{"": "501aac60555da995", "source": "4ad095dbe32f3e2e", "user_data": "c4d317bc8c4eda52"})
}

func decode[T any](t *testing.T, data []byte) (v T) {
	t.Helper()
	if err := json.Unmarshal(data, &v); err != nil {
		t.Fatal(err)
	}
	return v
}
