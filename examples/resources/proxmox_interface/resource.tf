resource "proxmox_interface" "storage" {
  node      = "pve2"
  name      = "eno4"
  ipv4      = "10.40.0.11/24"
  mtu       = 9000
  autostart = true
}
