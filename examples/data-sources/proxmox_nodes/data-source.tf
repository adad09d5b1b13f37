data "proxmox_nodes" "all" {}

output "memory_by_node" {
  value = { for node in data.proxmox_nodes.all.nodes : node.name => node.memory if node.online }
}
