data "proxmox_replication_jobs" "all" {}

output "replicated_guests" {
  value = distinct(data.proxmox_replication_jobs.all.jobs[*].vm_id)
}
