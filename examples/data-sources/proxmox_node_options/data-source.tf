data "proxmox_node_options" "pve" {
  node = "pve"
}

output "node_notes" {
  value = data.proxmox_node_options.pve.description
}
