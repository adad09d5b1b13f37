resource "proxmox_firewall_ipset" "offices" {
  name = "offices"

  entry {
    cidr    = "198.51.100.0/24"
    comment = "Head office"
  }

  entry {
    cidr     = "198.51.100.200"
    no_match = true
  }
}
