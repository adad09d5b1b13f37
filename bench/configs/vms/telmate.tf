# Its sleeps and its limit of one VM at a time are turned off, and the values that would make every plan an update are spelled out.
provider "proxmox" {
  pm_parallel     = 10
  pm_tls_insecure = true
}

resource "proxmox_vm_qemu" "vm" {
  count           = var.size
  vmid            = 1000 + count.index
  name            = "vm${count.index}"
  target_node     = "pve"
  description     = var.description
  memory          = 512
  agent           = var.agent ? 1 : 0
  clone_id        = 900
  scsihw          = "virtio-scsi-single"
  boot            = "order=scsi0"
  ciuser          = "ops"
  ipconfig0       = "ip=dhcp"
  skip_ipv6       = true
  clone_wait      = 0
  additional_wait = 0
  vm_state        = var.running ? "running" : "stopped"

  cpu { cores = 1 }

  disks {
    scsi {
      scsi0 {
        disk {
          storage = "local-lvm"
          size    = "4G"
          format  = "raw"
        }
      }
      scsi1 {
        disk {
          storage = "local-lvm"
          size    = "1G"
          format  = "raw"
        }
      }
    }
    ide {
      ide2 {
        cloudinit { storage = "local-lvm" }
      }
    }
  }

  network {
    id     = 0
    model  = "virtio"
    bridge = "vmbr0"
  }

  startup_shutdown {
    order            = -1
    shutdown_timeout = -1
    startup_delay    = -1
  }
}
