terraform {
  required_providers {
    proxmox = { source = "terraform.local/pve/proxmox" }
  }
}

variable "image" { type = string }
variable "disk_size" { default = "10G" }

resource "proxmox_vm" "web" {
  name  = "web"
  agent = true
  disks = { scsi0 = { storage = "local-lvm", size = var.disk_size, import_from = var.image } }
  nics  = { net0 = { bridge = "vmbr0" } }
}

output "address" { value = proxmox_vm.web.ipv4_address }
output "volume" { value = proxmox_vm.web.disks.scsi0.volume_id }
