resource "proxmox_sdn_zone" "tunnels" {
  name = "tunnels"
  mtu  = 1450

  vxlan {
    peers = ["192.0.2.10", "192.0.2.11"]
  }
}
