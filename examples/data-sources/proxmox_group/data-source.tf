data "proxmox_group" "operators" {
  name = "operators"
}

output "operators" {
  value = data.proxmox_group.operators.members
}
