data "proxmox_ha_resources" "all" {}

output "guests_under_ha" {
  value = data.proxmox_ha_resources.all.resources[*].vm_id
}
