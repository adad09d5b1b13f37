data "proxmox_pool" "legacy" {
  name = "legacy"
}

output "legacy_guests" {
  value = data.proxmox_pool.legacy.vm_ids
}
