resource "proxmox_vlan" "storage" {
  node = "pve"
  name = "eno1.30"
  ipv4 = "10.30.0.10/24"
}
