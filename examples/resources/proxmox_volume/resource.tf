resource "proxmox_volume" "pgdata" {
  node    = "pve"
  storage = "local-lvm"
  name    = "pgdata"
  size    = "100G"

  lifecycle { prevent_destroy = true }
}

# Replacing or destroying the VM leaves the volume and its data.
resource "proxmox_vm" "db" {
  name = "db"
  node = "pve"

  disks = {
    scsi0 = { storage = "local-lvm", size = "10G" }
    scsi1 = { volume = proxmox_volume.pgdata.id }
  }
}
