resource "proxmox_firewall_group" "web" {
  name = "web"

  rule {
    direction = "in"
    action    = "ACCEPT"
    macro     = "Web"
  }
}

resource "proxmox_firewall_rules" "web" {
  vm_id = 101

  rule {
    group = proxmox_firewall_group.web.name
  }
}
