resource "proxmox_firewall_options" "cluster" {
  log_rate = "5/second"
}

resource "proxmox_firewall_options" "database" {
  vm_id   = 100
  enabled = true
  dhcp    = true
}
