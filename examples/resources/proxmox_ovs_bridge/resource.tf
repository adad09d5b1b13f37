resource "proxmox_ovs_bridge" "switch" {
  node    = "pve2"
  name    = "vmbr3"
  ports   = ["eno3"]
  options = { rstp_enable = "true" }
}
