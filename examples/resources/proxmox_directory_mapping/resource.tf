resource "proxmox_directory_mapping" "media" {
  name = "media"

  directory {
    node = "pve"
    path = "/srv/media"
  }

  directory {
    node = "pve2"
    path = "/mnt/media"
  }
}
