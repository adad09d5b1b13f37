# range stops at 1,024 numbers.
locals {
  numbers = flatten([for high in range(ceil(var.size / 250)) : [for low in range(min(250, var.size - high * 250)) : "${high}.${low}"]])
}

resource "proxmox_firewall_ipset" "big" {
  name = "big"

  dynamic "entry" {
    for_each = local.numbers
    content { cidr = "10.${entry.value}.0/24" }
  }
}
