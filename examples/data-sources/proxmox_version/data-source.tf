data "proxmox_version" "this" {}

output "has_ha_rules" {
  value = data.proxmox_version.this.major >= 9
}
