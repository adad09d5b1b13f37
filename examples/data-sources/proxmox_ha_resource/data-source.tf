data "proxmox_ha_resource" "database" {
  vm_id = 100
}

output "ha_state" {
  value = data.proxmox_ha_resource.database.state
}
