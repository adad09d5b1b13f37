data "proxmox_sdn_vnets" "all" {}

output "zone_of_vnet" {
  value = { for vnet in data.proxmox_sdn_vnets.all.vnets : vnet.name => vnet.zone }
}
