data "proxmox_backups" "of_db" {
  vm_id = 120
}

output "newest_backup" {
  value = data.proxmox_backups.of_db.latest
}

output "backup_times" {
  value = data.proxmox_backups.of_db.backups[*].created
}
