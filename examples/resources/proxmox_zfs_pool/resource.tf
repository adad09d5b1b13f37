resource "proxmox_zfs_pool" "fast" {
  node        = "pve"
  name        = "fast"
  raid_level  = "mirror"
  compression = "zstd"

  # `ls -l /dev/disk/by-id` on the node shows these names.
  devices = [
    "/dev/disk/by-id/ata-SIM_SSD_S101",
    "/dev/disk/by-id/ata-SIM_SSD_S102",
  ]
}

# The reference makes the pool first, and destroys it last.
resource "proxmox_storage" "on_zfs" {
  name  = "fast"
  nodes = [proxmox_zfs_pool.fast.node]

  zfspool {
    pool   = proxmox_zfs_pool.fast.name
    sparse = true
  }
}
