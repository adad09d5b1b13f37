data "proxmox_ha_rule" "mail_home" {
  name = "mail-home"
}

output "mail_nodes" {
  value = keys(data.proxmox_ha_rule.mail_home.node_affinity.nodes)
}
