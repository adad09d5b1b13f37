data "proxmox_sdn_vnet" "office" {
  name = "office"
}

output "office_vlan" {
  value = data.proxmox_sdn_vnet.office.tag
}
