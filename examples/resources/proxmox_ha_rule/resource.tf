resource "proxmox_ha_resource" "dns" {
  for_each = toset(["101", "102"])
  vm_id    = each.key
}

resource "proxmox_ha_rule" "dns_apart" {
  name   = "dns-apart"
  vm_ids = [for guest in proxmox_ha_resource.dns : guest.vm_id]

  resource_affinity {
    affinity = "negative"
  }
}

resource "proxmox_ha_resource" "mail" {
  vm_id = 103
}

resource "proxmox_ha_rule" "mail_home" {
  name   = "mail-home"
  vm_ids = [proxmox_ha_resource.mail.vm_id]

  node_affinity {
    nodes = { pve = 2, pve2 = 1 }
  }
}
