data "proxmox_backup_jobs" "all" {}

output "backup_schedules" {
  value = { for job in data.proxmox_backup_jobs.all.jobs : job.name => job.schedule if job.enabled }
}
