resource "proxmox_pool" "legacy" {
  name = "legacy"
}

# VM 103 was made by hand, or by another configuration.
resource "proxmox_pool_member" "mail" {
  pool  = proxmox_pool.legacy.name
  vm_id = 103
}
