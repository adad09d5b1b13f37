data "proxmox_sdn_zone" "tunnels" {
  name = "tunnels"
}

output "tunnel_peers" {
  value = data.proxmox_sdn_zone.tunnels.vxlan.peers
}
