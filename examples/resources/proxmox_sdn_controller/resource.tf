resource "proxmox_sdn_controller" "evpn" {
  name = "evpn"

  evpn {
    asn   = 65000
    peers = ["192.0.2.10", "192.0.2.11"]
  }
}
