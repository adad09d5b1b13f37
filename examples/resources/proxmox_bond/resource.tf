resource "proxmox_bond" "uplink" {
  node        = "pve"
  name        = "bond0"
  ports       = ["eno3", "eno4"]
  mode        = "802.3ad"
  hash_policy = "layer3+4"
}
