package job_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/pvesim"
)

func TestBadInputIsRefusedBeforeAnyWrite(t *testing.T) {
	r := areatest.Simple(t)
	r.Refuses("backup_job", `{"name": "j1", "schedule": "0 2 * * *", "all": true}`, "calendar event")
	r.Refuses("backup_job", `{"name": "j1", "schedule": "daily"}`, "vm_ids, pool or all")
	r.Refuses("backup_job", `{"name": "j1", "schedule": "daily", "all": true, "pool": "a"}`, "together with all")
	r.Refuses("backup_job", `{"name": "j1", "schedule": "daily", "all": true, "storage": "s1", "notes_template": "{{name}}"}`, "{{guestname}}")
	r.Refuses("backup_job", `{"name": "j1", "schedule": "daily", "all": true, "protected": true}`, "without storage")
	r.Refuses("backup_job", `{"name": "j1", "schedule": "daily", "all": true, "script": "/a"}`, "only root can change script")
}

func TestWritingOneOfTwoExclusiveAttributesResetsTheOther(t *testing.T) {
	r := areatest.Simple(t)
	r.Admin("POST /cluster/backup id=old schedule=daily all=1 exclude=100 prune-backups=keep-all=1")
	job := r.Resource("backup_job")
	r.Quiet(job.Import("old"))
	job.Converge(areatest.Value(`{"name": "old", "schedule": "daily", "vm_ids": [100], "keep_last": 2}`))
	r.Holds("/cluster/backup/old", `{"enabled":1,"id":"old","prune-backups":{"keep-last":"2"},"schedule":"daily","type":"vzdump","vmid":"100"}`)
}

func TestAReplicationJobThatTurnedRoundPlansNothing(t *testing.T) {
	r := areatest.New(t, pvesim.Options{Nodes: 2}, areatest.AsToken)
	r.Admin("POST /storage storage=tank type=zfspool pool=tank", areatest.MakeVM+" scsi0=tank:1")
	job, config := r.Resource("replication_job"), areatest.Value(`{"vm_id": 100, "target": "pve2"}`)
	job.Converge(config)
	r.Admin("POST /nodes/pve/qemu/100/migrate target=pve2")
	r.Holds("/cluster/replication/100-0", `"target":"pve"`)
	job.Settled(config)
	r.Has(r.Data("replication_job", `{"vm_id": 100}`), `{"source": "pve2", "target": "pve"}`)
}

func TestADefaultThatIsNotWhatAbsenceMeansIsSent(t *testing.T) {
	r := areatest.Simple(t)
	r.Resource("backup_job").Converge(areatest.Value(`{"name": "j1", "schedule": "daily", "all": true, "mode": "snapshot", "compress": "none", "prune": true}`))
	r.Holds("/cluster/backup/j1", `"mode":"snapshot"`, `"compress":"0"`, `"remove":1`)
}
