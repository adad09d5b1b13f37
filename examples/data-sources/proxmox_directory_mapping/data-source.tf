data "proxmox_directory_mapping" "media" {
  name = "media"
}

output "media_paths" {
  value = { for directory in data.proxmox_directory_mapping.media.directory : directory.node => directory.path }
}
