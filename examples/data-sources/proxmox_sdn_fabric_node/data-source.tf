data "proxmox_sdn_fabric_node" "vpn" {
  fabric = "vpn"
  node   = "pve"
}

output "vpn_public_key" {
  value = data.proxmox_sdn_fabric_node.vpn.public_keys["wg0"]
}
