package job_test

import (
	"testing"

	"terraform.local/pve/proxmox/internal/area/areatest"
	"terraform.local/pve/proxmox/internal/area/job"
)

func TestEveryKeyOfProxmoxHasAnAttributeOrAReason(t *testing.T) {
	areatest.RunKeys(t, job.Area(), areatest.Reasons{
		"backup_job": {
			"id": "is the name", "dow|starttime": "an old spelling of schedule", "dumpdir": "an old way to name a target that is no storage",
			"quiet|stop": "steers one run on the command line",
		},
		"replication_job": {"id": "follows from vm_id and number", "remove_job|source": "Proxmox's own notes", "type": "has one value only"},
	})
}
