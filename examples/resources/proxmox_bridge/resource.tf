resource "proxmox_bridge" "guests" {
  node       = "pve"
  name       = "vmbr2"
  ports      = ["eno2"]
  vlan_aware = true
  comment    = "Guests"
}
