resource "proxmox_ha_resource" "database" {
  vm_id       = 100
  max_restart = 2
}
