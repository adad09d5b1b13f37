# range stops at 1,024 numbers.
locals {
  numbers = flatten([for high in range(ceil(var.size / 250)) : [for low in range(min(250, var.size - high * 250)) : "${high}.${low}"]])
}

resource "proxmox_virtual_environment_firewall_rules" "cluster" {
  dynamic "rule" {
    for_each = local.numbers
    content {
      type   = "in"
      action = "ACCEPT"
      source = "10.${rule.value}.0/24"
    }
  }
}
