resource "proxmox_ovs_bridge" "services" {
  node = "pve3"
  name = "vmbr5"
}

resource "proxmox_ovs_port" "backup" {
  node   = "pve3"
  name   = "backup"
  bridge = proxmox_ovs_bridge.services.name
  tag    = 50
  ipv4   = "10.50.0.12/24"
}
