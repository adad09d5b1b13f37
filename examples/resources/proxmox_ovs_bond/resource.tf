resource "proxmox_ovs_bridge" "trunk" {
  node = "pve3"
  name = "vmbr4"
}

resource "proxmox_ovs_bond" "trunk" {
  node   = "pve3"
  name   = "bond1"
  bridge = proxmox_ovs_bridge.trunk.name
  ports  = ["eno3", "eno4"]
  mode   = "lacp-balance-tcp"
}
