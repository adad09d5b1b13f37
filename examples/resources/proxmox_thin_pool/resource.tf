resource "proxmox_thin_pool" "thin" {
  node   = "pve"
  name   = "thin"
  device = "/dev/disk/by-id/nvme-SIM_SSD_N100"
}

resource "proxmox_storage" "on_thin_pool" {
  name  = "thin"
  nodes = [proxmox_thin_pool.thin.node]

  lvmthin {
    volume_group = proxmox_thin_pool.thin.volume_group
    thin_pool    = proxmox_thin_pool.thin.name
  }
}
