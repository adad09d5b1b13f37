terraform {
  required_providers {
    proxmox = { source = "terraform.local/pve/proxmox" }
  }
}

variable "node" { default = "pve" }
variable "public_key" { default = "~/.ssh/id_ed25519.pub" }
variable "image_url" { default = "https://cloud.debian.org/images/cloud/trixie/latest/debian-13-genericcloud-amd64.qcow2" }

resource "proxmox_file" "debian" {
  node    = var.node
  storage = "local"
  url     = var.image_url
}

resource "proxmox_vm" "first" {
  name   = "first"
  node   = var.node
  cores  = 2
  memory = 2048
  agent  = true # reports the address

  disks        = { scsi0 = { storage = "local-lvm", size = "20G", import_from = proxmox_file.debian.id } }
  nics         = { net0 = { bridge = "vmbr0" } }
  serial_ports = { serial0 = {} } # cloud images use it as their console

  cloud_init {
    user       = "ops"
    ssh_keys   = [file(pathexpand(var.public_key))]
    ip_configs = { net0 = { ipv4 = "dhcp" } }
    upgrade    = false
    user_data  = <<-EOT
      #cloud-config
      packages: [qemu-guest-agent]
      runcmd:
        - systemctl start qemu-guest-agent
    EOT
  }
}

output "address" {
  value = proxmox_vm.first.ipv4_address
}
