resource "proxmox_vm" "db" {
  name = "db"
  node = "pve"

  disks = {
    scsi0 = { storage = "local-lvm", size = "20G" }
    scsi1 = { storage = "local-lvm", size = "200G", discard = true, limits = { write_mbps = 200 } }
    scsi2 = { storage = "local-lvm", size = "50G", backup = false, on_remove = "delete" } # scratch
  }
}
