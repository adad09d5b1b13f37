package job

import (
	"terraform.local/pve/proxmox/internal/pvesim/api"
	"terraform.local/pve/proxmox/internal/pvesim/core"
)

// ReplicationsOf returns a guest's replication jobs by their target node.
func ReplicationsOf(c *core.Cluster, guest int) map[string]api.Params {
	jobs := map[string]api.Params{}
	for id, job := range loadReplications(c) {
		if guestOf(id) == guest {
			jobs[job["target"]] = job
		}
	}
	return jobs
}
