data "proxmox_ha_group" "near" {
  name = "near"
}

output "near_nodes" {
  value = keys(data.proxmox_ha_group.near.nodes)
}
