resource "proxmox_acme_certificate" "pve2" {
  node    = "pve2"
  account = proxmox_acme_account.letsencrypt.name

  # Proved through DNS, so the node need not be reachable from outside.
  domain {
    name   = "pve2.example.com"
    plugin = proxmox_acme_plugin.cloudflare.name
  }

  # Proved on port 80 of the node.
  domain {
    name = "proxmox.example.com"
  }
}
