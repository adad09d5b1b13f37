data "proxmox_roles" "all" {}

output "roles_that_can_clone" {
  value = [for role in data.proxmox_roles.all.roles : role.name if contains(role.privileges, "VM.Clone")]
}
