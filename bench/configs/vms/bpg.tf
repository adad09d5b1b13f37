resource "proxmox_virtual_environment_vm" "vm" {
  count       = var.size
  vm_id       = 1000 + count.index
  name        = "vm${count.index}"
  node_name   = "pve"
  description = var.description
  started     = var.running

  clone { vm_id = 900 }
  memory { dedicated = 512 }
  agent { enabled = var.agent }

  disk {
    interface    = "scsi0"
    datastore_id = "local-lvm"
    size         = 4
  }
  disk {
    interface    = "scsi1"
    datastore_id = "local-lvm"
    size         = 1
  }
  network_device { bridge = "vmbr0" }

  initialization {
    user_account { username = "ops" }
    ip_config {
      ipv4 { address = "dhcp" }
    }
  }
}
