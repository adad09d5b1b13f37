resource "proxmox_sdn_zone" "campus" {
  name = "campus"

  vlan {
    bridge = "vmbr0"
  }
}

resource "proxmox_sdn_vnet" "office" {
  name = "office"
  zone = proxmox_sdn_zone.campus.name
  tag  = 120
}
