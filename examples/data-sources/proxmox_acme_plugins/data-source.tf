data "proxmox_acme_plugins" "all" {}

output "dns_providers" {
  value = { for plugin in data.proxmox_acme_plugins.all.plugins : plugin.name => plugin.api }
}
