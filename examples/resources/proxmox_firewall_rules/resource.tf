resource "proxmox_firewall_rules" "database" {
  vm_id = 100

  rule {
    direction = "in"
    action    = "ACCEPT"
    macro     = "SSH"
    source    = "10.0.0.0/8"
  }

  rule {
    direction        = "in"
    action           = "ACCEPT"
    protocol         = "tcp"
    destination_port = "5432"
    comment          = "PostgreSQL"
  }
}
