data "proxmox_api" "status" {
  path = "/cluster/status"
}

output "node_addresses" {
  value = { for entry in jsondecode(data.proxmox_api.status.json) : entry.name => entry.ip if entry.type == "node" }
}
