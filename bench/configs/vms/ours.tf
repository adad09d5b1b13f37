resource "proxmox_vm" "vm" {
  count       = var.size
  vm_id       = 1000 + count.index
  name        = "vm${count.index}"
  node        = "pve"
  description = var.description
  memory      = 512
  agent       = var.agent
  running     = var.running

  clone { vm_id = 900 }

  disks = {
    scsi0 = { storage = "local-lvm", size = "4G" }
    scsi1 = { storage = "local-lvm", size = "1G" }
  }
  nics = { net0 = { bridge = "vmbr0" } }

  cloud_init {
    user       = "ops"
    ip_configs = { net0 = { ipv4 = "dhcp" } }
  }
}
