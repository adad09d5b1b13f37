data "proxmox_backup_job" "nightly" {
  name = "nightly"
}

output "backup_storage" {
  value = data.proxmox_backup_job.nightly.storage
}
