data "proxmox_apt_repositories" "pve" {
  node = "pve"
}

output "enabled_repositories" {
  value = [for repository in data.proxmox_apt_repositories.pve.repositories : repository.source if repository.enabled]
}
