resource "proxmox_volume_group" "thick" {
  node   = "pve"
  name   = "thick"
  device = "/dev/disk/by-id/ata-SIM_SSD_S103"
}

resource "proxmox_storage" "on_lvm" {
  name    = "thick"
  nodes   = [proxmox_volume_group.thick.node]
  content = ["images", "rootdir"]

  lvm {
    volume_group = proxmox_volume_group.thick.name
  }
}
