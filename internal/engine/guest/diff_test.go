package guest_test

import (
	"maps"
	"testing"

	"terraform.local/pve/proxmox/internal/engine/guest"
	"terraform.local/pve/proxmox/internal/option"
	"terraform.local/pve/proxmox/internal/pve"
)

type (
	list   = []string
	fields = map[string]string
)

var restarting = fields{"shelved": `{":running":"1"}`}

func TestAGuestThatMatchesNeedsNothing(t *testing.T) {
	run(t, map[string]diffCase{
		"VM":               {guest: web, planned: edits{"planned_actions": "[]", "disks.scsi1.volume_id": `"lvm:vm-100-disk-1"`}},
		"container":        {guest: db, planned: edits{"planned_actions": "[]"}},
		"another spelling": {guest: web, edit: edits{"disks.scsi0.size": `"8192M"`}, planned: edits{"disks.scsi0.size": `"8G"`}},
		"somebody else's pending change": {guest: web, input: func(in *guest.Input) {
			in.Record.Seen.Pending = option.Config{"sockets": "2"}
		}},
	})
}

func TestOnlyAnOptionThatCannotChangeLiveRestarts(t *testing.T) {
	run(t, map[string]diffCase{
		"live": {guest: web, edit: edits{"tags": `["a"]`}, steps: list{"set tags"}},
		"at restart": {
			guest: web, edit: edits{"cores": "4", "tags": `["a"]`},
			steps: list{"set cores, tags", "shut it down", "start it"}, power: guest.PowerRestartLate, record: restarting,
			actions: list{"restart => Restart: for cores"}, problems: list{"warning: VM 100 (web) will restart"},
		},
		"a deleted line": {
			guest: web, edit: edits{"cores": "null"},
			steps: list{"remove cores", "shut it down", "start it"}, power: guest.PowerRestartLate, record: restarting,
			actions: list{"restart => Restart: for cores"}, problems: list{"warning: VM 100 (web) will restart"}, planned: edits{"cores": "1"},
		},
		"live for a container": {guest: db, edit: edits{"cores": "4"}, steps: list{"set cores"}},
		"a stopped guest": {
			guest: web, applied: edits{"running": "false"}, server: option.Config{":running": "0"}, edit: edits{"cores": "4"}, steps: list{"set cores"},
		},
		"started afterwards": {
			guest: web, applied: edits{"running": "false"}, server: option.Config{":running": "0"}, edit: edits{"cores": "4", "running": "true"},
			steps: list{"set cores", "start it"}, power: guest.PowerStart,
		},
		"stopped first": {
			guest: web, edit: edits{"cores": "4", "running": "false"}, steps: list{"shut it down", "set cores"}, power: guest.PowerStop,
			actions: list{"shutdown => Shut down: the guest is to be off"}, problems: list{"warning: VM 100 (web) will be shut down"},
		},
		"a restart that was cut short": {
			guest: web, input: func(in *guest.Input) {
				in.Record.Seen.Current[guest.KeyRunning], in.Record.RestoreAfter = "0", guest.SavedValues{guest.KeyRunning: "1"}
			},
			steps: list{"start it"}, power: guest.PowerStart,
		},
	})
}

func TestWithoutARestartChangesWaitOrAreRefused(t *testing.T) {
	waiting := list{"warning: VM 100 (web) has changes that wait for a restart"}
	run(t, map[string]diffCase{
		"allow_restart is false": {guest: web, edit: edits{"cores": "4", "allow_restart": "false"}, steps: list{"set cores"}, problems: waiting},
		"the plan listed none": {
			guest: web, edit: edits{"cores": "4"}, input: func(in *guest.Input) { in.NoRestart = true }, steps: list{"set cores"}, problems: waiting,
		},
		"somebody else's pending change": {
			guest: web, applied: edits{"allow_restart": "false"}, problems: waiting,
			input: func(in *guest.Input) { in.Record.Seen.Pending = option.Config{"sockets": "2"} },
		},
		"a step needs the guest off": {
			guest: db, edit: edits{"node": `"pve2"`, "allow_restart": "false"}, power: guest.PowerBlocked,
			actions:  list{"migrate => Migrate: from pve to pve2, while it is off"},
			problems: list{"warning: Container 200 (db) will migrate to pve2", "error: Container 200 (db): migrating needs the guest off"},
		},
	})
}

func TestADiskGrowsAndNeverShrinks(t *testing.T) {
	run(t, map[string]diffCase{
		"grow":   {guest: web, edit: edits{"disks.scsi1.size": `"3G"`}, steps: list{"grow scsi1 to 3G"}, planned: edits{"disks.scsi1.volume_id": `"lvm:vm-100-disk-1"`}},
		"shrink": {guest: web, edit: edits{"disks.scsi0.size": `"4G"`}, problems: list{"error: VM 100 (web): scsi0 cannot shrink from 8G to 4G"}},
		"grown by hand": {
			guest: web, server: option.Config{"scsi1": "lvm:vm-100-disk-1,size=5G"},
			problems: list{"warning: VM 100 (web): scsi1 is 5G, not 2G"}, planned: edits{"disks.scsi1.size": `"5G"`},
		},
		"under a pending change": {
			guest: db, edit: edits{"mounts.mp0.size": `"3G"`},
			input: func(in *guest.Input) {
				in.Record.Seen.Pending = option.Config{"mp0": "lvm:vm-200-disk-1,mp=/data,ro=1,size=2G"}
			},
			steps: list{"take back the pending change of mp0", "grow mp0 to 3G"}, record: fields{"shelved": `{"mp0":"lvm:vm-200-disk-1,mp=/data,ro=1,size=2G"}`},
		},
	})
}

const keepsBootOrder = `{"boot":"order=scsi0"}`

func TestARemovedDiskIsDeletedOnlyIfItsEntrySaidSo(t *testing.T) {
	const volume = "lvm:vm-100-disk-1"
	deletes := edits{"disks.scsi1.on_remove": `"delete"`}
	run(t, map[string]diffCase{
		"detach": {
			guest: web, edit: edits{"disks.scsi1": "null"}, steps: list{"remove scsi1"}, record: fields{"shelved": keepsBootOrder},
			actions:  list{"detach scsi1 => Detach scsi1: " + volume + " keeps its data until the guest is destroyed"},
			problems: list{"warning: VM 100 (web) will have scsi1 detached"},
		},
		"delete, before the detach": {
			guest: web, applied: deletes, edit: edits{"disks.scsi1": "null"},
			steps: list{"remove scsi1"}, record: fields{"shelved": keepsBootOrder, "doomed": `["` + volume + `"]`},
			actions:  list{"delete " + volume + " => Delete " + volume + ": the data of scsi1 is lost"},
			problems: list{"warning: VM 100 (web) will lose the data of scsi1"},
		},
		"delete, after the detach": {
			guest: web, applied: deletes, edit: edits{"disks.scsi1": "null"},
			input: func(in *guest.Input) {
				delete(in.Record.Seen.Current, "scsi1")
				in.Record.Seen.Current["unused0"] = volume
			},
			steps: list{"delete " + volume}, record: fields{"doomed": `["` + volume + `"]`},
			actions:  list{"delete " + volume + " => Delete " + volume + ": the data of a removed disk is lost"},
			problems: list{"warning: VM 100 (web) will lose the data of a removed disk"},
		},
		"wanted again": {
			guest: web, input: func(in *guest.Input) { in.Record.DeleteAfterDetach = []pve.VolumeID{volume} }, record: fields{"doomed": ""},
		},
		"the boot disk": {guest: web, edit: edits{"disks.scsi0": "null"}, problems: list{"error: VM 100 (web): scsi0 is the boot disk"}},
	})
}

func TestAVolumeLeavesItsSlotBeforeItEntersAnother(t *testing.T) {
	run(t, map[string]diffCase{
		"move": {
			guest: web, edit: edits{"disks.scsi1": "null", "disks.scsi2": `{ moved_from = "scsi1" }`}, steps: list{"remove scsi1"},
			actions:  list{"change-slot scsi1 scsi2 => Move the disk in scsi1 to scsi2: lvm:vm-100-disk-1 keeps its data"},
			problems: list{"warning: VM 100 (web) will have the disk in scsi1 moved to scsi2"},
			planned:  edits{"disks.scsi2.volume_id": `"lvm:vm-100-disk-1"`},
			record: fields{
				"shelved": keepsBootOrder, "moving": `{"scsi2":"lvm:vm-100-disk-1,size=2G"}`,
				"disks": `{"scsi0":{"drive":"lvm:vm-100-disk-0,size=8G","boots":true,"size":8589934592},"scsi1":{},` +
					`"scsi2":{"drive":"lvm:vm-100-disk-1,size=2G","size":2147483648,"from":"scsi1"}}`,
			},
		},
		"swap with the boot disk": {
			guest: web, edit: edits{"disks.scsi0": `{ moved_from = "scsi1" }`, "disks.scsi1": `{ moved_from = "scsi0" }`},
			steps: list{"remove scsi0, scsi1", "shut it down", "start it"}, power: guest.PowerRestartLate,
			actions: list{
				"change-slot scsi0 scsi1 => Move the disk in scsi0 to scsi1: lvm:vm-100-disk-0 keeps its data",
				"change-slot scsi1 scsi0 => Move the disk in scsi1 to scsi0: lvm:vm-100-disk-1 keeps its data",
				"restart => Restart: for boot_order, disks.scsi0 and emptying scsi0",
			},
			problems: list{
				"warning: VM 100 (web) will have the disk in scsi0 moved to scsi1", "warning: VM 100 (web) will have the disk in scsi1 moved to scsi0",
				"warning: VM 100 (web) will restart",
			},
			planned: edits{"boot_order": `["scsi1"]`, "disks.scsi1.volume_id": `"lvm:vm-100-disk-0"`},
			record: fields{
				"shelved": `{":running":"1","boot":"order=scsi1"}`, "moving": `{"scsi0":"lvm:vm-100-disk-1,size=2G","scsi1":"lvm:vm-100-disk-0,size=8G"}`,
				"disks": `{"scsi0":{"drive":"lvm:vm-100-disk-1,size=2G","size":2147483648,"from":"scsi1"},` +
					`"scsi1":{"drive":"lvm:vm-100-disk-0,size=8G","boots":true,"size":8589934592,"from":"scsi0"}}`,
			},
		},
	})
}

func TestAVolumeMovesToAnotherStorageBeforeItGrows(t *testing.T) {
	run(t, map[string]diffCase{
		"a VM keeps running": {
			guest: web, edit: edits{"disks.scsi1.storage": `"ceph"`, "disks.scsi1.size": `"3G"`}, steps: list{"move scsi1 to ceph", "grow scsi1 to 3G"},
			actions:  list{"move scsi1 ceph => Move scsi1 to ceph: its data is copied, then lvm:vm-100-disk-1 is freed"},
			problems: list{"warning: VM 100 (web) will have scsi1 moved to ceph"}, planned: edits{"disks.scsi1.volume_id": "?"},
		},
		"a container is shut down first": { // The move becomes a step once it is off.
			guest: db, edit: edits{"mounts.mp0.storage": `"ceph"`, "cores": "2"},
			steps: list{"shut it down", "set cores", "start it"}, power: guest.PowerRestartEarly, record: restarting,
			actions:  list{"move mp0 ceph => Move mp0 to ceph: its data is copied, then lvm:vm-200-disk-1 is freed", "restart => Restart: for moving mp0"},
			problems: list{"warning: Container 200 (db) will have mp0 moved to ceph", "warning: Container 200 (db) will restart"},
		},
		"a new disk follows the boot disk": {
			guest: web, edit: edits{"disks.scsi2": `{ size = "1G" }`}, steps: list{"set scsi2"}, planned: edits{"disks.scsi2.storage": `"lvm"`},
			record: fields{"shelved": keepsBootOrder, "notes": `{"default-storage":"lvm"}`},
		},
	})
}

func TestProtectionIsLiftedOnlyWhereNoDataIsAtStake(t *testing.T) {
	protected, on := edits{"protection": "true"}, option.Config{"protection": "1"}
	run(t, map[string]diffCase{
		"lifted for a new mount": {
			guest: db, applied: protected, server: on, edit: edits{"mounts.mp1": `{ size = "1G", path = "/more" }`},
			steps: list{"remove protection", "set mp1"}, record: fields{"shelved": `{"protection":"1"}`, "notes": `{"default-storage":"lvm"}`},
		},
		"restored last, also if no line asks for it": {
			guest: db, edit: edits{"cores": "2"}, input: func(in *guest.Input) { in.Record.RestoreAfter = guest.SavedValues{"protection": "1"} },
			steps: list{"set cores", "set protection"},
		},
		"left on for an option": {guest: db, applied: protected, server: on, edit: edits{"cores": "2"}, steps: list{"set cores"}},
		"a detach is refused": {
			guest: web, applied: protected, server: on, edit: edits{"disks.scsi1": "null"},
			steps: list{"remove protection", "remove scsi1"}, record: fields{"shelved": `{"boot":"order=scsi0","protection":"1"}`},
			actions:  list{"detach scsi1 => Detach scsi1: lvm:vm-100-disk-1 keeps its data until the guest is destroyed"},
			problems: list{"error: VM 100 (web): scsi1 cannot be removed while protection is on", "warning: VM 100 (web) will have scsi1 detached"},
		},
	})
}

func TestAMigrationComesAfterDetachesAndBeforeOptions(t *testing.T) {
	run(t, map[string]diffCase{
		"a VM migrates live": {
			guest: web, edit: edits{"node": `"pve2"`, "tags": `["a"]`, "disks.scsi1": "null"},
			steps: list{"remove scsi1", "migrate it to pve2", "set tags"}, record: fields{"shelved": keepsBootOrder},
			actions: list{
				"detach scsi1 => Detach scsi1: lvm:vm-100-disk-1 keeps its data until the guest is destroyed", "migrate => Migrate: from pve to pve2, while it runs",
			},
			problems: list{"warning: VM 100 (web) will have scsi1 detached", "warning: VM 100 (web) will migrate to pve2"},
			planned:  edits{"current_node": `"pve2"`, "disks.scsi0.volume_id": "?"},
		},
		"shared volumes keep their ids": {
			guest: web, edit: edits{"node": `"pve2"`}, input: func(in *guest.Input) { in.Passage.To = map[string]pve.Storage{"lvm": {Shared: true}} },
			steps: list{"migrate it to pve2"}, planned: edits{"disks.scsi0.volume_id": `"lvm:vm-100-disk-0"`},
			actions: list{"migrate => Migrate: from pve to pve2, while it runs"}, problems: list{"warning: VM 100 (web) will migrate to pve2"},
		},
		"a container restarts": {
			guest: db, edit: edits{"node": `"pve2"`},
			steps: list{"shut it down", "migrate it to pve2", "start it"}, power: guest.PowerRestartEarly, record: restarting,
			actions:  list{"migrate => Migrate: from pve to pve2, while it is off", "restart => Restart: for migrating"},
			problems: list{"warning: Container 200 (db) will migrate to pve2", "warning: Container 200 (db) will restart"},
		},
		"an allowed node stays": {guest: web, edit: edits{"node": "null", "nodes": `["pve", "pve2"]`}},
	})
}

func TestAGuestIsShutDownBeforeItBecomesATemplate(t *testing.T) {
	converts := diffCase{
		guest: web, edit: edits{"template": "true", "cores": "4"},
		steps: list{"shut it down", "set cores", "convert it to a template"}, power: guest.PowerStop,
		actions:  list{"shutdown => Shut down: the guest is to be off", "template => Convert to a template: there is no way back"},
		problems: list{"warning: VM 100 (web) will be shut down", "warning: VM 100 (web) will become a template"},
		planned:  edits{"running": "false", "disks.scsi0.volume_id": "?"},
	}
	refused := converts
	refused.server = option.Config{"parent": "monday"}
	refused.problems = list{converts.problems[0], "error: VM 100 (web): a guest with snapshots cannot become a template", converts.problems[1]}
	run(t, map[string]diffCase{"converted": converts, "with snapshots": refused})
}

// notCreated makes the input that of a new guest, which is a clone if source is not nil.
func notCreated(source option.Config) func(*guest.Input) {
	return func(in *guest.Input) {
		*in = guest.NewGuestInput(in.Kind, in.Want)
		in.Record.CloneSource = source
		maps.Copy(in.Record.Seen.Current, source)
	}
}

func TestANewGuestListsNoActions(t *testing.T) {
	template := option.Config{":node": "pve", "cores": "1", "boot": "order=scsi0", "scsi0": "lvm:base-9000-disk-0,size=4G"}
	clone := edits{"clone": "{ vm_id = 9000 }", "disks.scsi1": "null"}
	run(t, map[string]diffCase{
		"VM": {
			guest: web, input: notCreated(nil), record: fields{"shelved": `{"boot":""}`},
			steps: list{"set cores, cpu, name, net0, ostype, scsi0, scsi1, scsihw", "start it"}, power: guest.PowerStart,
			planned: edits{"planned_actions": "[]", "vm_id": "?", "nics.net0.mac": "?", "cpu_type": `"x86-64-v2-AES"`, "memory": "512"},
		},
		"a container without a source": {
			guest: db, edit: edits{"os_template": "null"}, input: notCreated(nil),
			steps: list{"set hostname, memory, mp0, rootfs, swap, unprivileged", "start it"}, power: guest.PowerStart,
			problems: list{`error: Container "db": there is nothing to create it from`},
		},
		"a clone grows its source's disk": {
			guest: web, edit: clone, input: notCreated(template),
			steps: list{"grow scsi0 to 8G", "set cores, name, net0", "start it"}, power: guest.PowerStart,
			planned: edits{"planned_actions": "[]", "cores": "2", "memory": "?"},
		},
		"a clone cannot be smaller than its source": {
			guest: web, applied: clone, edit: edits{"disks.scsi0.size": `"2G"`}, input: notCreated(template),
			steps: list{"set cores, name, net0", "start it"}, power: guest.PowerStart,
			problems: list{`error: VM "web": scsi0 cannot be 2G, as its source is 4G`},
		},
		"an unread source excuses a disk without a size": {
			guest: web, applied: clone, edit: edits{"disks.scsi0": "{}"}, input: notCreated(nil), record: fields{"shelved": `{"boot":""}`},
			steps: list{"set cores, name, net0, scsi0", "start it"}, power: guest.PowerStart, planned: edits{"disks.scsi0.size": "?"},
		},
	})
}

func TestUnknownValuesWarnOfTheWorstAndPermitNothing(t *testing.T) {
	const depends = "warning: VM 100 (web) depends on values that are not known yet"
	unknown := edits{"planned_actions": "?"}
	run(t, map[string]diffCase{
		"a live option": {guest: web, edit: edits{"description": "?"}, steps: list{"set description"}, planned: unknown},
		"an option that restarts": {
			guest: web, edit: edits{"cores": "?"}, planned: edits{"planned_actions": "?", "cores": "?"},
			steps: list{"set cores", "shut it down", "start it"}, power: guest.PowerRestartLate, record: restarting,
			actions: list{"restart => Restart: for cores"}, problems: list{"warning: VM 100 (web) may restart"},
		},
		"the node": {
			guest: web, edit: edits{"node": "?"}, steps: list{"migrate it to " + option.Unknown().PlannedText()},
			problems: list{"warning: VM 100 (web) may migrate"}, planned: edits{"current_node": "?"},
		},
		"all disks": {guest: web, edit: edits{"disks": "?"}, problems: list{depends}, planned: unknown},
		"all disks, of which one would be deleted": {
			guest: web, applied: edits{"disks.scsi1.on_remove": `"delete"`}, edit: edits{"disks": "?"},
			problems: list{"error: VM 100 (web): the slots of disks are not known yet", depends},
		},
	})
}

func TestATemporaryFileIsDeletedOnceNothingNeedsIt(t *testing.T) {
	const seed = "local:iso/cidata-100-aaaa0000000000.iso"
	temporary := func(in *guest.Input) { in.Record.AddTempVolume("pve", seed) }
	run(t, map[string]diffCase{
		"unused":     {guest: web, input: temporary, steps: list{"delete " + seed}},
		"in a drive": {guest: web, input: temporary, server: option.Config{"ide2": seed + ",media=cdrom"}},
		"a snapshot may need it": {
			guest: web, input: temporary, server: option.Config{"parent": "monday"},
			record: fields{"litter": "", "kept": `[{"node":"pve","volume":"` + seed + `"}]`},
		},
	})
}

func BenchmarkEmptyPlan(b *testing.B) {
	in := diffCase{guest: web}.build(b)
	for b.Loop() {
		guest.Propose(guest.Diff(in))
	}
}
