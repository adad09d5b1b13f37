data "proxmox_backups" "db" {
  vm_id = 120
}

resource "proxmox_vm" "db" {
  vm_id = 120
  name  = "db"

  restore {
    archive = data.proxmox_backups.db.latest
  }

  backup_before_destroy = "local"

  # Each new backup changes `latest`.
  lifecycle {
    ignore_changes = [restore]
  }
}
