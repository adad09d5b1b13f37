data "proxmox_node_hosts" "pve" {
  node = "pve"
}

output "names_by_address" {
  value = { for entry in data.proxmox_node_hosts.pve.entry : entry.address => entry.hostnames... }
}
