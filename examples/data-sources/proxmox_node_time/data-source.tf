data "proxmox_node_time" "pve" {
  node = "pve"
}

output "node_local_time" {
  value = data.proxmox_node_time.pve.local_time
}
