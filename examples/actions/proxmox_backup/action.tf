resource "proxmox_vm" "wiki" {
  vm_id = 140
  name  = "wiki"
  node  = "pve"
  disks = { scsi0 = { storage = "local-lvm", import_from = "local:import/debian-13.qcow2" } }

  lifecycle {
    action_trigger {
      events  = [before_update]
      actions = [action.proxmox_backup.wiki]
    }
  }
}

action "proxmox_backup" "wiki" {
  config {
    vm_id   = 140
    storage = "local"
    notes   = "Before an update by Terraform"
  }
}
