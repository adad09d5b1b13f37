terraform import proxmox_ha_rule.dns_apart dns-apart
