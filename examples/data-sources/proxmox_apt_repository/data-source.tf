data "proxmox_apt_repository" "enterprise" {
  node   = "pve"
  handle = "enterprise"
}

output "uses_enterprise_repository" {
  value = data.proxmox_apt_repository.enterprise.enabled
}
