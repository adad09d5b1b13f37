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

# A map is much faster than blocks for a set of more than a few hundred entries.
resource "proxmox_firewall_ipset" "blocked" {
  name    = "blocked"
  entries = { for cidr in ["203.0.113.0/25", "2001:db8::/32"] : cidr => {} }
}
