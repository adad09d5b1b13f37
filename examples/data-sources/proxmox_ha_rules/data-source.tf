data "proxmox_ha_rules" "all" {}

output "guests_by_rule" {
  value = { for rule in data.proxmox_ha_rules.all.rules : rule.name => rule.vm_ids }
}
