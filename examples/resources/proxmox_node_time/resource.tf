resource "proxmox_node_time" "pve" {
  node      = "pve"
  time_zone = "Europe/Vienna"
}
