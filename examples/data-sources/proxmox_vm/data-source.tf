data "proxmox_vm" "base" {
  name     = "debian-13"
  template = true
}

output "system_disk_size" {
  value = data.proxmox_vm.base.disks.scsi0.size
}
