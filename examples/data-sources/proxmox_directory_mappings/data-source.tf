data "proxmox_directory_mappings" "all" {}

output "directory_mappings" {
  value = data.proxmox_directory_mappings.all.mappings[*].name
}
