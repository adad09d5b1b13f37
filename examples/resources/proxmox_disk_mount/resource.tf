resource "proxmox_disk_mount" "archive" {
  node       = "pve"
  name       = "archive"
  device     = "/dev/disk/by-id/ata-SIM_SSD_S104"
  filesystem = "xfs"
}

resource "proxmox_storage" "on_mount" {
  name    = "archive"
  nodes   = [proxmox_disk_mount.archive.node]
  content = ["backup", "iso"]

  dir {
    path = proxmox_disk_mount.archive.path

    # Without the disk, backups would fill the node's own.
    is_mountpoint = "yes"
  }
}
