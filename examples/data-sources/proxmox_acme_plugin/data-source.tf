data "proxmox_acme_plugin" "cloudflare" {
  name = "cloudflare"
}

output "dns_wait" {
  value = data.proxmox_acme_plugin.cloudflare.validation_delay
}
