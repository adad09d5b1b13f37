package job_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/job"
)

func TestLives(t *testing.T) {
	areatest.RunObjects(t, job.Area(), lives)
}

func TestAnotherProvidersStateIsTakenOverWithoutAWrite(t *testing.T) {
	areatest.RunMoves(t, job.Area(), lives, []areatest.Move{
		{Life: "backup_job/guests", From: "proxmox_backup_job", State: `"id": "nightly", "vmid": ["100"], "prune_backups": {"keep-last": "1"}`},
		{Life: "replication_job", From: "proxmox_replication", State: `"id": "100-0", "guest": 100`},
	})
}

func backupLife(variant, least, more, seen string) areatest.Life {
	return areatest.Life{
		Name: "backup_job/" + variant, ID: "nightly", At: "/cluster/backup/nightly", Login: areatest.AsRoot, Setup: areatest.Calls("POST /pools poolid=web", makeBackupServer),
		Least: `{"name": "nightly", "schedule": "02:30", ` + least + `}`, More: `{"schedule": "mon..fri  21:00", "enabled": false, ` + more + `}`,
		Facts: areatest.Facts(`"schedule":"mon..fri 21:00" | "enabled":0 | ` + seen),
		Edit:  areatest.Calls("PUT /cluster/backup/nightly vmid=999 enabled=1"), Remove: areatest.Calls("DELETE /cluster/backup/nightly"),
	}
}

var lives = []areatest.Life{
	backupLife("guests", `"vm_ids": [101, 100]`, areatest.Retention+`, "storage": "local", "node": "pve", "comment": "Nächtlich", "mode": "Stop", "compress": "zstd",
		"repeat_missed": true, "protected": true, "notes_template": "{{guestname}}\\n{x}", "prune": false, "notification_mode": "legacy-sendmail",
		"mail_to": ["ops@example.com", "root"], "mail_notification": "failure", "bandwidth_limit": 0, "ionice": 8, "zstd_threads": 0,
		"lock_wait": 5, "stop_wait": 6, "max_workers": 4, "fleecing": true,
		"fleecing_storage": "local-lvm", "standard_excludes": false, "exclude_paths": ["/var/a b,c", "*.tmp"], "script": "/hook", "tmp_dir": "/scratch"`,
		`"vmid":"100,101" | "mode":"stop" | "exclude-path":["/var/a b,c","*.tmp"] | "keep-weekly":"4" | "max-workers":"4" | "remove":0 | "bwlimit":0`),
	backupLife("pool", `"pool": "web"`, `"keep_all": true, "compress": "gzip", "pigz": 2`, `"pool":"web" | "keep-all":1 | "pigz":2`),
	backupLife("all", `"all": true`, `"exclude": [100], "storage": "vault", "pbs_entries_max": 100, "pbs_change_detection_mode": "metadata"`,
		`"all":1 | "exclude":"100" | "pbs-entries-max":"100" | "pbs-change-detection-mode":"metadata"`),
	{
		Name: "replication_job", ID: "100-0", At: "/cluster/replication/100-0",
		Setup: areatest.Calls("POST /storage storage=tank type=zfspool pool=tank", areatest.MakeVM+" scsi0=tank:1"),
		Least: `{"vm_id": 100, "target": "pve2"}`, More: `{"schedule": "*/5", "rate": 12.5, "enabled": false, "comment": "DR"}`,
		Facts: areatest.Facts(`"target":"pve2" | "schedule":"*/5" | "rate":12.5 | "disable":1`),
		Edit:  areatest.Calls("PUT /cluster/replication/100-0 rate=1"), Remove: areatest.Calls("DELETE /cluster/replication/100-0"),
	},
}
