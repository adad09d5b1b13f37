data "proxmox_node_dns" "pve" {
  node = "pve"
}

output "name_servers" {
  value = data.proxmox_node_dns.pve.servers
}
