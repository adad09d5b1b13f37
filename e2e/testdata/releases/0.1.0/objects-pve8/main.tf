resource "proxmox_ha_group" "near" {
  name       = "near"
  nodes      = { pve = 2, pve2 = 1 }
  restricted = true
}

resource "proxmox_ha_resource" "grouped" {
  vm_id = 100
  group = proxmox_ha_group.near.name
}
