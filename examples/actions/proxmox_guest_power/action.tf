# The changes that wait for a restart stay pending until you run:
#   terraform apply -invoke=action.proxmox_guest_power.reboot_web
resource "proxmox_vm" "web" {
  name          = "web"
  node          = "pve"
  allow_restart = false
  disks         = { scsi0 = { storage = "local-lvm", import_from = "local:import/debian-13.qcow2" } }
}

action "proxmox_guest_power" "reboot_web" {
  config {
    vm_id   = proxmox_vm.web.vm_id
    command = "reboot"
  }
}
