# range stops at 1,024 numbers.
locals {
  numbers = flatten([for high in range(ceil(var.size / 250)) : [for low in range(min(250, var.size - high * 250)) : "${high}.${low}"]])
}

resource "proxmox_firewall_ipset" "big" {
  name    = "big"
  entries = { for number in local.numbers : "10.${number}.0/24" => {} }
}
