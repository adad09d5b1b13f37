resource "proxmox_node_hosts" "pve" {
  node = "pve"

  entry {
    address   = "127.0.0.1"
    hostnames = ["localhost.localdomain", "localhost"]
  }

  # The node needs its own name, on an address that it has.
  entry {
    address   = "192.0.2.10"
    hostnames = ["pve.example.com", "pve"]
  }

  entry {
    address   = "192.0.2.2"
    hostnames = ["nas.example.com", "nas"]
  }
}
