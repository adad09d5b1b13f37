resource "proxmox_vm" "db" {
  name  = "db"
  node  = "pve"
  disks = { scsi0 = { storage = "local-lvm", size = "10G" } }
}

resource "proxmox_snapshot" "before_upgrade" {
  vm_id       = proxmox_vm.db.vm_id
  name        = "before-upgrade"
  description = "PostgreSQL 16"
}
