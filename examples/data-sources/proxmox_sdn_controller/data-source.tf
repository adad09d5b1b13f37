data "proxmox_sdn_controller" "evpn" {
  name = "evpn"
}

output "evpn_asn" {
  value = data.proxmox_sdn_controller.evpn.evpn.asn
}
