data "proxmox_bridges" "all" {
  node = "pve"
}

output "active_bridges" {
  value = [for bridge in data.proxmox_bridges.all.bridges : bridge.name if bridge.active]
}
