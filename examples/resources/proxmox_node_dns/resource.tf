resource "proxmox_node_dns" "pve" {
  node    = "pve"
  domain  = "example.com"
  servers = ["192.0.2.53", "2001:db8::53"]
}
