resource "proxmox_snapshot" "clean" {
  vm_id = 100
  name  = "clean"
}

# terraform apply -invoke=action.proxmox_snapshot_rollback.reset_lab
action "proxmox_snapshot_rollback" "reset_lab" {
  config {
    vm_id = proxmox_snapshot.clean.vm_id
    name  = proxmox_snapshot.clean.name
  }
}
