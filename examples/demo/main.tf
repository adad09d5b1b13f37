terraform {
  required_providers {
    proxmox = { source = "terraform.local/pve/proxmox" }
  }
}

resource "proxmox_file" "debian" {
  node    = "pve"
  storage = "local"
  url     = "http://127.0.0.1:8080/debian-13.qcow2" # the simulator's own image
}

resource "proxmox_vm" "base" {
  name     = "debian-13"
  node     = "pve"
  template = true
  agent    = true
  disks    = { scsi0 = { storage = "local-lvm", size = "8G", import_from = proxmox_file.debian.id } }
  nics     = { net0 = { bridge = "vmbr0" } }
}

resource "proxmox_vm" "web" {
  name   = "web"
  node   = "pve"
  cores  = 1
  memory = 4096
  disks  = { scsi0 = { size = "20G" } }

  clone {
    vm_id = proxmox_vm.base.vm_id
  }

  cloud_init {
    user       = "ops"
    ip_configs = { net0 = { ipv4 = "dhcp" } }
  }
}

output "address" {
  value = proxmox_vm.web.ipv4_address
}

output "volume" {
  value = proxmox_vm.web.disks.scsi0.volume_id
}
