resource "proxmox_sdn_fabric" "underlay" {
  name        = "underlay"
  ipv4_prefix = "10.60.0.0/24"

  ospf {
    area = "0"
  }
}
