data "proxmox_ha_groups" "all" {}

output "restricted_groups" {
  value = [for group in data.proxmox_ha_groups.all.groups : group.name if group.restricted]
}
