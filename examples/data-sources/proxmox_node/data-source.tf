data "proxmox_node" "pve" {
  name = "pve"
}

output "node_address" {
  value = data.proxmox_node.pve.address
}
