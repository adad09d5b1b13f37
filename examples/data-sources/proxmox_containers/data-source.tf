data "proxmox_containers" "on_pve" {
  node = "pve"
}

output "running_containers" {
  value = [for container in data.proxmox_containers.on_pve.containers : container.name if container.running]
}
